import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createRemoteJWKSet, decodeProtectedHeader, jwtVerify } from "jose";
import { afterAll, beforeAll, expect, test } from "vitest";
import { FIRST_KEY_ID } from "../../src/model/keyring.ts";
import { refusal } from "../api/scripted-node.ts";
import { Caller, DENIED, ROOT_SECRET, runIn } from "../security/callers.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { until } from "../support/until.ts";

const KEYRING = ["operator", "root", "keyring"];
const ISSUER = "https://drover.example";
/** More than one step's worth, by their size. */
const BULK = Array.from({ length: 14 }, (_, number) => `bulk/${number}`);
const bulkOf = (path: string) => path.padEnd(60_000, "x");

let cluster: Cluster;
/** Starts empty, and is restored from the other's snapshots. */
let spare: Cluster;
const tokens: Record<string, string> = {};

const keysOf = (region = cluster): Promise<Json[]> => region.api("/v1/operator/keyring/keys");
const statesOf = async (region = cluster) => (await keysOf(region)).map(({ State }) => State).join();
const remove = (id: string, query = "") =>
  cluster.request(`/v1/operator/keyring/key/${id}${query}`, undefined, "DELETE");
const asTask = (job: string) => new Caller(cluster, tokens[job]).tries("/v1/vars");

async function runWithIdentity(id: string) {
  const Templates = [{ EmbeddedTmpl: '{{ with nomadVar "nomad/jobs" }}{{ .word }}{{ end }}', DestPath: "local/word" }];
  const { ID } = await runIn(cluster, "default", { id, task: { Identity: { File: true }, Templates } });
  const read = (path: string) => readFileSync(join(cluster.dir, "a/alloc", ID, "main", path), "utf8");
  tokens[id] = read("secrets/nomad_token");
  expect(read("local/word")).toBe("kept");
}

/** As an outside service does, which has been told nothing but the issuer. */
async function verifiedJob(token: string) {
  const { issuer, jwks_uri } = await (await fetch(`${cluster.url}/.well-known/openid-configuration`)).json();
  expect(issuer).toBe(cluster.url);
  const keys = createRemoteJWKSet(new URL(jwks_uri), { timeoutDuration: 60_000 });
  return (await jwtVerify(token, keys, { issuer, audience: "nomadproject.io" })).payload.nomad_job_id;
}

async function expectVariables(region: Cluster) {
  for (const path of BULK) expect((await region.api(`/v1/var/${path}`)).Items.text === bulkOf(path), path).toBe(true);
}

beforeAll(async () => {
  [cluster, spare] = await Promise.all([
    Cluster.start({ rootSecret: ROOT_SECRET, nodes: [{ name: "a" }], heartbeatTtl: "10m" }),
    Cluster.start({ serverArgs: ["--var", `OIDC_ISSUER=${ISSUER}/`] }),
  ]);
  await cluster.api("/v1/var/nomad/jobs", { Items: { word: "kept" } });
  for (const path of BULK) await cluster.api(`/v1/var/${path}`, { Items: { text: bulkOf(path) } });
  await runWithIdentity("before");
  await cluster.exits(0, "snapshot", "save", "--no-encrypt", "before.snap");
});
afterAll(() => Promise.all([cluster?.stop(), spare?.stop()]));

test("the issuer can be set, for a server that outside services reach by another name", async () => {
  const document = { issuer: ISSUER, jwks_uri: `${ISSUER}/.well-known/jwks.json` };
  expect(await spare.api("/.well-known/openid-configuration")).toMatchObject(document);
});

test("a prepublished key is published and not used, and can be taken back", async () => {
  const { KeyID, State } = await cluster.json(...KEYRING, "rotate", "--prepublish", "1h");
  expect([State, await statesOf()]).toEqual(["prepublished", "active,prepublished"]);
  expect((await cluster.api("/.well-known/jwks.json")).keys.map(({ kid }: Json) => kid)).toContain(KeyID);
  await cluster.exits(0, ...KEYRING, "remove", KeyID.slice(0, 8));
  expect(await statesOf()).toBe("active");
});

