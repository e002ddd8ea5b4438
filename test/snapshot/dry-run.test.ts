// What a dry run says is held against what the restore then does to real processes.
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { Cluster, type Json } from "../support/cluster.ts";
import type { JobSketch } from "../support/job-builder.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;
let file: string;

const NEW_VERSION = { task: { Env: { version: "2" } } };
const STICKY = { group: { EphemeralDisk: { Sticky: true } } };

const jobsIn = ({ Listed }: Json) => Listed.map(({ JobID }) => JobID).sort();
const dryRun = (on = cluster) => on.json("snapshot", "restore", "--dry-run", file);
const put = (path: string, word: string) => cluster.api(`/v1/var/${path}`, { Items: { word } });
const remove = (path: string) => cluster.api(path, undefined, "DELETE");
const jobVersions = async () => (await cluster.api("/v1/jobs")).map(({ ID, JobModifyIndex }) => [ID, JobModifyIndex]);

/** Waits until this many of the job's tasks run, all of its latest version, and the region knows all about them. */
function settled(id: string, count: number) {
  return until(`${id} has settled`, async () => {
    const allocations = await cluster.allocations(id);
    const open = allocations.filter(({ ClientStatus }) => ["pending", "running"].includes(ClientStatus));
    const { Version } = count > 0 ? await cluster.api(`/v1/job/${id}`) : { Version: 0 };
    const isUp = ({ ClientStatus, JobVersion }: Json) => ClientStatus === "running" && JobVersion === Version;
    return open.length === count && open.every(isUp) && cluster.running(id).length === count;
  });
}

async function run(sketch: JobSketch & { id: string }) {
  await cluster.submit(sketch);
  await settled(sketch.id, sketch.count ?? 1);
}

async function save() {
  file = join(cluster.dir, "region.snap");
  await cluster.exits(0, "snapshot", "save", file);
}

/** Restores, and expects exactly the processes that the preview names to end, and to begin. */
async function expectRestoreToMatch(preview: Json, jobs: string[]) {
  const started = () => jobs.flatMap((job) => cluster.started(job).map(({ allocId }) => `${job} ${allocId}`));
  const running = () => jobs.flatMap((job) => cluster.running(job).map(({ allocId }) => allocId));
  const [startedBefore, runningBefore] = [started(), running()];
  expect(await cluster.json("snapshot", "restore", file)).toMatchObject(preview);

  const outcome = () => ({
    stopped: runningBefore.filter((id) => !running().includes(id)).sort(),
    kept: runningBefore.filter((id) => running().includes(id)).length,
    begun: started()
      .filter((each) => !startedBefore.includes(each))
      .map((each) => each.split(" ")[0])
      .sort(),
  });
  const stopped = preview.Stops.Listed.map(({ AllocID }) => AllocID).sort();
  const foretold = { stopped, kept: preview.Kept, begun: jobsIn(preview.Starts) };
  await expect.poll(outcome, { timeout: 60_000 }).toEqual(foretold);
  await until("the region is at rest", async () => {
    const allocations = await cluster.api("/v1/allocations");
    const open = allocations.filter(({ ClientStatus }) => ["pending", "running"].includes(ClientStatus));
    return open.length === running().length && open.every(({ ID }) => running().includes(ID));
  });
  expect(outcome()).toEqual(foretold);
}

