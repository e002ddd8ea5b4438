// What each earlier version left on disk must open whole, however much later.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { extract } from "tar";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { FIRST_KEY_ID } from "../../src/model/keyring.ts";
import { keyOf } from "../../src/model/records.ts";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";
import { AWAY_NODE, FIXTURES, NODE, ROOT_SECRET } from "./fixtures.ts";

/** Time alone ends these, and all that is retired. */
const FLEETING = ["joinToken", "revocation", "collection", "evaluation"];

/** By kind and key. A later version may store a replacement in its own way, so that job is checked through the API. */
function lastingRecords(snapshot: string) {
  const lines = gunzipSync(readFileSync(snapshot)).toString().trimEnd().split("\n");
  const entries = lines
    .map((line) => JSON.parse(line))
    .filter(({ kind }) => kind && !FLEETING.includes(kind))
    .map(({ kind, body, details }) => ({ kind, record: JSON.parse(body), details: JSON.parse(details) }))
    .filter(({ record }) => !record.retired && record.jobId !== "remote")
    .filter(({ kind, record }) => !(kind === "deployment" && record.jobId === "web" && record.jobVersion === 0));
  return Object.fromEntries(
    entries.map(({ kind, record, details }) => [
      `${kind} ${keyOf(kind, record)}`,
      { record: { ...record, modifyIndex: 0 }, details },
    ]),
  );
}

