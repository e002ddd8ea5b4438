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