describe("with services", () => {
  const jobs = ["same", "tuned", "updated", "stopped", "grown", "shrunk", "revived", "later", "daemon", "everywhere"];
  let preview: Json;

  beforeAll(async () => {
    cluster = await Cluster.start({ nodes: [{ name: "a" }], heartbeatTtl: "20s" });
    await Promise.all(["same", "tuned", "stopped", "grown", "revived"].map((id) => run({ id })));
    await Promise.all([run({ id: "updated", ...STICKY }), run({ id: "shrunk", count: 2 })]);
    await run({ id: "daemon", type: "system" });
    await run({ id: "everywhere", type: "system", job: { NodePool: "all" } });
    await remove("/v1/job/revived");
    await settled("revived", 0);
    await Promise.all([put("same", "1"), put("edited", "1"), put("deleted", "1")]);
    await save();

    await Promise.all([put("same", "1"), put("edited", "2"), remove("/v1/var/deleted"), put("added", "1")]);
    await Promise.all([
      run({ id: "tuned", job: { Priority: 70 } }),
      run({ id: "updated", ...STICKY, ...NEW_VERSION }),
      run({ id: "daemon", type: "system", ...NEW_VERSION }),
      remove("/v1/job/stopped?purge=true").then(() => cluster.runsOn([], "stopped")),
      run({ id: "grown", count: 2 }),
      run({ id: "shrunk" }),
      run({ id: "revived" }),
      run({ id: "later", ...STICKY }),
    ]);
    await cluster.startAgent({ name: "b", pool: "new" });
    await settled("everywhere", 2);
    preview = await dryRun();
  });
  afterAll(() => cluster?.stop());

  test("it says what would stop and start, and what else is lost or comes back", () => {
    expect(jobsIn(preview.Stops)).toEqual(["daemon", "everywhere", "grown", "later", "revived", "updated"]);
    expect(jobsIn(preview.Starts)).toEqual(["daemon", "everywhere", "shrunk", "stopped", "updated"]);
    const listed = (...Listed: string[]) => ({ Count: Listed.length, Listed });
    expect(preview).toMatchObject({
      Cluster: "same",
      Kept: 5,
      MayStart: listed(),
      Jobs: { Lost: listed("default/later"), Back: listed("default/stopped"), Changed: { Count: 6 } },
      Variables: { Lost: listed("default/added"), Back: listed("default/deleted"), Changed: listed("default/edited") },
      Pools: { Lost: listed("new") },
      Nodes: { Joined: listed("b"), Lost: listed(), Changed: listed() },
    });
  });

  test("it says so to people too, and changes nothing", async () => {
    const before = await jobVersions();
    const output = await cluster.exits(0, "snapshot", "restore", "--dry-run", file);
    expect(output).toMatch(/later\.main\[0\] +a +the snapshot lacks its job; its sticky disk is kept for 7 days/);
    expect(output).toMatch(/Variables that are lost +default\/added/);
    expect(output).toContain("6 allocations to stop, 5 to start, 5 to keep.\nNothing has changed.");
    expect(await jobVersions()).toEqual(before);
    expect((await cluster.api("/v1/var/edited")).Items).toEqual({ word: "2" });
  });

  test("an empty server simply becomes as in the snapshot", async () => {
    const empty = await Cluster.start();
    onTestFinished(() => empty.stop());
    const nothing = { Count: 0 };
    expect(await dryRun(empty)).toMatchObject({ Cluster: "empty", AsInSnapshot: 9, Stops: nothing, Starts: nothing });
  });

  test("the restore does what it said", () => expectRestoreToMatch(preview, jobs));
});

