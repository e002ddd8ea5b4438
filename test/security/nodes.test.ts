import { statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { bareReport } from "../../src/agent/control/bare-report.ts";
import { readNodeList } from "../../src/agent/fleet/node-list.ts";
import { NODE_CREDENTIAL_PREFIX, newSecret, nodeIdOf } from "../../src/model/acl/secrets.ts";
import { JOIN_TOKEN_HEADER } from "../../src/model/protocol/registration.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { DROVER } from "../support/programs.ts";
import { until } from "../support/until.ts";
import { Caller, DENIED, ROOT_SECRET, runIn } from "./callers.ts";

let cluster: Cluster;
let alloc: Json;

beforeAll(async () => {
  cluster = await Cluster.start({ rootSecret: ROOT_SECRET, nodes: [{ name: "a", pool: "a" }], heartbeatTtl: "10m" });
  alloc = await runIn(cluster, "default", { id: "app", script: "env; exec sleep 600", job: { NodePool: "a" } });
});
afterAll(() => cluster?.stop());

/** A node that speaks the agent protocol by hand. */
function newcomer(name: string) {
  const caller = new Caller(cluster, newSecret(NODE_CREDENTIAL_PREFIX));
  const id = nodeIdOf(caller.secret);
  const post = (route: string, body: unknown, headers = {}) =>
    caller.tries(`/drover/v1/agent/${id}/${route}`, body, "POST", headers);
  const register = (joinToken: string, changes: Json = {}) =>
    post("register", { ...readNodeList([{ name }], null)[0], id, ...changes }, { [JOIN_TOKEN_HEADER]: joinToken });
  return { id, caller, post, register };
}

test("a node joins only with a join token that is in force", async () => {
  const node = newcomer("joiner");
  const revoked = await cluster.json("node", "join-token");
  await cluster.exits(0, "node", "join-token", "--revoke", revoked.ID);
  expect(await node.register("")).toMatch(/^403 .*no join token/);
  expect(await node.register(cluster.token)).toMatch(DENIED);
  expect(await node.register(revoked.Secret)).toMatch(/^403 .*revoked/);
  expect(await node.register(await cluster.joinToken({ TTL: "1ms" }))).toMatch(/^403 .*expired/);
  expect(await node.post("heartbeat", {})).toMatch(DENIED);

  const token = await cluster.joinToken();
  expect(await new Caller(cluster, token).tries("/v1/nodes")).toMatch(DENIED);
  expect(await node.register(token)).toMatch(/^200/);
  // As after a reply that was lost, and then after a restart without the token.
  expect(await node.register(token)).toMatch(/^200/);
  expect(await node.register("")).toMatch(/^200/);
  expect(await node.post("heartbeat", {})).toMatch(/^200/);
});

test("a node cannot take another's name or id, or leave its pool", async () => {
  const node = newcomer("pinned");
  const token = await cluster.joinToken({ Pool: "edge" });
  expect(await node.register(token)).toMatch(/^403 .*only --node-pool edge/);
  expect(await node.register(token, { pool: "edge", name: "a" })).toMatch(/^409 another node is named "a"/);
  expect(await node.register(token, { pool: "edge", id: alloc.NodeID })).toMatch(/^400/);
  expect(await node.register(token, { pool: "edge" })).toMatch(/^200/);
  expect(await node.register("", { pool: "a", allowedPool: "a" })).toMatch(/^403 .*only --node-pool edge/);
  expect(await node.register("", { pool: "edge", name: "a" })).toMatch(/^409/);
  expect(await node.register(await cluster.joinToken({ Pool: "core" }), { pool: "core" })).toMatch(/^200/);
  expect(await node.register("", { pool: "edge" })).toMatch(/^403 .*only --node-pool core/);
});

test("under its own id, a node reaches nothing of another's allocation", async () => {
  const node = newcomer("curious");
  await node.register(await cluster.joinToken());
  const task = { allocId: alloc.ID, task: "main" };
  expect(await node.post("poll", { known: {}, nodeRevision: 0, watches: {} })).toMatch(/^200 {"allocations":{},/);
  expect(await node.post("lookup", { ...task, queries: [] })).toMatch(/^404/);
  expect(await node.post("identity", { ...task, name: "default" })).toMatch(/^404/);
  expect(await node.post(`disks/${alloc.ID}/uploads`, {})).toMatch(/^404/);
  expect(await node.caller.tries(`/drover/v1/agent/${node.id}/disks/${alloc.ID}`)).toMatch(DENIED);
  expect(await node.post("report", { reports: [bareReport(alloc.ID, Date.now() * 2, "failed")] })).toMatch(/^200/);
  expect((await cluster.api(`/v1/allocation/${alloc.ID}`)).ClientStatus).toBe("running");
  expect(await node.caller.tries(`/v1/node/${node.id}/drain`, { DrainSpec: {} })).toMatch(/^200/);
  expect(await node.caller.tries(`/v1/node/${node.id}/drain`, { MarkEligible: true })).toMatch(DENIED);
});

test("the credential is the agent's alone, and is in no task's environment", async () => {
  expect(statSync(join(cluster.dir, "a/credential.json")).mode & 0o777).toBe(0o600);
  const environment = await until("the task has printed", async () => {
    const output = await cluster.exits(0, "alloc", "logs", alloc.ID);
    return output.includes("NOMAD_ALLOC_ID") && output;
  });
  expect(environment).not.toMatch(/drover-(node|join)-|DROVER_|NOMAD_TOKEN/);
});

test("a disk migrates between nodes that have joined", async () => {
  await Promise.all(["b", "c"].map((name) => cluster.startAgent({ name, pool: name })));
  const script = "echo $$ >> ../alloc/data/runs; exec sleep 600";
  const group = { EphemeralDisk: { Sticky: true, Migrate: true } };
  for (const pool of ["b", "c"]) {
    await cluster.submit({ id: "mover", script, group, job: { NodePool: pool } });
    await cluster.runsOn([pool], "mover");
  }
  const runs = cluster.started("mover");
  const path = `/v1/client/fs/cat/${runs[1]?.allocId}?path=alloc/data/runs`;
  const expected = runs.map(({ pid }) => `${pid}\n`).join("");
  await until("both runs are on the disk", async () => (await (await cluster.request(path)).text()) === expected);
});

test("a purge shuts the node out, although its join token is still in force", async () => {
  await cluster.api(`/v1/node/${alloc.NodeID}/purge`, {});
  const { code, output } = await cluster.program("a").ended;
  expect([code, cluster.running()]).toEqual([1, []]);
  expect(output).toMatch(/purged after its join token was made.*drover node join-token/s);
  await expect(cluster.startAgent({ name: "a" })).rejects.toThrow(/purged/);
  const lookup = { allocId: alloc.ID, task: "main", queries: [] };
  const purged = Caller.ofNode(cluster, "a");
  expect(await purged.tries(`/drover/v1/agent/${alloc.NodeID}/lookup`, lookup, "POST")).toMatch(DENIED);

  await cluster.startAgent({ name: "a", env: { DROVER_JOIN_TOKEN: await cluster.joinToken() } });
  await cluster.runsOn(["a"]);
});

test("a fleet joins by token", async () => {
  const file = cluster.file("nodes.json", JSON.stringify([{ name: "h1" }, { name: "h2" }]));
  const fleet = ["fleet", "--server", cluster.url, "--file", file];
  expect(await cluster.exits(1, ...fleet)).toContain("Permission denied");
  await cluster.launch([...DROVER, ...fleet, "--join-token", await cluster.joinToken()]).says(/2 hollow nodes/);
});
