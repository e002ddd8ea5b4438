import { describe, expect, test } from "vitest";
import { isUpToDate, ordersFor } from "../../src/region/core/assignments.ts";
import { declare, declared } from "./declaring.ts";
import { jobSpec, SECOND, World } from "./world.ts";

const STICKY = { EphemeralDisk: { Sticky: true, Migrate: true } };
/** Long enough for nodes that the snapshot lacks to have tried again. */
const SHORTEST_WAIT_MS = 12_000;

/** The job runs on a when the snapshot is saved, and then moves to b. */
function movedSinceSnapshot(options) {
  const world = new World([{ name: "a" }]);
  world.run(options);
  const [saved] = world.active();
  world.join({ name: "b" });
  const snapshot = world.save();
  world.pass(1000);
  world.setEligible("a", false);
  world.do("stopAllocation", { ...world.ref(), allocId: saved.id, skipShutdownDelay: false });
  world.settle();
  const [later] = world.active();
  return { world, saved, later, restoreId: world.restore(snapshot) };
}

describe("after a restore", () => {
  test("batch work that was stopped since is no success, though its exit is reported before it is declared", () => {
    const world = new World([{ name: "a" }]);
    world.run({ type: "batch" });
    const [saved] = world.active();
    const restoreId = world.restore(world.save());
    world.report(saved, { status: "complete" });
    const orders = ordersFor(world.core.state, world.node("a"), { known: {}, nodeRevision: 0, watches: {} });
    expect(orders.node.declare.allocIds).toEqual([saved.id]);

    declare(world, "a", restoreId, [declared(saved, "stopped")]);
    world.pass(SHORTEST_WAIT_MS);
    expect([world.job().outcome, world.active().length]).toEqual([undefined, 1]);
  });

  test("a sticky slot waits for every node, and then goes on with the newest disk, wherever it is", () => {
    const { world, saved, later, restoreId } = movedSinceSnapshot({ group: STICKY });
    declare(world, "a", restoreId, [declared(saved, "stopped")]);
    world.pass(3 * SHORTEST_WAIT_MS);
    expect(world.active()).toEqual([]);

    declare(world, "b", restoreId, [declared(later, "running", {})], jobSpec({ group: STICKY }));
    world.pass(1000);
    expect(world.active()).toMatchObject([{ nodeName: "b", waitsFor: [later.id], disk: { allocId: later.id } }]);
    expect(world.assignment(later).action).toBe("stop");
  });

  test.each([
    ["complete", "dead", []],
    ["running", "running", ["b"]],
    ["stopped", "running", ["a"]],
  ])("batch work that was placed since and is %s leaves its job %s", (outcome, status, activeOn) => {
    const { world, saved, later, restoreId } = movedSinceSnapshot({ type: "batch" });
    declare(world, "a", restoreId, [declared(saved, "stopped")]);
    declare(world, "b", restoreId, [declared(later, outcome, outcome === "running" ? {} : undefined)]);
    world.pass(SHORTEST_WAIT_MS);
    expect([world.job().status, world.active().map(({ nodeName }) => nodeName)]).toEqual([status, activeOn]);
  });

  test("a successor that has taken the disk since hands it on, although it has been stopped", () => {
    const options = { group: STICKY, task: { Driver: "docker", Config: { image: "app" } } };
    const world = new World([{ name: "a" }]);
    world.run(options);
    const [holder] = world.active();
    world.submit({ ...options, env: "2" });
    const successor = world.active().find(({ role }) => role === "successor");
    const restoreId = world.restore(world.save());
    const ended = declared(successor, "stopped", { hasExited: true, diskBytes: 1 });
    declare(world, "a", restoreId, [declared(holder, "stopped"), ended]);
    world.pass(SHORTEST_WAIT_MS);
    expect(world.active()).toMatchObject([{ disk: { allocId: successor.id, via: "local" } }]);
  });

  test("batch work that was placed since, and has yet to get its disk, still gets it", () => {
    const { world, saved, later, restoreId } = movedSinceSnapshot({ type: "batch", group: STICKY });
    declare(world, "a", restoreId, [declared(saved, "stopped", { hasExited: true, diskBytes: 1 })]);
    declare(world, "b", restoreId, [{ ...declared(later, "running", {}), diskReceived: false }]);
    expect(world.active()).toMatchObject([{ id: later.id, disk: { allocId: saved.id } }]);
  });

  test("an upload from before it does not count, as the restored region lacks it", () => {
    const world = new World([{ name: "a" }]);
    world.run({ group: STICKY });
    const [source] = world.active();
    world.drain(["a"], { deadlineMs: -1 });
    world.report(source, { status: "complete", diskBytes: 1 });
    const restoreId = world.restore(world.save());
    world.report(source, { status: "complete", upload: "done", uploadRestoreId: null });
    expect(world.assignment(source)).toMatchObject({ uploadDisk: true, restoreId });
    world.report(source, { status: "complete", upload: "done", uploadRestoreId: restoreId });
    expect(world.assignment(source).uploadDisk).toBe(false);
  });

  test("work that had not started is not handed to its node until the others have declared", () => {
    const world = new World([{ name: "a" }, { name: "b" }]);
    world.submit({ type: "batch" });
    const [pending] = world.active();
    const restoreId = world.restore(world.save());
    declare(world, "a", restoreId);
    world.pass(2 * SHORTEST_WAIT_MS);
    expect(world.assignment(pending)).toBeUndefined();
    declare(world, "b", restoreId);
    world.pass(1000);
    expect(world.assignment(pending).action).toBe("run");
  });

  test("a sticky allocation that had not started gives way to one that gets its slot's later disk", () => {
    const world = new World([{ name: "a" }]);
    world.submit({ group: STICKY });
    const [unstarted] = world.active();
    world.join({ name: "b" });
    const snapshot = world.save();
    world.pass(1000);
    world.setEligible("a", false);
    world.do("stopAllocation", { ...world.ref(), allocId: unstarted.id, skipShutdownDelay: false });
    world.settle();
    const [later] = world.active();

    const restoreId = world.restore(snapshot);
    declare(world, "a", restoreId);
    declare(world, "b", restoreId, [declared(later, "running", {})], jobSpec({ group: STICKY }));
    world.pass(2 * SHORTEST_WAIT_MS);
    expect(world.active()).toMatchObject([{ previousId: unstarted.id, disk: { allocId: later.id } }]);
  });

  test("a node that never declares holds nothing up for more than two TTLs, and stateless services not at all", () => {
    const world = new World([{ name: "a" }]);
    world.restore(world.save());
    world.submit({ id: "web" });
    world.submit({ id: "db", group: STICKY });
    expect([world.active("web").length, world.active("db").length]).toEqual([1, 0]);
    world.pass(121_000);
    expect(world.active("db")).toHaveLength(1);
  });

  test.each([
    ["complete", "dead", "none"],
    ["running", "running", "the same"],
    ["stopped", "running", "another"],
  ])("a periodic launch whose child is %s is %s, with %s allocation", (outcome, status, runs) => {
    const world = new World([{ name: "a" }]);
    world.submit({ type: "batch", job: { Periodic: { Specs: ["0 * * * *"] } } });
    const snapshot = world.save();
    world.pass(3_600_000);
    const [alloc] = world.records("allocation");
    const { spec } = world.core.state.version(alloc.versionId);
    declare(
      world,
      "a",
      world.restore(snapshot),
      [declared(alloc, outcome, outcome === "running" ? {} : undefined)],
      spec,
    );
    world.pass(SHORTEST_WAIT_MS);

    expect(world.records("job").filter(({ parentId }) => parentId)).toMatchObject([{ jobId: alloc.jobId, status }]);
    const active = world.active(alloc.jobId).map(({ id }) => (id === alloc.id ? "the same" : "another"));
    expect(active).toEqual(runs === "none" ? [] : [runs]);
  });

  test("batch work that has used up its attempts since does not run again", () => {
    const world = new World([{ name: "a" }]);
    world.run({ type: "batch" });
    const snapshot = world.save();
    const attempts = [0, 1].map(() => {
      const [alloc] = world.active();
      world.report(alloc, { status: "failed" });
      world.pass(10_000);
      return declared(alloc, "failed");
    });
    declare(world, "a", world.restore(snapshot), attempts);
    world.pass(60_000);
    expect([world.job().status, world.active()]).toEqual(["dead", []]);
  });

  /** The snapshot has the job waiting for a node, which then joins and runs it. */
  function placedOnLaterNode(nodes) {
    const world = new World(nodes);
    world.submit({ type: "batch", job: { Datacenters: ["later"] } });
    const snapshot = world.save();
    world.pass(1000);
    const join = (arrival = {}) => world.join({ name: "b", datacenter: "later", arrival });
    const { clusterId } = join();
    world.do("scaleJob", { ...world.ref(), group: "main", count: 2, message: "", error: false, meta: null });
    world.settle();
    const alloc = world.active().find(({ index }) => index === 0);
    const { spec } = world.core.state.version(alloc.versionId);
    return { world, alloc, spec, restoreId: world.restore(snapshot), rejoin: () => join({ clusterId }) };
  }

  test("a node that joined since is believed however late it comes", () => {
    const { world, alloc, restoreId, rejoin } = placedOnLaterNode([{ name: "a" }]);
    declare(world, "a", restoreId);
    world.pass(10 * SHORTEST_WAIT_MS);
    rejoin();
    declare(world, "b", restoreId, [declared(alloc, "complete")]);
    expect([world.job().status, world.active()]).toEqual(["dead", []]);
  });

  test("a snapshot with no node waits too, and work that was only scaled since goes on", () => {
    const { world, alloc, spec, restoreId, rejoin } = placedOnLaterNode([]);
    rejoin();
    expect(world.active()).toEqual([]);
    declare(world, "b", restoreId, [declared(alloc, "running", {})], spec);
    world.pass(SHORTEST_WAIT_MS);
    expect(world.ids()).toEqual([alloc.id]);
  });

  test("a service that promises one copy starts only after the one that was placed since has exited", () => {
    const options = { group: { Disconnect: { StopOnClientAfter: 60 * SECOND } } };
    const { world, saved, later, restoreId } = movedSinceSnapshot(options);
    declare(world, "a", restoreId, [declared(saved, "stopped")]);
    expect(world.active()).toEqual([]);
    declare(world, "b", restoreId, [declared(later, "running", {})], jobSpec(options));
    world.pass(SHORTEST_WAIT_MS);
    expect(world.active()).toMatchObject([{ waitsFor: [later.id] }]);
  });

  test("a slot gets the snapshot's disk if the newest can neither move nor be reached", () => {
    const options = { group: { EphemeralDisk: { Sticky: true } } };
    const { world, saved, later, restoreId } = movedSinceSnapshot(options);
    world.join({ name: "b", pool: "other" });
    declare(world, "a", restoreId, [declared(saved, "stopped", { hasExited: true, diskBytes: 1 })]);
    declare(world, "b", restoreId, [declared(later, "running", {})], jobSpec(options));
    world.pass(SHORTEST_WAIT_MS);
    expect(world.active()).toMatchObject([{ disk: { allocId: saved.id, via: "local" } }]);
  });

  test("the finished part of an earlier periodic launch counts, although another node says only later that the rest runs", () => {
    const world = new World([{ name: "a" }, { name: "b" }]);
    world.submit({ type: "batch", count: 2, job: { Periodic: { Specs: ["* * * * *"] } } });
    const snapshot = world.save();
    world.pass(180_000);
    const [first, second] = world.records("allocation");
    const { spec } = world.core.state.version(second.versionId);
    const restoreId = world.restore(snapshot);
    declare(world, "a", restoreId, [declared(first, "complete")]);
    declare(world, "b", restoreId, [declared(second, "running", {})], spec);
    world.pass(SHORTEST_WAIT_MS);
    expect(world.ids(first.jobId)).toEqual([second.id]);
  });

  test("the wait lasts through a hold", () => {
    const { world, saved, restoreId } = movedSinceSnapshot({ group: STICKY });
    world.lose("a", "b");
    world.pass(600_000);
    world.revive("a");
    declare(world, "a", restoreId, [declared(saved, "stopped")]);
    world.pass(SHORTEST_WAIT_MS);
    expect(world.active()).toEqual([]);
  });

  test("work that is held back stays listed, which an agent that cannot declare needs to keep it", () => {
    const world = new World([{ name: "a" }]);
    world.submit({ type: "batch" });
    world.restore(world.save());
    const request = { known: {}, nodeRevision: world.node("a").modifyIndex, watches: {} };
    const { allocations, assignments } = ordersFor(world.core.state, world.node("a"), request, world.nowMs);
    expect([Object.keys(allocations), assignments]).toEqual([world.ids(), []]);
    expect(isUpToDate(world.core.state, world.node("a"), { ...request, known: allocations })).toBe(true);
  });

  test("allocations of one large job share one copy of it", () => {
    const world = new World([{ name: "a" }]);
    const large = { count: 6, task: { Env: { BULK: "x".repeat(800_000) } } };
    const snapshot = world.save();
    world.run(large);
    const allocs = world.active();
    const restoreId = world.restore(snapshot);
    for (const alloc of allocs) declare(world, "a", restoreId, [declared(alloc, "running", {})], jobSpec(large));
    expect([world.core.state.count("allocation"), world.core.state.count("version")]).toEqual([6, 1]);
  });

  test("a node cannot claim the work of a pool that its join token does not allow", () => {
    const { world, saved, later, restoreId } = movedSinceSnapshot({ type: "batch" });
    world.core.state.load("node", { ...world.node("b"), allowedPool: "edge" });
    declare(world, "a", restoreId, [declared(saved, "stopped")]);
    declare(world, "b", restoreId, [declared(later, "complete")]);
    world.pass(SHORTEST_WAIT_MS);
    expect(world.active()).toHaveLength(1);
  });

  test("a node is believed only once", () => {
    const { world, saved, later, restoreId } = movedSinceSnapshot({ type: "batch" });
    declare(world, "a", restoreId, [declared(saved, "stopped")]);
    declare(world, "b", restoreId);
    declare(world, "b", restoreId, [declared(later, "complete")]);
    world.pass(SHORTEST_WAIT_MS);
    expect(world.active()).toHaveLength(1);
  });
});

