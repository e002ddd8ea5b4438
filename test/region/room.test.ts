import { describe, expect, test } from "vitest";
import { KIND_LIMITS } from "../../src/model/region-limits.ts";
import { World } from "./world.ts";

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
  test("collects the children that finished first, and no more than it must", () => {
    const world = region();
    limit(world, kind, holding);
    const ids = dispatchFinished(world, 100);
    const left = children(world);
    expect(left.length).toBeGreaterThan(25);
    expect(left.length).toBeLessThan(50);
    expect(left).toEqual(ids.slice(-left.length));
    expect(world.job("work").children.dead).toBe(100);
  });

  test("that finished children fill takes services and periodic launches, also after a reload", () => {
    const world = region();
    dispatchFinished(world, 100);
    world.restart();
    limit(world, kind, holding);
    expectServicesToWork(world);
    world.submit({ id: "timed", type: "batch", job: { Periodic: { Spec: "* * * * *" } } });
    world.pass(5 * 60_000);
    expect(world.job("timed").children.running).toBe(5);
  });

  test("refuses further children while there is still room for services", () => {
    const world = region();
    limit(world, kind, holding);
    expect(() => {
      for (let turn = 0; turn < 100; turn++) dispatch(world);
    }).toThrow(/90% of the region's limit of .*, which is as far as dispatched and periodic jobs may go/);
    const running = children(world);
    expectServicesToWork(world);
    expect(children(world)).toEqual(running);
  });
});

describe("early collection", () => {
  test("spares children that are tagged, have a kept disk or are still stopping, until that ends", () => {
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

    limit(world, "job", { count: 10 });
    dispatchFinished(world, 20);
    expect(children(world).slice(0, 3)).toEqual([tagged, withDisk, stopping]);

    world.do("untagVersion", { ...world.ref(tagged), name: "keep" });
    world.report(alloc, { status: "complete" });
    dispatchFinished(world, 2);
    expect([tagged, withDisk, stopping].map((id) => world.job(id)?.jobId)).toEqual([undefined, withDisk, undefined]);
  });

  test("takes nothing for a request that is refused anyway, or for a plan", () => {
    const world = region();
    limit(world, "allocation", { count: 20 });
    const ids = dispatchFinished(world, 17);
    expect(() => world.submit({ id: "large", count: 20 })).toThrow("limit of 20 live allocations");
    expect(world.plan({ id: "large", count: 19 }).failures).toEqual({});
    expect(children(world).sort()).toEqual(ids);

    dispatch(world);
    expect(children(world).sort().slice(0, -1)).toEqual(ids.slice(1));
  });

  test("ends an idempotency token, which holds until then", () => {
    const world = region();
    limit(world, "job", { count: 10 });
    const once = () => dispatch(world, { idempotencyToken: "once" });
    const first = once();
    world.do("stopJob", { ...world.ref(first), purge: false });
    world.settle();
    dispatchFinished(world, 6);
    expect(once()).toBe(first);
    dispatchFinished(world, 1);
    expect(once()).not.toBe(first);
  });
});

describe("a collection that is too large for one commit", () => {
  const COUNT = 5200;

  function backlog() {
    const world = region({ count: 0 });
    for (let turn = 0; turn < COUNT; turn++) world.core.execute("dispatchJob", dispatchInput(world), world.nowMs);
    world.work();
    return world;
  }

  test("goes on after a reload, if it was asked for", () => {
    const world = backlog();
    world.core.execute("collectGarbage", {}, world.nowMs);
    world.commit();
    expect(children(world).length).toBeGreaterThan(0);
    expect(children(world).length).toBeLessThan(COUNT);

    world.restart();
    expect(children(world)).toEqual([]);
    expect(world.records("collection")).toMatchObject([{ deleteThroughMs: world.nowMs }]);
    const young = dispatch(world);
    world.pass(2 * HOUR_MS);
    expect(children(world)).toEqual([young]);
  });

  test("leaves nothing for the next hour", () => {
    const world = backlog();
    world.pass(4 * HOUR_MS - 1);
    expect(children(world)).toHaveLength(COUNT);
    world.pass(1);
    expect(children(world)).toEqual([]);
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
