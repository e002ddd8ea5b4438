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
const indexOf = async () => (await cluster.request("/v1/jobs")).headers.get("X-Nomad-Index");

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
  const jobs = ["same", "tuned", "updated", "stopped", "grown", "shrunk", "revived", "later", "daemon"];
  let preview: Json;

  beforeAll(async () => {
    cluster = await Cluster.start({ nodes: [{ name: "a" }], heartbeatTtl: "20s" });
    await Promise.all(["same", "tuned", "stopped", "grown", "revived"].map((id) => run({ id })));
    await Promise.all([run({ id: "updated", ...STICKY }), run({ id: "shrunk", count: 2 })]);
    await run({ id: "daemon", type: "system" });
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
    preview = await dryRun();
  });
  afterAll(() => cluster?.stop());

  test("it says what would stop and start, and what else is lost or comes back", () => {
    expect(jobsIn(preview.Stops)).toEqual(["daemon", "grown", "later", "revived", "updated"]);
    expect(jobsIn(preview.Starts)).toEqual(["daemon", "shrunk", "stopped", "updated"]);
    const listed = (...Listed: string[]) => ({ Count: Listed.length, Listed });
    expect(preview).toMatchObject({
      Cluster: "same",
      Kept: 4,
      MayStart: listed(),
      Jobs: { Lost: listed("default/later"), Back: listed("default/stopped"), Changed: { Count: 6 } },
      Variables: { Lost: listed("default/added"), Back: listed("default/deleted"), Changed: listed("default/edited") },
      Pools: { Lost: listed("new") },
      Nodes: { Joined: listed("b"), Lost: listed(), Changed: listed() },
    });
  });

  test("it says so to people too, and changes nothing", async () => {
    await until("every rollout has ended", async () => {
      return (await cluster.api("/v1/deployments")).every(({ Status }) => Status !== "running");
    });
    const index = await indexOf();
    const output = await cluster.exits(0, "snapshot", "restore", "--dry-run", file);
    expect(output).toMatch(/later\.main\[0\] +a +the snapshot lacks its job; its sticky disk is kept for 7 days/);
    expect(output).toMatch(/Variables that are lost +default\/added/);
    expect(output).toContain("5 allocations to stop, 4 to start, 4 to keep.\nNothing has changed.");
    expect(await indexOf()).toBe(index);
    expect((await cluster.api("/v1/var/edited")).Items).toEqual({ word: "2" });
  });

  test("an empty server simply becomes as in the snapshot", async () => {
    const empty = await Cluster.start();
    onTestFinished(() => empty.stop());
    const nothing = { Count: 0 };
    expect(await dryRun(empty)).toMatchObject({ Cluster: "empty", AsInSnapshot: 8, Stops: nothing, Starts: nothing });
  });

  test("the restore does what it said", () => expectRestoreToMatch(preview, jobs));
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
    expect(Tokens).toMatchObject({ Lost: { Listed: ["issued"] }, Back: { Listed: ["revoked"] } });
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