describe("an allocation that the region has no record of", () => {
  const stray = {
    id: crypto.randomUUID(),
    namespace: "default",
    jobId: "stray",
    group: "main",
    index: 0,
    versionId: 9,
    createIndex: 9,
    createdAtMs: 9,
  };

  test("is ordered to stop, keeps its claims until it has, and leaves a listed disk", () => {
    const world = new World([{ name: "a", memory: 1000 }]);
    declare(
      world,
      "a",
      undefined,
      [declared(stray, "running", {})],
      jobSpec({ id: "stray", memory: 900, group: STICKY }),
    );
    world.restart();
    world.submit({ memory: 900 });
    expect(world.active()[0].waitsFor).toEqual([stray.id]);

    const alloc = world.core.state.allocation(stray.id);
    expect(world.assignment(alloc).action).toBe("stop");
    world.report(alloc, { status: "complete", diskBytes: 7 });
    expect(world.ask("keptDisks", { namespaces: null, jobId: null })).toMatchObject([{ JobID: "stray", SizeBytes: 7 }]);
  });

  test("is ordered to stop even if its slot, whose node was purged, still has it as ended", () => {
    const world = new World([{ name: "a" }]);
    const group = { ReschedulePolicy: { Delay: 5 * SECOND } };
    world.run({ group, job: { Datacenters: ["dc1"] } });
    const [alloc] = world.active();
    world.do("purgeNode", { nodeId: alloc.nodeId });
    world.join({ name: "a", datacenter: "dc2" });
    declare(world, "a", undefined, [declared(alloc, "running", {})], jobSpec({ group }));
    expect(world.assignment(alloc).action).toBe("stop");
  });

  test("is refused if it is another node's", () => {
    const world = new World([{ name: "a" }]);
    world.run();
    world.join({ name: "b" });
    expect(() => declare(world, "b", undefined, [declared(world.active()[0], "running", {})], jobSpec())).toThrow(
      /another node's/,
    );
  });
});

describe("a second machine with a node's credential", () => {
  const machine = { id: "first", boot: "1" };

  test("takes its place only once it is down, and then gets none of its allocations", () => {
    const world = new World([{ name: "a", machine }]);
    world.run();
    const [original] = world.active();
    const copy = { name: "a", machine: { id: "second", boot: "2" }, arrival: { isUnanswered: true } };
    expect(world.join(copy).isContested).toBe(true);
    world.lose("a");
    expect(world.join(copy).isContested).toBe(false);
    expect(world.assignment(original).action).toBe("stop");
  });

  test("that looks like a reboot of it is let in once it has not answered", () => {
    const world = new World([{ name: "a", machine }]);
    world.run();
    const ids = world.ids();
    const rebooted = { name: "a", machine: { ...machine, boot: "2" } };
    expect(world.join(rebooted).isContested).toBe(true);
    expect(world.join({ ...rebooted, arrival: { isUnanswered: true } }).isContested).toBe(false);
    expect(world.ids()).toEqual(ids);
  });
});
