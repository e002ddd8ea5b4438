// What an earlier version was in the middle of, this one must finish. `mid-flight/scenes.ts` says what that was.
//
// However old the fixtures grow: their deadlines are a century away, nodes get a TTL of grace when a region opens, and
// history is compared only until it has been collected.

import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { extract } from "tar";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Cluster, type Json } from "../support/cluster.ts";
import { until } from "../support/until.ts";
import { FIXTURES } from "./fixtures.ts";
import { PacedNodes } from "./mid-flight/paced-nodes.ts";
import { jobPath, lastingPart, parseReadings, type Readings, readRegion } from "./mid-flight/readings.ts";
import type { Queued } from "./mid-flight/scenes.ts";

const OPENINGS = {
  async "data directory"(cluster: Cluster, folder: string) {
    const cwd = join(cluster.dir, "server");
    await cluster.kill("server");
    rmSync(cwd, { recursive: true });
    mkdirSync(cwd);
    await extract({ file: join(folder, "server.tar.gz"), cwd });
    await cluster.startServer();
  },
  async snapshot(cluster: Cluster, folder: string) {
    await cluster.exits(0, "snapshot", "restore", join(folder, "region.snap"));
  },
};

const CASES = readdirSync(FIXTURES)
  .map((version) => ({ version, folder: join(FIXTURES, version, "mid-flight") }))
  .filter(({ folder }) => existsSync(folder))
  .flatMap((fixture) => Object.entries(OPENINGS).map(([source, open]) => ({ ...fixture, source, open })));

const PATIENTLY = { timeout: 60_000 };

