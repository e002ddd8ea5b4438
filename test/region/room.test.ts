import { describe, expect, test } from "vitest";
import { KIND_LIMITS } from "../../src/model/region-limits.ts";
import { jobSpec, World } from "./world.ts";

const HOUR_MS = 3_600_000;
const PAYLOAD = btoa("x".repeat(600));

const children = (world) =>
  [...world.core.state.all("job")].filter(({ parentId }) => parentId).map(({ jobId }) => jobId);
const finish = (world, id, fields = {}) => world.report(world.active(id)[0], { status: "complete", ...fields });
const dispatchInput = (world) => ({
  ...world.ref("work"),
  payload: PAYLOAD,
  meta: {},
  idempotencyToken: "",
  idPrefix: "",
});
const dispatch = (world, input = {}) => world.do("dispatchJob", { ...dispatchInput(world), ...input }).childId;

function limit(world, kind, holding) {
  world.core.state.capacity.limits = { ...KIND_LIMITS, [kind]: { ...KIND_LIMITS[kind], ...holding } };
}

/** A service, and a parameterized job. */
function region(parent = {}) {
  const world = new World([{ name: "a", cpu: 100_000, memory: 100_000 }]);
  world.run();
  world.submit({ id: "work", type: "batch", job: { ParameterizedJob: {} }, ...parent });
  return world;
}

function dispatchFinished(world, count) {
  return Array.from({ length: count }, () => {
    const id = dispatch(world);
    finish(world, id);
    return id;
  });
}

function expectServicesToWork(world) {
  world.run({ env: "2" });
  world.do("scaleJob", { ...world.ref(), group: "main", count: 2, message: "", error: false, meta: null });
  world.run({ id: "new" });
  expect([world.where(), world.where("new")]).toEqual(["a,a", "a"]);
}

describe.each([
  ["jobs", "job", { count: 40 }],
  ["bytes of jobs", "job", { bytes: 30_000 }],
  ["bytes of specifications", "version", { bytes: 60_000 }],
  ["live allocations", "allocation", { count: 40 }],
])("at its limit of %s, a region", (_, kind, holding) => {
  test("takes services and periodic launches however many children have finished, also after a reload", () => {
    const world = region();
    dispatchFinished(world, 100);
    world.restart();
    limit(world, kind, holding);
    expectServicesToWork(world);
    world.submit({ id: "timed", type: "batch", job: { Periodic: { Spec: "* * * * *" } } });
    world.pass(5 * 60_000);
    expect(world.job("timed").children.running).toBe(5);
  });

  test("holds no further children while there is still room for services", () => {
    const world = region();
    limit(world, kind, holding);
    const fill = () => Array.from({ length: 100 }, () => dispatch(world));
    if (kind === "allocation") expect(fill).toThrow(/90% of the region's limit of .*, which is as far as dispatched/);
    else expect(fill().length - children(world).length).toBe(world.records("shelf")[0].count);
    const running = children(world);
    expectServicesToWork(world);
    expect(children(world)).toEqual(running);
  });
});

test("finished children stay in memory while they are tagged, have a kept disk or are still stopping", () => {
  const world = region({ group: { EphemeralDisk: { Sticky: true } } });
  const [tagged] = dispatchFinished(world, 1);
  world.do("tagVersion", {
    ...world.ref(tagged),
    name: "keep",
    description: "",
    versionId: world.job(tagged).versionId,
  });
  const withDisk = dispatch(world);
  finish(world, withDisk, { diskBytes: 4096 });
  const stopping = dispatch(world);
  const [alloc] = world.active(stopping);
  world.do("stopJob", { ...world.ref(stopping), purge: false });

  expect(children(world)).toEqual([tagged, withDisk, stopping]);

  world.do("untagVersion", { ...world.ref(tagged), name: "keep" });
  world.report(alloc, { status: "complete" });
  expect(children(world)).toEqual([withDisk]);
});

describe("a collection that is too large for one commit", () => {
  const COUNT = 2600;
  const left = (world) => world.records("job").filter(({ jobId }) => jobId.includes("/")).length;

  /** Finished jobs in memory, of which each takes two writes to collect, and as many finished children. */
  function backlog() {
    const world = region({ count: 0 });
    const job = jobSpec({ type: "batch", count: 0 });
    for (let turn = 0; turn < COUNT; turn++) {
      world.core.execute("registerJob", { job: { ...job, ID: `plain/${turn}` } }, world.nowMs);
      world.core.execute("dispatchJob", dispatchInput(world), world.nowMs);
    }
    world.work();
    return world;
  }

  test("goes on after a reload, if it was asked for", () => {
    const world = backlog();
    world.core.execute("collectGarbage", {}, world.nowMs);
    world.commit();
    expect(left(world)).toBeGreaterThan(COUNT);
    expect(left(world)).toBeLessThan(2 * COUNT);

    world.restart();
    expect(left(world)).toBe(0);
    expect(world.records("collection")).toMatchObject([{ deleteThroughMs: world.nowMs }]);
    dispatch(world);
    world.pass(2 * HOUR_MS);
    expect(left(world)).toBe(1);
  });

  test("leaves nothing for the next hour", () => {
    const world = backlog();
    world.pass(4 * HOUR_MS - 1);
    expect(left(world)).toBe(2 * COUNT);
    world.pass(1);
    expect(left(world)).toBe(0);
  });
});

test("children that waited for a node take the allocations of finished ones, and leave services theirs", () => {
  const world = region({ memory: 10_000 });
  limit(world, "allocation", { count: 20 });
  world.setEligible("a", false);
  const waiting = Array.from({ length: 40 }, () => dispatch(world));
  world.setEligible("a", true);
  for (let turn = 0; turn < waiting.length; turn++) {
    expect(world.core.state.count("allocation")).toBeLessThanOrEqual(18);
    finish(
      world,
      waiting.find((id) => world.active(id).length > 0),
    );
  }
  expect(world.job("work").children).toEqual({ pending: 0, running: 0, dead: 40 });
});

test("children that waited for a node stop short of the limit on allocations", () => {
  const world = region();
  limit(world, "allocation", { count: 40 });
  world.setEligible("a", false);
  for (let turn = 0; turn < 50; turn++) dispatch(world);
  world.setEligible("a", true);
  expect(world.core.state.count("allocation")).toBe(36);
  expectServicesToWork(world);
});
