import { expect, test } from "vitest";
import { discoveryDocumentOf } from "../../src/api/auth/issuer.ts";

const env = { REGIONS: [{ name: "global" }, { name: "eu" }] };
const asking = { env, request: new Request("https://drover.example/any?region=eu") } as never;

test("each region is an issuer of its own, whose URL has no query", () => {
  expect(discoveryDocumentOf(asking, "global").issuer).toBe("https://drover.example");
  expect(discoveryDocumentOf(asking, "eu")).toMatchObject({
    issuer: "https://drover.example/drover/v1/regions/eu",
    jwks_uri: "https://drover.example/.well-known/jwks.json?region=eu",
  });
  expect(() => discoveryDocumentOf(asking, "mars")).toThrow("No path to region");
});

const issuerWith = (OIDC_ISSUER: unknown) =>
  discoveryDocumentOf({ env: { ...env, OIDC_ISSUER }, request: new Request("http://inner/") } as never, "global")
    .issuer;

test("OIDC_ISSUER may have a port, a path and a last slash", () => {
  expect(issuerWith("https://id.example:8443/drover/")).toBe("https://id.example:8443/drover");
});

test.each([
  "id.example",
  "ftp://id.example",
  "https://",
  "https://id.example?a=b",
  "https://id.example/#a",
  "https://a:b@id.example",
  " https://id.example",
  "https://id.example:port",
  1,
])("an OIDC_ISSUER of %j is refused", (setting) => {
  expect(() => issuerWith(setting)).toThrow("OIDC_ISSUER must be a URL");
});
