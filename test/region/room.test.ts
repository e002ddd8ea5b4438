import { describe, expect, test } from "vitest";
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

describe("with little memory left, a region", () => {
  test("takes services and periodic launches however many children have finished, also after a reload", () => {
    const world = region();
    dispatchFinished(world, 100);
    world.restart();
    world.leaveRoom(200_000, "children");
    expectServicesToWork(world);
    world.submit({ id: "timed", type: "batch", job: { Periodic: { Spec: "* * * * *" } } });
    world.pass(5 * 60_000);
    expect(world.job("timed").children.running).toBe(5);
  });

  test("holds no further children while there is still room for services", () => {
    const world = region();
    world.leaveRoom(200_000, "children");
    const dispatched = Array.from({ length: 100 }, () => dispatch(world));
    expect(dispatched.length - children(world).length).toBe(world.records("shelf")[0].count);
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

/** Children of 50 allocations each, which are all in memory before any is placed, and have room for only some. */
function crowded() {
  const world = region({ count: 50 });
  world.setEligible("a", false);
  const waiting = Array.from({ length: 10 }, () => dispatch(world));
  world.leaveRoom(50_000, "children");
  world.setEligible("a", true);
  return { world, waiting };
}

test("children that waited for a node take the memory of finished ones", () => {
  const { world, waiting } = crowded();
  for (let turn = 0; turn < 500; turn++) {
    expect(world.core.state.memory.hasRoom("new work", 0)).toBe(true);
    finish(
      world,
      waiting.find((id) => world.active(id).length > 0),
    );
  }
  expect(world.job("work").children).toEqual({ pending: 0, running: 0, dead: 10 });
});

test("children that waited for a node leave room for services", () => {
  const { world } = crowded();
  expect(world.core.state.count("allocation")).toBeGreaterThan(100);
  expect(world.core.state.count("allocation")).toBeLessThan(250);
  world.run({ id: "new" });
  expect(world.where("new")).toBe("a");
});
