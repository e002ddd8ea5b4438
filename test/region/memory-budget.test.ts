import { expect, test } from "vitest";
import { memoryBudgetBytes } from "../../src/model/region-limits.ts";
import { BYTES_PER_MB } from "../../src/model/units.ts";
import { parkedPollBytes } from "../../src/region/engine/request-costs.ts";
import { startRegion } from "./forgetful-region.ts";
import { jobSpec, World, whyUnplaced } from "./world.ts";

const FULL = /this would pass the 90% of the region's memory budget of .* MB that new work may use/;
const BALLAST = "x".repeat(400_000);

const putVariable = (world, path) => world.do("putVariable", { namespace: "default", path, sealedItems: "{}" });
const scale = (world, count) => world.do("scaleJob", { ...world.ref(), group: "main", count, message: "", meta: null });

/** Ten allocations on four nodes, beside one large specification. */
function region() {
  const world = new World(["a", "b", "c", "d"].map((name) => ({ name })));
  world.run({ id: "ballast", count: 0, env: BALLAST });
  world.run({ count: 10 });
  putVariable(world, "old");
  return world;
}

function expectRefusal(world, attempt, words = FULL) {
  const { index, memory } = world.core.state;
  const { recordBytes } = memory;
  expect(attempt).toThrow(words);
  expect(world.work()).toEqual([]);
  expect([world.core.state.index, memory.recordBytes]).toEqual([index, recordBytes]);
}

function expectUpkeepToGoOn(world) {
  world.run({ count: 10, env: "2" });
  expect(world.active().map((alloc) => alloc.jobVersion)).toEqual(Array(10).fill(1));
  const drained = world.active()[0].nodeName;
  world.drain([drained]);
  world.settle();
  const lost = world.active()[0].nodeName;
  world.lose(lost);
  world.settle();
  expect(
    world
      .where()
      .split(",")
      .filter((name) => name !== drained && name !== lost),
  ).toHaveLength(10);
  world.join({ name: lost, meta: { rack: "r1" } });
  putVariable(world, "old");
  scale(world, 4);
  world.settle();
  expect(world.active()).toHaveLength(4);
}