test("identities from before and after a rotation verify, inside and outside", async () => {
  const { code, output } = await cluster.nomad(...KEYRING, "rotate", "-now");
  expect([code, output]).toEqual([0, expect.stringContaining("active")]);
  await runWithIdentity("after");
  expect(decodeProtectedHeader(tokens.after).kid).toBe((await keysOf())[1].KeyID);
  for (const job of ["before", "after"]) {
    expect(await verifiedJob(tokens[job])).toBe(job);
    expect(await asTask(job)).toMatch(/^200/);
  }
  await expectVariables(cluster);
  expect(await refusal(remove(FIRST_KEY_ID, "?force=true"))).toMatch(/^409 .*15 sealed value/);
});

test("a full rotation outlasts a crash, modifies no variable and restarts no task", async () => {
  const variables = await cluster.api("/v1/vars");
  await cluster.api("/v1/operator/keyring/rotate?full=true", {});
  await cluster.restart("server");
  await until("all is sealed again", async () => (await statesOf()) === "inactive,inactive,active");
  expect(await cluster.api("/v1/vars")).toEqual(variables);
  expect(await refusal(remove(FIRST_KEY_ID))).toMatch(/^409 .*for 1 running allocation/);

  const stream = await new Caller(cluster, tokens.before).request("/v1/event/stream");
  const { code, output } = await cluster.nomad(...KEYRING, "remove", "-force", FIRST_KEY_ID);
  expect(code, output).toBe(0);
  expect(await stream.text()).toContain("error: Permission denied");
  expect(await asTask("before")).toMatch(DENIED);
  await expect(verifiedJob(tokens.before)).rejects.toThrow("no applicable key");
  await expectVariables(cluster);
  await runWithIdentity("last");
  expect(["before", "after"].map((job) => cluster.started(job).length)).toEqual([1, 1]);
});

test("a snapshot from after the rotations gives another server the variables and the signing keys", async () => {
  await cluster.exits(0, "snapshot", "save", "--no-encrypt", "after.snap");
  await spare.exits(0, "snapshot", "restore", "--yes", join(cluster.dir, "after.snap"));
  expect(await spare.api("/.well-known/jwks.json")).toEqual(await cluster.api("/.well-known/jwks.json"));
  await until("its own key is emptied", async () => !(await statesOf(spare)).includes("rekeying"));
  await spare.api(`/v1/operator/keyring/key/${FIRST_KEY_ID}`, undefined, "DELETE");
  await expectVariables(spare);
});

test("one from before them restores whole, and brings the key that was removed back to neither server", async () => {
  for (const region of [cluster, spare]) {
    const keys = await keysOf(region);
    await region.exits(0, "snapshot", "restore", "--yes", join(cluster.dir, "before.snap"));
    expect(await keysOf(region)).toEqual(keys);
    await expectVariables(region);
  }
  expect(await asTask("before")).toMatch(DENIED);
});

test("each call needs its own capability, and one that makes no sense is refused", async () => {
  const outcomes = async (name: string, rules: string) => {
    const caller = await Caller.with(cluster, name, `operator { ${rules} }`);
    const all = [
      await caller.tries("/v1/operator/keyring/keys"),
      await caller.tries("/v1/operator/keyring/rotate?full=true&publish_time=1", {}),
      await caller.tries("/v1/operator/keyring/key/absent", undefined, "DELETE"),
    ];
    return all.map((outcome) => outcome.slice(0, 3)).join();
  };
  expect(await outcomes("reader", 'policy = "read"')).toBe("200,403,403");
  expect(await outcomes("writer", 'policy = "write"')).toBe("200,400,404");
  expect(await outcomes("rotator", 'capabilities = ["keyring-rotate"]')).toBe("403,400,403");
  expect(await outcomes("denied", 'capabilities = ["keyring-read", "deny"]')).toBe("403,403,403");
  expect(await refusal(cluster.request("/v1/operator/keyring/rotate?algo=rot13", {}))).toMatch(/^400 .*algo/);
});
