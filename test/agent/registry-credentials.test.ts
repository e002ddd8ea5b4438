import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeEach, expect, test, vi } from "vitest";
import { credentialSources, withoutSecrets } from "../../src/agent/drivers/container/credentials.ts";
import { parseImageName } from "../../src/agent/drivers/container/image-name.ts";
import { DEFAULT_CONTAINER_SETTINGS } from "../../src/agent/drivers/container/settings.ts";
import type { Site } from "../../src/agent/drivers/container/site.ts";
import { temporaryFolder } from "../support/programs.ts";

const dir = temporaryFolder();
const HELPERS = {
  echo: `printf '{"Username":"echo","Secret":"%s"}' "$1 $(cat)"`,
  token: `echo '{"Username":"<token>","Secret":"refresh"}'`,
  empty: "echo credentials not found in native keychain; exit 1",
  garbled: "echo hush",
};
for (const [name, script] of Object.entries(HELPERS)) {
  writeFileSync(join(dir, `docker-credential-${name}`), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
}

beforeEach(() => {
  vi.unstubAllEnvs();
  vi.stubEnv("PATH", `${dir}:${process.env.PATH}`);
  vi.stubEnv("HOME", dir);
  vi.stubEnv("DOCKER_CONFIG", "");
});
afterAll(() => {
  vi.unstubAllEnvs();
  rmSync(dir, { recursive: true });
});

const sourcesWith = (settings: object) =>
  credentialSources({ driver: "docker", settings: { ...DEFAULT_CONTAINER_SETTINGS, ...settings } } as Site);
const login = (username: string) => ({ auth: Buffer.from(`${username}:a:b`).toString("base64") });

function find(file: object | string, image: string) {
  const authFile = join(dir, "auth.json");
  writeFileSync(authFile, typeof file === "string" ? file : JSON.stringify(file));
  return sourcesWith({ authFile })[0].find(parseImageName(image), new AbortController().signal);
}

test.each([
  ["redis", "hub"],
  ["docker.io/team/app:1", "hub"],
  ["https://registry.test/app", "registry"],
  ["registry.test/team/app", "team"],
  ["registry.test/teams/app", "registry"],
  ["registry.test:5000/app", undefined],
  ["registry.test.other.test/app", undefined],
  ["Other/app", undefined],
])("%s is pulled with the login of %s", async (image, username) => {
  const auths = {
    "https://index.docker.io/v1/": login("hub"),
    "https://registry.test/v2/": login("registry"),
    "registry.test/team": login("team"),
  };
  expect((await find({ auths }, image)) ?? undefined).toEqual(
    username && expect.objectContaining({ username, password: "a:b" }),
  );
});

test("a registry's own helper comes first, then its login, then the store", async () => {
  const auths = { "a.test": login("a"), "b.test": login("b"), "c.test": {} };
  const file = { auths, credHelpers: { "a.test": "token", "d.test": "empty" }, credsStore: "echo" };
  expect(await find(file, "a.test/app")).toEqual({ identitytoken: "refresh", serveraddress: "a.test" });
  expect(await find(file, "b.test/app")).toMatchObject({ username: "b" });
  expect(await find(file, "c.test/app")).toMatchObject({ username: "echo", password: "get c.test" });
  expect(await find(file, "redis")).toMatchObject({ password: "get https://index.docker.io/v1/" });
  expect(await find(file, "d.test/app")).toBeNull();
});

test.each([
  ['{"auths": hush}', "is not a valid file"],
  [{ credsStore: "garbled" }, "did not answer with a Username"],
  [{ credsStore: "absent" }, "docker-credential-absent is not on the agent's PATH"],
])("the fault in %j is named, and nothing is quoted", async (file, fault) => {
  const { message } = await find(file, "redis").catch((error) => error);
  expect(message).toContain(fault);
  expect(message).not.toContain("hush");
});

test("the file in the agent's home is asked last, and is not relied on", () => {
  mkdirSync(join(dir, ".docker"));
  writeFileSync(join(dir, ".docker/config.json"), "{}");
  expect(sourcesWith({ authHelper: "echo" }).map(({ isIncidental }) => isIncidental)).toEqual([false, true]);
});

test("a secret that a registry repeats is cut out", () => {
  const credentials = { serveraddress: "a.test", username: "u", password: "p?w" };
  const said = `denied: p?w, p%3Fw, Basic ${btoa("u:p?w")}`;
  expect(withoutSecrets(said, credentials)).toBe("denied: [redacted], [redacted], Basic [redacted]");
});