describe("with batch work", () => {
  const jobs = ["running", "finished", "halted", "changed", "redone", "placed", "queued", "later"];
  const batch = (id: string, more: JobSketch = {}) => {
    const script = `until test -e '${cluster.dir}/${id}.go'; do sleep 0.2; done`;
    return { id, type: "batch" as const, script, ...more };
  };

  async function finish(id: string) {
    cluster.file(`${id}.go`, "");
    await settled(id, 0);
  }

  beforeAll(async () => {
    cluster = await Cluster.start({ nodes: [{ name: "a" }], heartbeatTtl: "20s" });
    await Promise.all(["running", "finished", "halted", "changed", "redone"].map((id) => run(batch(id))));
    const Constraints = [{ LTarget: "${meta.ready}", Operand: "=", RTarget: "yes" }];
    await Promise.all(["placed", "queued"].map((id) => cluster.submit(batch(id, { job: { Constraints } }))));
    await save();

    await cluster.startAgent({ name: "b", meta: { ready: "yes" } });
    await Promise.all([
      finish("finished"),
      remove("/v1/job/halted").then(() => settled("halted", 0)),
      run(batch("changed", NEW_VERSION)),
      run(batch("redone", NEW_VERSION)).then(() => finish("redone")),
      settled("placed", 1),
      settled("queued", 1).then(() => finish("queued")),
      run(batch("later")),
    ]);
  });
  afterAll(() => cluster?.stop());

  test("what runs or has finished at the snapshot's version is counted, and what was stopped runs again", async () => {
    const preview = await dryRun();
    expect(jobsIn(preview.Stops)).toEqual(["changed", "later"]);
    expect(jobsIn(preview.Starts)).toEqual(["changed", "halted"]);
    expect(preview).toMatchObject({ Kept: 2, Finished: 3, MayStart: { Count: 0 } });
    await expectRestoreToMatch(preview, jobs);
  });

  test("of work that the region has forgotten, it says that the node will tell", async () => {
    await save();
    await finish("running");
    await remove("/v1/job/running?purge=true");
    await cluster.api("/v1/system/gc", {});
    await until("it is forgotten", async () => jobsIn((await dryRun()).MayStart).join() === "running");
  });

  test("it warns of another cluster's snapshot, which leaves this one's tasks running unmanaged", async () => {
    const other = await Cluster.start();
    onTestFinished(() => other.stop());
    await other.exits(0, "snapshot", "save", file);
    const running = jobs.flatMap((job) => cluster.running(job));
    const preview = await dryRun();
    expect(preview).toMatchObject({
      Cluster: "other",
      Abandoned: 3,
      Stops: { Count: 0 },
      Nodes: { Lost: { Count: 2 } },
    });

    expect(await cluster.exits(0, "snapshot", "restore", file)).toContain("leave 3 allocations running unmanaged");
    await Promise.all(["a", "b"].map((name) => cluster.program(name).says(/not the cluster that this node joined/)));
    expect(jobs.flatMap((job) => cluster.running(job))).toEqual(running);
  });
});

describe("on a server with no nodes", () => {
  const rootSecret = "a-root-secret-for-this-test";
  const addToken = (Name: string) => cluster.api("/v1/acl/token", { Name, Type: "management" });

  beforeAll(async () => {
    cluster = await Cluster.start({ rootSecret });
  });
  afterAll(() => cluster?.stop());

  test("the lists are bounded and the counts whole, and tokens are named", async () => {
    const revoked = await addToken("revoked");
    await cluster.submit({ count: 3000 });
    await save();
    await remove(`/v1/acl/token/${revoked.AccessorID}`);
    await addToken("issued");

    const { MayStart, Tokens } = await dryRun();
    expect([MayStart.Count, MayStart.Listed.length]).toEqual([3000, 1000]);
    expect(Tokens).toMatchObject({ Lost: { Listed: ["issued"] }, Back: { Listed: [] } });
    expect(await cluster.exits(0, "snapshot", "restore", "--dry-run", file)).toContain("And 2980 more.");
  });

  test("a region that has lost its keys cannot be compared, and is restored all the same", async () => {
    await put("db", "saved");
    await save();
    await cluster.kill("server");
    const server = join(cluster.dir, "server");
    const keyring = readdirSync(server, { recursive: true, encoding: "utf8" }).find((path) => path.endsWith("Keyring"));
    rmSync(join(server, `${keyring}`), { recursive: true });
    await cluster.startServer();

    await cluster.exits(1, "snapshot", "restore", "--dry-run", file);
    expect(await cluster.exits(0, "snapshot", "restore", file)).toMatch(/what would stop and start is not known/);
    expect((await cluster.api("/v1/var/db")).Items).toEqual({ word: "saved" });
  });
});
