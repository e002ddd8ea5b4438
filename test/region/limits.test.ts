import { expect, test } from "vitest";
import { KIND_LIMITS, MAX_EXPLAINED_ROWS, MAX_PREVIEW_STEPS } from "../../src/model/region-limits.ts";
import { PreviewBudget } from "../../src/region/previews/budget.ts";
import { jobSpec, World, whyUnplaced } from "./world.ts";

const nodes = (count) => Array.from({ length: count }, (_, number) => ({ name: `n${number}` }));

/** A small region, with one of its limits brought within reach. */
function limited(kind, limit, nodeCount = 2) {
  const world = new World(nodes(nodeCount));
  world.core.state.capacity.limits = { ...KIND_LIMITS, [kind]: { ...KIND_LIMITS[kind], ...limit } };
  return world;
}

function expectRefusal(world, attempt, words) {
  const { index } = world.core.state;
  expect(attempt).toThrow(words);
  expect(world.work()).toEqual([]);
  expect(world.core.state.index).toBe(index);
}

test("a node past the limit is refused, and a known one may still register", () => {
  const world = limited("node", { count: 2 });
  expectRefusal(world, () => world.join({ name: "extra", pool: "new" }), "limit of 2 nodes");
  expect(world.core.state.pool("new")).toBeUndefined();
  world.join({ name: "n0", meta: { rack: "r1" } });
  expect(world.node("n0").meta).toEqual({ rack: "r1" });
});

test("submitting, scaling and dispatching are refused if their allocations would pass the limit", () => {
  const world = limited("allocation", { count: 10 });
  world.run({ count: 8 });
  world.run({ id: "parent", type: "batch", count: 3, job: { ParameterizedJob: {} } });
  const scale = (count) => world.do("scaleJob", { ...world.ref(), group: "main", count, message: "", meta: null });
  const dispatch = { ...world.ref("parent"), payload: null, meta: {}, idempotencyToken: "", idPrefix: "" };

  expectRefusal(world, () => world.submit({ id: "other", count: 3 }), "limit of 10 live allocations");
  expectRefusal(world, () => scale(11), "limit of 10 live allocations");
  expectRefusal(world, () => world.do("dispatchJob", dispatch), "limit of 10 live allocations");
  scale(10);
  expect(world.active()).toHaveLength(10);
});

test("a full region still updates and drains its jobs", () => {
  const world = limited("allocation", { count: 10 });
  world.run({ count: 10 });
  world.run({ count: 10, env: "2" });
  expect(world.active().map((alloc) => alloc.jobVersion)).toEqual(Array(10).fill(1));
  world.drain([world.active()[0].nodeName]);
  world.settle();
  expect(new Set(world.active().map((alloc) => alloc.nodeName)).size).toBe(1);
  expect(world.active()).toHaveLength(10);
});

test("a system job blocks at the limit, says so, and goes on when there is room", () => {
  const world = limited("allocation", { count: 5 }, 4);
  world.run({ count: 3 });
  const evaluation = world.run({ id: "everywhere", type: "system" });
  expect(world.active("everywhere")).toHaveLength(2);
  expect(evaluation.failures.main.unplaced).toBe(2);
  expect(whyUnplaced(evaluation.failures.main)).toContain("limit of 5 live");

  world.do("stopJob", { ...world.ref(), purge: true, skipShutdownDelay: false });
  world.settle();
  expect(world.active("everywhere")).toHaveLength(4);
});

test("specifications are bounded in bytes, yet a job can always be stopped", () => {
  const world = limited("version", { bytes: 60_000 });
  const bulky = (id) => ({ id, env: "x".repeat(40_000) });
  world.run(bulky("first"));
  expectRefusal(world, () => world.submit(bulky("second")), "limit of 60000 bytes of job specifications");
  world.do("stopJob", { ...world.ref("first"), purge: false, skipShutdownDelay: false });
  world.settle();
  world.do("collectGarbage");
  world.run(bulky("second"));
  expect(world.active("second")).toHaveLength(1);
});

test("a periodic job launches no child past the limit on jobs", () => {
  const world = limited("job", { count: 3 });
  world.run({ type: "batch", job: { Periodic: { Spec: "* * * * *" } } });
  world.pass(10 * 60_000);
  expect(world.core.state.count("job")).toBe(3);
  expectRefusal(world, () => world.do("forcePeriodic", world.ref()), "limit of 3 jobs");
});

test("a periodic launch that finds no room is made once there is some", () => {
  const world = limited("job", { count: 2 });
  world.run({ id: "other" });
  world.run({ type: "batch", job: { Periodic: { Spec: "@daily" } } });
  world.pass(25 * 3_600_000);
  world.do("stopJob", { ...world.ref("other"), purge: true });
  world.settle();
  world.pass(60_000);
  expect([...world.core.state.all("job")].map(({ jobId }) => jobId)).toEqual([
    "app",
    expect.stringMatching(/^app\/periodic-/),
  ]);
});

test("a variable past the limit is refused, and one that exists can be written", () => {
  const world = limited("variable", { count: 1 });
  const put = (path) => world.do("putVariable", { namespace: "default", path, sealedItems: "{}" });
  put("a");
  expectRefusal(world, () => put("b"), "limit of 1 variables");
  expect(put("a").modifyIndex).toBe(world.core.state.index);
});

test("an explanation of too many groups on too many nodes is refused", () => {
  const world = new World(nodes(MAX_EXPLAINED_ROWS / 500 + 1));
  const spec = jobSpec({ count: 0 });
  const TaskGroups = Array.from({ length: 500 }, (_, number) => ({ ...spec.TaskGroups[0], Name: `g${number}` }));
  world.do("registerJob", { job: { ...spec, TaskGroups } });
  expectRefusal(world, () => world.ask("explainJob", world.ref()), `limit of ${MAX_EXPLAINED_ROWS}`);
});

test("previews are bounded one by one and together, and the budget comes back with time", () => {
  const budget = new PreviewBudget();
  budget.begin(0);
  expect(() => budget.spend(MAX_PREVIEW_STEPS + 1)).toThrow(expect.objectContaining({ status: 400 }));
  budget.spend(MAX_PREVIEW_STEPS);
  expect(() => budget.begin(0)).toThrow(expect.objectContaining({ status: 429 }));
  expect(() => budget.begin(1000)).not.toThrow();
});