describe.each(CASES)("the $source that version $version left in mid-flight", ({ folder, open }) => {
  const facts = JSON.parse(readFileSync(join(folder, "facts.json"), "utf8"));
  const { fresh, collected }: { fresh: Readings; collected: Readings } = parseReadings(
    gunzipSync(readFileSync(join(folder, "readings.json.gz"))).toString(),
  );
  let cluster: Cluster;
  let nodes: PacedNodes;

  beforeAll(async () => {
    cluster = await Cluster.start({ heartbeatTtl: "1h" });
    await open(cluster, folder);
    nodes = new PacedNodes(cluster, facts.nodesMemory);
  });
  afterAll(() => cluster?.stop());

  const ordersOf = async (pool: string, jobId: string) =>
    (await nodes.orders(pool)).filter((order) => order.jobId === jobId).sort((a, b) => a.index - b.index);
  const idsOf = (orders: Json[]) => orders.map(({ id }) => id);
  const editionOf = ({ job }: Json) => Number(job.TaskGroups[0].Tasks[0].Env.EDITION);
  const leavingNode = () => cluster.api(`/v1/node/${nodes.idOf("leaving")}`);
  const waitingFor = async () => (await leavingNode()).DrainStrategy.WaitingFor;
  const deploymentOf = (jobId: string) => cluster.api(`/v1/job/${jobId}/deployment`);

  /** Lets the job's moves go on to their end, while every other job stands still. */
  async function expectMovesAsReserved(pool: string, jobId: string, count: number, moves: Json[]) {
    const own = moves.filter(({ JobID }) => JobID === jobId);
    const haveMoved = async () => {
      const orders = await ordersOf(pool, jobId);
      return orders.every((order) => nodes.isServing(order) && !own.some(({ AllocID }) => AllocID === order.id));
    };
    expect(await nodes.settle(pool, jobId, haveMoved), `the fewest of ${jobId} that served`).toBe(count - 1);

    const orders = await ordersOf(pool, jobId);
    expect(orders).toHaveLength(count);
    expect(Object.fromEntries(orders.map(({ index, node }) => [`${jobId}.main[${index}]`, node]))).toMatchObject(
      Object.fromEntries(own.map(({ Name, To }) => [Name, To])),
    );
  }

  async function submitEdition(jobId: string, edition: number, changes = {}) {
    const job = await cluster.api(jobPath(jobId));
    job.TaskGroups[0].Tasks[0].Env.EDITION = `${edition}`;
    await cluster.api("/v1/jobs", { Job: { ...job, ...changes } });
  }

  async function scaleWorkers(Count: number) {
    await cluster.api("/v1/job/workers/scale", { Target: { Group: "main" }, Count });
    await nodes.settle("services", "workers", async () => {
      const { Running } = (await cluster.api("/v1/job/workers/scale")).TaskGroups.main;
      return Running === Count && (await deploymentOf("workers")).Status === "successful";
    });
    expect((await cluster.api("/v1/job/workers")).TaskGroups[0].Count).toBe(Count);
    return idsOf(await ordersOf("services", "workers"));
  }

  test("opening it stops and starts nothing, and every record reads as it did", async () => {
    // A save makes the region load and evaluate every job, so what follows is what this version makes of them.
    await cluster.exits(0, "snapshot", "save", "now.snap");
    const now = parseReadings(JSON.stringify(await readRegion(cluster, nodes)));

    const isNew = (key: string) => !(key in fresh) && !key.startsWith("/v1/evaluation");
    expect(Object.keys(now).filter(isNew)).toEqual([]);
    const isCollected = Object.keys(fresh).some((key) => !now[key]);
    for (const key of Object.keys(isCollected ? collected : fresh)) {
      expect.soft(now[key], key).toMatchObject(lastingPart(fresh[key], collected[key], now[key]));
    }
  });

  test("its drain goes on one at a time, to the nodes that were reserved", async () => {
    expect(await waitingFor()).toContain(
      "cache.main: no place for it: the room that is left is reserved for other moves",
    );
    // In the opposite order to their reservations.
    await expectMovesAsReserved("drain", "mail", 2, facts.drain.moves);
    await expectMovesAsReserved("drain", "api", 5, facts.drain.moves);
  });

  test("its drain says what it still waits for, and completes once there is room for that", async () => {
    await expect
      .poll(waitingFor, PATIENTLY)
      .toEqual([expect.stringMatching(/^cache.main: no place for it: memory/), "logs.main: system jobs stop last"]);
    expect(await ordersOf("drain", "cache")).toMatchObject([{ id: facts.drain.stranded[0].AllocID, action: "run" }]);
    expect(await ordersOf("drain", "logs")).toMatchObject([{ action: "run" }]);

    await nodes.join("roomy", { pool: "drain", memoryMb: 1000 });
    await expectMovesAsReserved("drain", "cache", 1, [{ ...facts.drain.stranded[0], To: "roomy" }]);
    await nodes.settle("drain", "logs", async () => !(await leavingNode()).DrainStrategy);
    expect(await leavingNode()).toMatchObject({
      SchedulingEligibility: "ineligible",
      LastDrain: { Status: "complete" },
    });
    expect((await nodes.orders("drain")).filter(({ node }) => node === "leaving")).toEqual([]);
  });

  test("its rebalance goes on one at a time, to the nodes that were reserved", async () => {
    await expectMovesAsReserved("rebalance", "edge", 4, facts.rebalance.moves);
    await expectMovesAsReserved("rebalance", "search", 3, facts.rebalance.moves);
    expect((await cluster.api("/drover/v1/audit")).Misplaced).toEqual([]);
    expect((await cluster.api("/drover/v1/rebalance", { DryRun: true }, "POST")).Moves).toEqual([]);
  });

  test("its canaries are promoted, and the rest follow one at a time", async () => {
    const { ID } = await deploymentOf("web");
    const canaries = (await ordersOf("services", "web")).filter(({ canary }) => canary);
    expect(canaries.map(editionOf)).toEqual([1, 1]);

    await cluster.api(`/v1/deployment/promote/${ID}`, { DeploymentID: ID, All: true });
    const isDone = async () => (await deploymentOf("web")).Status === "successful";
    expect(await nodes.settle("services", "web", isDone)).toBe(3);

    const orders = await ordersOf("services", "web");
    expect(orders).toMatchObject([0, 1, 2, 3].map((index) => ({ index, jobVersion: 1, action: "run", canary: false })));
    expect(orders.map(editionOf)).toEqual([1, 1, 1, 1]);
    expect(idsOf(orders.slice(0, 2))).toEqual(idsOf(canaries));
    expect(await deploymentOf("web")).toMatchObject({ ID, TaskGroups: { main: { Promoted: true, HealthyAllocs: 4 } } });
    expect(await cluster.api("/v1/job/web")).toMatchObject({ Version: 1, Stable: true });
  });

  test("its failed allocation waits out its delay, until a new version mends it", async () => {
    await cluster.api("/v1/job/flaky/evaluate", { JobID: "flaky" });
    const allocations = await cluster.allocations("flaky");
    expect(allocations).toMatchObject([{ ClientStatus: "failed" }]);

    await submitEdition("flaky", 1);
    const order = await until("it is replaced", async () => (await ordersOf("services", "flaky"))[0]);
    expect(editionOf(order)).toBe(1);
    expect((await cluster.api(`/v1/allocation/${order.id}`)).PreviousAllocation).toBe(allocations[0].ID);
  });

  test("its scaled service keeps its count, and scales again", async () => {
    await cluster.api("/v1/job/workers/evaluate", { JobID: "workers" });
    const stored = idsOf(await ordersOf("services", "workers"));
    expect(stored.map((id) => fresh[`assignment ${id}`]?.index)).toEqual([0, 1, 2]);

    const readStored = () => Promise.all(stored.map((id) => cluster.api(`/v1/allocation/${id}`)));
    const untouched = (await readStored()).map(({ ModifyIndex, DeploymentStatus }) => ({
      ModifyIndex,
      DeploymentStatus,
    }));
    expect(await scaleWorkers(5)).toEqual([...stored, expect.any(String), expect.any(String)]);
    expect(await readStored()).toMatchObject(untouched);
    expect(await scaleWorkers(2)).toEqual(stored.slice(0, 2));
  });

  test("its queue runs in the order of arrival, each job as it was dispatched", async () => {
    const line: Queued[] = [...facts.queue.line];
    // Neither a new version of their parent nor the loss of its old ones may change the children.
    await submitEdition("convert", 100, { Meta: { quality: "new" } });
    await cluster.api("/v1/system/gc", {});

    // Nor may a preview change the order.
    const backup = await cluster.api("/v1/job/backup");
    backup.TaskGroups[0].Tasks[0].Resources.MemoryMB = 32;
    await cluster.api("/v1/job/backup/plan", { Job: backup });

    const dispatch = (input: string) =>
      cluster.api(`/v1/job/convert/dispatch?idempotency_token=${input}`, { Meta: { input }, Payload: btoa(input) });
    expect((await dispatch("apple")).DispatchedJobID).toBe(line.find(({ job }) => job.Meta?.input === "apple")?.jobId);
    const job = { ParentID: "convert", Meta: { input: "cherry", quality: "new" }, Payload: btoa("cherry") };
    line.push({ jobId: (await dispatch("cherry")).DispatchedJobID, job, edition: 100 });

    const ran: Json[] = [];
    for (const _ of line) {
      const order = await nodes.startNext("queue");
      ran.push({ jobId: order.jobId, job: order.job, edition: editionOf(order) });
      await nodes.report(order, "complete");
    }
    expect(ran.map(({ jobId }) => jobId)).toEqual(line.map(({ jobId }) => jobId));
    expect(ran).toMatchObject(line);

    const childrenOf = async (jobId: string) => (await cluster.api(`/v1/job/${jobId}/summary`)).Children;
    const dispatched = facts.queue.finished.length + line.filter(({ job }) => job.ParentID === "convert").length;
    await expect.poll(() => childrenOf("convert"), PATIENTLY).toEqual({ Pending: 0, Running: 0, Dead: dispatched });
    expect(await childrenOf("nightly")).toEqual({ Pending: 0, Running: 0, Dead: 1 });
    for (const jobId of [facts.queue.finished[0], ...line.map((each) => each.jobId)]) {
      expect((await cluster.api(jobPath(jobId))).Status).toBe("dead");
      expect(await cluster.allocations(jobId)).toMatchObject([{ ClientStatus: "complete" }]);
    }
  });
});
