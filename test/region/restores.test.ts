import { describe, expect, test } from "vitest";
import { SHELF_LIMITS } from "../../src/model/region-limits.ts";
import { ordersFor } from "../../src/region/core/assignments.ts";
import { World } from "./world.ts";

const SHORTEST_WAIT_MS = 12_000;
const PRESENT = { hasExited: false, jobVersion: 0, revision: 1, ports: [], cores: {}, diskBytes: null };

function finished(alloc) {
  return { ...alloc, retries: undefined, outcome: "complete", diskReceived: true };
}

function running(alloc) {
  const presence = { ...PRESENT, ports: alloc.ports ?? [], hasSlotDisk: true };
  return { ...finished(alloc), outcome: "running", presence };
}

/** As an agent does, which leaves out what has ended unless it is asked for that. */
function declare(world, name, remembered = []) {
  const node = world.node(name);
  const request = { known: {}, nodeRevision: 0, watches: {} };
  const { restoreId, declare } = ordersFor(world.core.state, node, request, world.nowMs).node;
  const isNews = ({ id, createIndex }) => declare.allocIds.includes(id) || createIndex > declare.afterIndex;
  for (const each of remembered.filter((each) => each.presence || isNews(each))) {
    world.do("declareAllocations", { nodeId: node.id, restoreId, allocations: [each], job: each.job ?? null });
  }
  world.do("declareAllocations", { nodeId: node.id, restoreId, allocations: [], job: null, isLast: true });
}

describe("a snapshot that lacks what a node had yet to declare", () => {
  /** Twelve children wait for b, most of them in a tail, when the first snapshot is saved. Nine then finish there. */
  function restoredOnce({ joinsLater = false } = {}) {
    const world = new World([{ name: "a" }, { name: "c" }]);
    const join = (arrival = {}) => world.join({ name: "b", datacenter: "far", memory: 100, arrival });
    if (!joinsLater) {
      join();
      world.setEligible("b", false);
    }
    world.core.state.shelfLimits = { ...SHELF_LIMITS, head: 4 };
    world.submit({ type: "batch", job: { Datacenters: ["far"], ParameterizedJob: {} } });
    const rows = Array.from({ length: 12 }, () => ({ payload: null, meta: {}, idempotencyToken: "" }));
    const ids = world.do("dispatchMany", { ...world.ref(), idPrefix: "", rows }).children.map((each) => each.childId);
    const snapshot = world.save();
    expect(world.records("shelf")).toMatchObject([{ holds: "waiting", count: 8 }]);

    world.pass(1000);
    const { clusterId } = join();
    const done = finish(world, 9).map(finished);
    world.restore(snapshot);
    declare(world, "a");
    return { world, done, left: ids.slice(9), rejoin: () => join({ clusterId }) };
  }

  function finish(world, most = Infinity) {
    world.setEligible("b", true);
    const ran = [];
    while (ran.length < most) {
      const alloc = [...world.core.state.all("allocation")].find(({ exitedAtMs }) => exitedAtMs === undefined);
      if (!alloc) break;
      world.report(alloc, { status: "complete" });
      ran.push(alloc);
    }
    return ran;
  }

  function expectOnlyTheRestToRun({ world, done, left }) {
    declare(world, "a");
    declare(world, "c");
    declare(world, "b", done);
    world.pass(SHORTEST_WAIT_MS);
    expect(finish(world).map(({ jobId }) => jobId)).toEqual(left);
    expect(world.job().childOutcomes).toEqual({ succeeded: 12 });
  }

  test.each([false, true])(
    "runs nothing again if it was saved during the wait (declared by then: %s)",
    (hasDeclared) => {
      const story = restoredOnce();
      if (hasDeclared) declare(story.world, "b", story.done);
      story.world.restore(story.world.save());
      expectOnlyTheRestToRun(story);
    },
  );

  test.each([1, 2])("runs nothing again if the node was silent through %i waits before it was saved", (waits) => {
    const story = restoredOnce();
    const { world } = story;
    for (let wait = 0; wait < waits; wait++) {
      if (wait > 0) declare(world, "a");
      declare(world, "c");
      // The simplest way to be given up on: it polls, and does not declare.
      world.pass(130_000);
      expect(world.core.state.cluster().restore.awaitsNodes).toBe(false);
      world.restore(world.save());
    }
    expectOnlyTheRestToRun(story);
  });

  test("runs nothing again if it was saved without a node that had joined since the first", () => {
    const story = restoredOnce({ joinsLater: true });
    declare(story.world, "c");
    story.world.pass(SHORTEST_WAIT_MS);
    story.world.restore(story.world.save());
    story.rejoin();
    expectOnlyTheRestToRun(story);
  });

  test("runs nothing again if it is a copy of the database that is put back", () => {
    const story = restoredOnce();
    const { world } = story;
    world.restart();
    world.core.heardFrom(world.node("a").id, world.nowMs, { loadedAtMs: 1, index: world.core.state.index + 100 });
    world.work();
    expectOnlyTheRestToRun(story);
  });

  test("keeps the children that had left memory finished, although their node declares them again", () => {
    const story = restoredOnce();
    const { world, done } = story;
    declare(world, "b", done);
    world.restore(world.save());
    declare(world, "a");
    declare(world, "c");
    declare(world, "b", done);
    world.pass(SHORTEST_WAIT_MS);
    expect(world.records("shelf")).toMatchObject([{ holds: "finished", count: 9 }]);
    world.restore(world.save());
    expectOnlyTheRestToRun({ ...story, done: done.map((each) => ({ ...each, createIndex: Infinity })) });
  });
});

