// What each earlier version left on disk must open whole, however much later.
import { mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { extract } from "tar";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";
import { FIXTURES, NODE, ROOT_SECRET } from "./fixtures.ts";

/** Time alone ends these, and all that is history. */
const FLEETING = ["joinToken", "revocation", "collection", "evaluation"];

function lastingRecords(snapshot: string) {
  const lines = gunzipSync(readFileSync(snapshot)).toString().trimEnd().split("\n");
  return lines
    .map((line) => JSON.parse(line))
    .filter(({ kind }) => kind && !FLEETING.includes(kind))
    .map(({ kind, body, details }) => ({ kind, record: JSON.parse(body), details: JSON.parse(details) }))
    .filter(({ kind, record }) => !record.retired && !(kind === "deployment" && record.jobVersion === 0))
    .map((entry) => ({ ...entry, record: { ...entry.record, modifyIndex: 0 } }));
}

describe.each(readdirSync(FIXTURES))("what version %s stored", (version) => {
  const folder = join(FIXTURES, version);
  const facts = JSON.parse(readFileSync(join(folder, "facts.json"), "utf8"));
  let cluster: Cluster;

  beforeAll(async () => {
    cluster = await Cluster.start({ rootSecret: ROOT_SECRET, heartbeatTtl: "1h" });
  });
  afterAll(() => cluster?.stop());

  async function unpack(archive: string, name: string) {
    const cwd = join(cluster.dir, name);
    rmSync(cwd, { recursive: true, force: true });
    mkdirSync(cwd);
    await extract({ file: join(folder, archive), cwd });
  }

  async function expectWholeRegion() {
    cluster.token = facts.readerToken;
    expect(await cluster.api("/v1/job/web")).toMatchObject({ Version: 1, Stable: true, Status: "running" });
    expect((await cluster.request("/v1/nodes")).status).toBe(403);

    cluster.token = facts.managementToken;
    expect((await cluster.api("/v1/var/nomad/jobs/web")).Items).toEqual({ word: "stored" });
    expect((await cluster.api("/v1/job/web/submission?version=0")).Source).toBe("# the source");
    expect((await cluster.api(`/v1/allocation/${facts.allocId}`)).TaskStates.main.State).toBe("running");
    expect(await cluster.api("/v1/service/web")).toMatchObject([{ AllocID: facts.allocId, NodeID: facts.nodeId }]);
    expect((await cluster.api("/.well-known/jwks.json")).keys).toMatchObject([{ kid: facts.keyId }]);

    await cluster.exits(0, "snapshot", "save", "now.snap");
    expect(lastingRecords(join(cluster.dir, "now.snap"))).toMatchObject(lastingRecords(join(folder, "region.snap")));
  }

  test("its snapshot restores", async () => {
    await cluster.exits(0, "snapshot", "restore", join(folder, "region.snap"));
    await expectWholeRegion();
  });

  test("its server's data directory opens", async () => {
    await cluster.kill("server");
    await unpack("server.tar.gz", "server");
    await cluster.startServer();
    await expectWholeRegion();
  });

  test("its agent's data directory opens as the same node, which runs its allocation again on the same disk", async () => {
    await unpack("agent.tar.gz", NODE);
    await cluster.startAgent({ name: NODE, env: { DROVER_JOIN_TOKEN: "" } });
    expect((await cluster.api("/v1/nodes")).map(({ ID }) => ID)).toEqual([facts.nodeId]);
    const runs = join(cluster.dir, NODE, "alloc", facts.allocId, "main/local/runs");
    await until("the task has run a second time", () => readFileSync(runs, "utf8") === "storedstored");
  });
});