describe.each(readdirSync(FIXTURES))("what version %s stored", (version) => {
  const folder = join(FIXTURES, version);
  const facts = JSON.parse(readFileSync(join(folder, "facts.json"), "utf8"));
  // The first fixture holds only the job "web".
  const { work } = facts;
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

  const nodeIds = async () => (await cluster.api("/v1/nodes")).map(({ ID }) => ID);
  const fileOf = (allocId: string, path: string) =>
    readFileSync(join(cluster.dir, NODE, "alloc", allocId, path), "utf8");

  async function statesOf(job: string) {
    const allocations = await cluster.allocations(job);
    return Object.fromEntries(allocations.map((alloc) => [alloc.ID, `${alloc.DesiredStatus} ${alloc.ClientStatus}`]));
  }

  async function expectFinishedOnce() {
    for (const { jobId, allocId } of work.finished) {
      expect(await statesOf(jobId)).toEqual({ [allocId]: "run complete" });
      expect((await cluster.api(`/v1/job/${encodeURIComponent(jobId)}`)).Status).toBe("dead");
    }
  }

  async function expectWholeWork() {
    await expectFinishedOnce();
    for (const parent of ["timed", "resize"]) {
      expect((await cluster.api(`/v1/job/${parent}/summary`)).Children).toEqual({ Pending: 0, Running: 0, Dead: 1 });
    }
    expect(await statesOf("db")).toEqual({ [work.diskAllocId]: "run running" });
    expect((await cluster.node(AWAY_NODE)).Status).toBe("disconnected");
    expect(await statesOf("remote")).toEqual({ [work.originalId]: "run unknown", [work.standInId]: "run running" });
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

    // A save makes the region load and evaluate every job, so what follows is what this version makes of them.
    await cluster.exits(0, "snapshot", "save", "now.snap");
    expect(lastingRecords(join(cluster.dir, "now.snap"))).toMatchObject(lastingRecords(join(folder, "region.snap")));
    if (work) await expectWholeWork();

    // Its variables were stored without their sizes, and count all the same.
    await cluster.api("/v1/quota", { Name: "all" });
    await cluster.api("/v1/namespace", { Name: "default", Quota: "all" });
    const { Used } = await cluster.api("/v1/quota/usage/all");
    expect(Object.values(Used)).toMatchObject([{ RegionLimit: { Storage: { VariablesMB: 1 } } }]);
  }

  test("its snapshot restores", async () => {
    await cluster.exits(0, "snapshot", "restore", join(folder, "region.snap"));
    await expectWholeRegion();
  });

  const scaling = join(folder, "scaling");
  test.runIf(existsSync(scaling))(
    "its scaling policy stays an outside autoscaler's until the job is run again",
    async () => {
      await cluster.exits(0, "snapshot", "restore", join(scaling, "region.snap"));
      cluster.token = JSON.parse(readFileSync(join(scaling, "facts.json"), "utf8")).managementToken;
      const fromOutside = { Target: { Group: "main" }, Count: 4, Meta: { nomad_policy_id: "f3a1" } };
      const standing = async () => {
        const { status } = await cluster.request("/v1/job/scaled/scale", fromOutside);
        const [{ Enabled }] = await cluster.api("/v1/scaling/policies");
        const { Desired, Autoscaler } = (await cluster.api("/v1/job/scaled/scale")).TaskGroups.main;
        return [status, Enabled, Desired, Autoscaler.EvaluatedBy];
      };
      expect(await standing()).toEqual([200, true, 4, "outside"]);

      const Job = await cluster.api("/v1/job/scaled");
      await cluster.api("/v1/jobs", { Job: { ...Job, TaskGroups: [{ ...Job.TaskGroups[0], Count: null }] } });
      expect(await standing()).toEqual([409, false, 4, "drover"]);
    },
  );

  test("its server's data directory opens", async () => {
    await cluster.kill("server");
    await unpack("server.tar.gz", "server");
    await cluster.startServer();
    await expectWholeRegion();
  });

  test("its variables outlast a full rotation, and the removal of its key", async () => {
    await cluster.api("/v1/operator/keyring/rotate?full=true", {});
    const removal = `/v1/operator/keyring/key/${FIRST_KEY_ID}?force=true`;
    await until("nothing needs the key", () => cluster.api(removal, undefined, "DELETE"));
    expect((await cluster.api("/v1/var/nomad/jobs/web")).Items).toEqual({ word: "stored" });
  });

  test("its agent's data directory opens as the same node, which runs its allocation again on the same disk", async () => {
    const known = await nodeIds();
    await unpack("agent.tar.gz", NODE);
    await cluster.startAgent({ name: NODE, env: { DROVER_JOIN_TOKEN: "" } });
    expect((await cluster.node(NODE)).ID).toBe(facts.nodeId);
    expect(await nodeIds()).toEqual(known);
    await until("the task has run a second time", () => fileOf(facts.allocId, "main/local/runs") === "storedstored");
    expect(readdirSync(join(cluster.dir, NODE, "task-logs/default/web/main", facts.allocId))).toContain(
      "main.stdout.0",
    );
  });

  if (!work) return;

  test("its finished jobs have outcomes, and their parents count them", async () => {
    const succeeded = await cluster.api("/v1/jobs?outcome=succeeded");
    expect(succeeded.map(({ ID }) => ID)).toEqual(work.finished.map(({ jobId }) => jobId).sort());
    for (const parent of ["timed", "resize"]) {
      expect((await cluster.api(`/v1/job/${parent}/summary`)).ChildOutcomes.Succeeded).toBe(1);
    }
  });

  test("its jobs, submitted again unchanged, get no new version from the fields that have been added since", async () => {
    for (const id of ["web", "db", "report", "timed", "resize"]) {
      const Job = await cluster.api(`/v1/job/${id}`);
      expect((await cluster.api("/v1/jobs", { Job })).JobModifyIndex).toBe(Job.JobModifyIndex);
    }
    await expectFinishedOnce();
  });

  test("its sticky disk goes to the job's next version", async () => {
    await until("the task has run again", () => fileOf(work.diskAllocId, "alloc/data/rows") === "row\n".repeat(2));
    const Job = await cluster.api("/v1/job/db");
    await cluster.api("/v1/jobs", { Job: { ...Job, Meta: { turn: "next" } } });
    await until("the next version has added to the data", async () => {
      const { ID } = (await cluster.allocations("db")).find(({ JobVersion }) => JobVersion === 1);
      return fileOf(ID, "alloc/data/rows") === "row\n".repeat(3);
    });
  });

  test("its periodic and parameterized jobs launch again, and what had finished does not", async () => {
    await cluster.api("/v1/job/timed/periodic/force", {});
    await cluster.api("/v1/job/resize/dispatch", { Meta: { size: "large" } });
    for (const parent of ["timed", "resize"]) {
      await until(`a second child of ${parent} has ended`, async () => {
        return (await cluster.api(`/v1/job/${parent}/summary`)).Children.Dead === 2;
      });
    }
    await expectFinishedOnce();
  });

  test("its disconnected node returns, and the original takes its slot back from the replacement", async () => {
    await unpack("away-agent.tar.gz", AWAY_NODE);
    await cluster.startAgent({ name: AWAY_NODE, env: { DROVER_JOIN_TOKEN: "" } });
    await expect
      .poll(() => statesOf("remote"), { timeout: 60_000 })
      .toEqual({ [work.originalId]: "run running", [work.standInId]: "stop complete" });
  });
});
