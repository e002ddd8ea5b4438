import { expect, test } from "vitest";
import { queueToWire } from "../../src/api/wire/queue.ts";
import { batch, finish, timed } from "./batch.ts";
import { onMeta, World } from "./world.ts";

const ALL = { namespaces: null, pool: null, offset: 0, limit: 100 };

const queueOf = (world, query = {}) => queueToWire(world.ask("explainQueue", { ...ALL, ...query }));
const lines = (world, query) => queueOf(world, query).Jobs.map((job) => `${job.Position} ${job.JobID} ${job.WaitsFor}`);
const secondsToStart = (world) =>
  queueOf(world).Jobs.map(
    ({ StartsAt }) => StartsAt && Math.round((Date.parse(StartsAt) - world.nowMs) / 100_000) * 100,
  );

function dispatch(world, count) {
  const input = { ...world.ref("work"), payload: "", meta: {}, idempotencyToken: "", idPrefix: "" };
  return Array.from({ length: count }, () => world.do("dispatchJob", input).childId);
}

function addNamespace(world, name, quota?) {
  const namespace = { name, description: "", meta: {}, enabledDrivers: [], disabledDrivers: [], quota };
  world.do("putNamespaces", { namespaces: [namespace] });
}

test("each kind of wait is told apart, in the queue's order, and asking changes nothing", () => {
  const world = new World([{ name: "a", memory: 1000 }]);
  const amounts = { cores: 0, cpu: -1, memory: 0, memoryMax: 0, secrets: 0 };
  world.do("putQuota", { quota: { name: "none", description: "", amounts, pools: [], variablesMb: 0 } });
  addNamespace(world, "team", "none");
  world.run(batch("filler", 300));
  world.run(batch("work", 100, { job: { ParameterizedJob: { MaxRunning: 1 } } }));
  const [, held] = dispatch(world, 2);
  world.run(batch("later", 100, { job: { After: [{ Job: "filler" }] } }));
  world.run(batch("large", 1000, { job: { Priority: 60 } }));
  world.run(batch("small", 200));
  world.run(batch("picky", 100, { job: { Constraints: onMeta("rack", "9") } }));
  world.run(batch("poor", 100, { job: { Namespace: "team", Priority: 40 } }));

  expect(lines(world)).toEqual([
    "1 large room",
    `2 ${held} max_running`,
    "3 small reservation",
    "4 picky node",
    "5 poor quota",
    "null later after",
  ]);
  expect(queueOf(world).Jobs.map(({ HasReserved }) => HasReserved)).toEqual([true, false, false, false, false, false]);
  expect(world.work()).toEqual([]);
});

test("a namespace's list keeps its places, and says nothing else of the others", () => {
  const world = new World([{ name: "a", memory: 1000 }]);
  addNamespace(world, "hidden");
  world.run(batch("hidden-filler", 600, { job: { Namespace: "hidden" } }));
  world.run(batch("hidden-large", 1000, { job: { Namespace: "hidden" } }));
  world.run(batch("hidden-next", 10, { job: { Namespace: "hidden", After: [{ Job: "hidden-large" }] } }));
  world.run(batch("mine", 500));
  const query = { namespaces: ["default"] };
  expect(lines(world, query)).toEqual(["2 mine room"]);
  expect(JSON.stringify(queueOf(world, query))).not.toContain("hidden");
  expect(queueOf(world, query).Total).toBe(1);
});

test("pages follow on, and a pool has places of its own", () => {
  const world = new World([{ name: "a" }, { name: "g", pool: "gpu" }]);
  for (const id of ["c", "b", "a"]) world.run(batch(id, 9000, { job: { NodePool: id === "b" ? "gpu" : "default" } }));
  expect(lines(world, { offset: 1, limit: 1 })).toEqual(["2 b room"]);
  expect(lines(world, { pool: "default" })).toEqual(["1 c room", "2 a room"]);
  const { jobs } = world.ask("listQueue", { ...ALL, byId: true });
  expect(jobs.map(({ jobId, position }) => `${position} ${jobId}`)).toEqual(["3 a", "2 b", "1 c"]);
});

test("children that were not evaluated again show what holds them now", () => {
  const world = new World([{ name: "a", memory: 1000 }]);
  world.run(batch("work", 600, { job: { ParameterizedJob: { MaxRunning: 1 } } }));
  const [first] = dispatch(world, 4);
  const kinds = () => queueOf(world).Jobs.map(({ WaitsFor }) => WaitsFor);
  expect(kinds()).toEqual(Array(3).fill("max_running"));
  world.run({ id: "service", memory: 600, job: { Priority: 55 } });
  finish(world, first);
  expect(kinds()).toEqual(Array(3).fill("room"));
});

test("starts follow from time limits, but are not promised beyond a cap", () => {
  const world = new World([{ name: "a", memory: 1000 }]);
  world.run(timed("filler", 1000, 1000));
  world.run(timed("next", 1000, 500));
  world.run(timed("work", 100, 600, { job: { ParameterizedJob: { MaxRunning: 2 } } }));
  dispatch(world, 3);
  expect(secondsToStart(world)).toEqual([1000, 1500, 1500, null]);
});

test("a parent's tail is counted", () => {
  const world = new World();
  const { state } = world.core;
  state.shelfLimits = { ...state.shelfLimits, head: 4 };
  world.run(batch("work", 100, { job: { ParameterizedJob: {} } }));
  dispatch(world, 10);
  expect(queueOf(world)).toMatchObject({ Total: 4, Tails: [{ ParentID: "work", Count: 6 }] });
  expect(queueOf(world, { namespaces: ["other"] })).toMatchObject({ Total: 0, Tails: [] });
});