describe("what is placed on a node before it declares its batch work", () => {
  const ON_PORT = { group: { Networks: [{ ReservedPorts: [{ Label: "http", Value: 8080 }] }] } };

  /** In the snapshot, the batch job waits for "old" to make room on a. It has got that since. */
  function restoredUnderBatchWork(batch) {
    const world = new World([{ name: "a", memory: 1000 }]);
    world.run({ id: "old", type: "batch", memory: 1000 });
    world.submit({ id: "work", type: "batch", ...batch });
    const [old] = world.active("old");
    const snapshot = world.save();
    world.pass(1000);
    world.report(old, { status: "complete" });
    world.settle();
    const [work] = world.active("work");
    world.restore(snapshot);
    return { world, old, work };
  }

  /** The end of "old" is reported before anything is declared, so the node looks empty. */
  function placedEarly(batch, service) {
    const { world, old, work } = restoredUnderBatchWork(batch);
    world.report(old, { status: "complete" });
    world.submit({ job: { Priority: 90 }, ...service });
    const [early] = world.active();
    expect(early.nodeName).toBe("a");
    return { world, work, early };
  }

  test.each([
    ["memory", { memory: 600 }],
    ["port", ON_PORT],
  ])("goes elsewhere if that work has its %s", (_what, needs) => {
    const { world, work, early } = placedEarly(needs, needs);
    declare(world, "a", [running(work)]);
    expect(world.assignment(early).action).toBe("stop");
    world.join({ name: "b" });
    world.settle();
    expect([world.where(), world.ids("work")]).toEqual(["b", [work.id]]);
  });

  test("stays as far as it fits", () => {
    const { world, work } = placedEarly({ memory: 500 }, { memory: 200, count: 4 });
    const before = world.ids();
    declare(world, "a", [running(work)]);
    expect(world.active()).toHaveLength(2);
    expect(before).toEqual(expect.arrayContaining(world.ids()));
  });

  test("yields to that work even if it has yet to start", () => {
    const { world, work } = placedEarly({ memory: 600 }, { memory: 600 });
    declare(world, "a", [{ ...running(work), diskReceived: false }]);
    expect([world.ids(), world.ids("work")]).toEqual([[], [work.id]]);
  });

  test("declared work that has yet to start goes on waiting for what is stopping", () => {
    const { world, old, work } = restoredUnderBatchWork({ memory: 600 });
    const stopping = { ...running(old), outcome: "stopped" };
    declare(world, "a", [{ ...running(work), diskReceived: false }, stopping]);
    world.pass(SHORTEST_WAIT_MS);
    expect(world.assignment(work).action).toBe("prepare");
    world.report(old, { status: "complete" });
    expect(world.assignment(work).action).toBe("run");
  });
});