test("a full region refuses new work of every kind, and says what takes its memory", () => {
  const world = region();
  world.submit({ id: "timed", type: "batch", job: { Periodic: { Spec: "@daily" } } });
  world.leaveRoom(0);
  expectRefusal(world, () => world.join({ name: "extra", pool: "new" }));
  expectRefusal(world, () => putVariable(world, "new"));
  expectRefusal(world, () => scale(world, 11));
  expectRefusal(world, () => world.plan({ id: "other" }));
  expectRefusal(world, () => world.do("forcePeriodic", world.ref("timed")), /80% of .* that children may use/);
  const figures = /it needs 0.3 MB, and 0.4 MB is in use \(job specifications 0.4 MB, /;
  expectRefusal(world, () => world.submit({ id: "other", count: 1000 }), figures);
});

test("10,000 polling nodes with 250,000 allocations leave room for new work", () => {
  const world = new World();
  const { memory } = world.core.state;
  const attributes = Object.fromEntries(Array.from({ length: 11 }, (_, number) => [`name${number}`, "a usual value"]));
  world.join({ name: "a-usual-name", attributes, meta: { rack: "r1", disk: "ssd" } });
  world.run({ count: 25 });
  const ofNode = memory.bytesOf("node") + memory.bytesOf("allocation") + parkedPollBytes([], 25);
  expect(memory.hasRoom("new work", 10_000 * ofNode + 3 * BYTES_PER_MB)).toBe(true);
});

test("a submission counts for the allocations, ports and services that it has yet to get", () => {
  const world = region();
  world.leaveRoom(40_000);
  const Networks = [{ DynamicPorts: ["a", "b", "c", "d"].map((Label) => ({ Label })) }];
  const Services = [{ Name: "web", Provider: "nomad" }];
  expectRefusal(world, () => world.submit({ id: "other", count: 150 }));
  expectRefusal(world, () => world.submit({ id: "other", count: 50, group: { Networks } }));
  expectRefusal(world, () => world.submit({ id: "other", count: 50, group: { Services } }));
  world.run({ id: "other", count: 50 });
  expect(world.active("other")).toHaveLength(50);
});

test("a full region still updates, drains, repairs and scales down", () => {
  const world = region();
  world.leaveRoom(0);
  expectUpkeepToGoOn(world);
});

test("so does one that was filled to twice its budget before it loaded", () => {
  const world = region();
  world.restart();
  world.core.state.memory.budgetBytes = world.core.state.memory.recordBytes * 0.5;
  expectRefusal(world, () => world.submit({ id: "other" }));
  expectUpkeepToGoOn(world);
});

test("and one whose polls have taken the rest of its budget", () => {
  const world = region();
  world.leaveRoom(50_000);
  world.core.state.memory.charge("polls", 500_000);
  expectRefusal(world, () => world.submit({ id: "other" }), /in use \(polls 0.5 MB, job specifications/);
  expectUpkeepToGoOn(world);
});

test("an update cannot take the room of repairs, and stopping a job gives room back", () => {
  const world = region();
  world.leaveRoom(0);
  const bulky = { count: 10, env: "y".repeat(100_000) };
  expectRefusal(world, () => world.submit(bulky), /95% of .* that updates may use/);
  for (let size = 1000; world.core.state.memory.hasRoom("updates", 0); size += 1000) {
    const meta = { notes: "z".repeat(size) };
    world.do("putNamespaces", { namespaces: [{ name: "default", enabledDrivers: [], disabledDrivers: [], meta }] });
  }
  expectRefusal(world, () => world.submit({ count: 10, env: "2" }), /that updates may use/);
  world.do("stopJob", { ...world.ref("ballast"), purge: false });
  world.do("collectGarbage");
  world.run(bulky);
  expect(world.job().version).toBe(1);
});

test("an allocation that returns with its node is listed again where updates have no room", () => {
  const world = region();
  world.run({ id: "web", group: { Disconnect: { LostAfter: 3600e9, Replace: false } } });
  const [alloc] = world.active("web");
  const services = [{ id: "web", name: "web", tags: ["x".repeat(1000)], healthy: true }];
  world.report(alloc, { services });
  world.lose(alloc.nodeName);
  expect(world.records("service")).toEqual([]);
  world.leaveRoom(0);
  const { memory } = world.core.state;
  while (memory.hasRoom("updates", 0)) memory.update("allocation", undefined, alloc);
  world.revive(alloc.nodeName);
  world.report(alloc, { services });
  expect(world.records("service")).toHaveLength(1);
});

test("a system job blocks at the budget, says so, and goes on when anything gives memory back", () => {
  const world = new World(Array.from({ length: 60 }, (_, number) => ({ name: `n${number}` })));
  world.run({ id: "ballast", count: 0, env: BALLAST });
  world.leaveRoom(8000);
  const evaluation = world.run({ id: "everywhere", type: "system" });
  expect(world.active("everywhere").length).toBeGreaterThan(10);
  expect(world.active("everywhere").length).toBeLessThan(60);
  expect(whyUnplaced(evaluation.failures.main)).toContain("memory budget");

  world.do("stopJob", { ...world.ref("ballast"), purge: true });
  world.settle();
  expect(world.active("everywhere")).toHaveLength(60);
});

test("jobs that filled the region while they waited are still placed", () => {
  const world = region();
  world.leaveRoom(50_000);
  const submitMany = () => {
    for (let number = 0; ; number++) world.submit({ id: `big${number}`, type: "batch", memory: 5000 });
  };
  expect(submitMany).toThrow(FULL);
  world.join({ name: "a", memory: 100_000 });
  expect(world.active("big0")).toHaveLength(1);
});

test("a periodic launch that finds no room is made once there is some", () => {
  const world = region();
  world.run({ id: "timed", type: "batch", job: { Periodic: { Spec: "@daily" } } });
  world.leaveRoom(0, "children");
  world.pass(25 * 3_600_000);
  expect(world.job("timed").children.running).toBe(0);
  world.do("stopJob", { ...world.ref("ballast"), purge: true });
  world.pass(60_000);
  expect(world.job("timed").children.running).toBe(1);
});

test("what has come and gone leaves nothing in the sum", () => {
  const world = region();
  const { memory } = world.core.state;
  const uses = () => ["allocation", "job", "version", "deployment"].map((kind) => memory.bytesOf(kind));
  const before = uses();
  world.run({ id: "other", count: 5, group: { Networks: [{ DynamicPorts: [{ Label: "http" }] }] } });
  world.run({ id: "other", count: 7, env: "2" });
  world.do("stopJob", { ...world.ref("other"), purge: true });
  world.settle();
  expect(uses()).toEqual(before);
});

test("blocking queries count while they wait, and what they are in the way of is told to try again", async () => {
  const { engine } = await startRegion({ budgetMb: 16 });
  const { index } = await engine.counters();
  const uses = async () => (await engine.counters()).value.memoryBytes;
  const waits = Array.from({ length: 4999 }, () => engine.waitForChange(["variable"], index, 60_000));
  const refusal = { status: 429, message: expect.stringContaining("memory budget of 16 MB") };
  expect(await waits.at(-1)).toMatchObject(refusal);
  expect((await uses())["blocking queries"]).toBeGreaterThan(15 * BYTES_PER_MB);
  expect(await engine.execute("registerJob", { job: jobSpec() })).toMatchObject(refusal);

  engine.loop.timeouts.fire(Infinity);
  await Promise.all(waits);
  expect(await engine.execute("registerJob", { job: jobSpec() })).toMatchObject({ ok: true });
  expect(await uses()).toMatchObject({ "blocking queries": 0 });
});

test.each(["50", 0, Number.NaN, null])("a budget of %j is refused", (megabytes) => {
  expect(() => memoryBudgetBytes(megabytes)).toThrow("memory_budget_mb must be a number, 16 or more");
});
