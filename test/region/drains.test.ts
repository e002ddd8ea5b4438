import { describe, expect, test } from "vitest";
import { onMeta, World } from "./world.ts";

const everything = { namespaces: null, jobId: null };
const serving = (world) => world.active().filter((alloc) => alloc.reported === "running").length;

function withWorkOnA(...jobs) {
  const world = new World([{ name: "a", meta: { tier: "web" } }]);
  for (const job of jobs) world.run(job);
  world.join({ name: "b" });
  world.settle();
  return world;
}

describe("a drain", () => {
  test("moves services, lets batch work finish, and stops system jobs last", () => {
    const world = withWorkOnA({ count: 2 }, { id: "logs", type: "system" }, { id: "report", type: "batch" });
    world.drain(["a"]);
    world.settle();
    expect([world.where(), world.where("report"), world.where("logs")]).toEqual(["b,b", "a", "a,b"]);
    expect(world.drainWaitsOn("a")).toEqual([
      "logs.main: system jobs stop last",
      "report.main: it may end by itself until the deadline",
    ]);

    world.report(world.active("report")[0], { status: "complete" });
    world.settle();
    expect([world.where("report"), world.where("logs")]).toEqual(["", "b"]);
    expect(world.node("a")).toMatchObject({ drain: null, eligible: false, lastDrain: { status: "complete" } });
  });

  test("of several nodes shares one budget, and moves nothing twice", () => {
    const world = new World([{ name: "a" }, { name: "b" }]);
    world.run({ count: 4, group: { Migrate: { MaxParallel: 1 } } });
    world.join({ name: "c" });
    world.drain(["a", "b"]);
    let fewest = serving(world);
    world.settle({ watch: () => (fewest = Math.min(fewest, serving(world))) });
    expect([fewest, world.where(), world.records("allocation").length]).toEqual([3, "c,c,c,c", 8]);
  });

  test("keeps a service with nowhere to go up until the deadline, and says what it waits for", () => {
    const world = withWorkOnA({ job: { Constraints: onMeta("tier", "web") } });
    world.drain(["a"], { deadlineMs: 100_000 });
    world.restart();
    world.pass(99_999);
    world.settle();
    expect(world.where()).toBe("a");
    expect(world.drainWaitsOn("a")).toEqual([expect.stringMatching(/no place.*meta\.tier/)]);

    const [old] = world.active();
    world.pass(1);
    expect(world.assignment(old)).toMatchObject({ action: "stop", stopReason: "the drain's deadline has passed" });
    world.settle();
    world.join({ name: "c", meta: { tier: "web" } });
    world.settle();
    expect([world.where(), world.node("a").drain]).toEqual(["c", null]);
  });

  test("by force overrides the budget, and does not run batch work again", () => {
    const world = withWorkOnA({ count: 3 }, { id: "report", type: "batch" });
    const { Stops } = world.ask("previewDrain", world.drainOrder(["a"], { deadlineMs: -1 }));
    expect(Stops.map((note) => note.JobID)).toEqual(["report"]);
    world.drain(["a"], { deadlineMs: -1 });
    expect(world.active().map((alloc) => alloc.nodeName)).toEqual(["b", "b", "b"]);
    expect([world.active("report"), world.job("report").status]).toEqual([[], "dead"]);
  });

  test("counts batch work that it cut short as failed", () => {
    const world = withWorkOnA({ type: "batch" });
    world.drain(["a"], { deadlineMs: -1 });
    world.settle();
    expect(world.job().summary.main).toMatchObject({ complete: 0, failed: 1 });
  });

  test("that ignores system jobs ends while they run", () => {
    const world = withWorkOnA({ type: "system" });
    world.drain(["a"], { ignoreSystemJobs: true });
    expect([world.where(), world.node("a").drain]).toEqual(["a,b", null]);
  });

  test("that is cancelled moves nothing more", () => {
    const world = withWorkOnA({ count: 3 });
    world.drain(["a"]);
    world.do("setDrain", { nodeIds: [world.node("a").id], spec: null, markEligible: true, meta: null });
    world.settle();
    expect(world.where()).toBe("a,a,b");
    expect(world.node("a")).toMatchObject({ eligible: true, lastDrain: { status: "canceled" } });
  });

  test.each([
    ["eligible", [], [], true],
    ["ineligible before it", [false], [], false],
    ["declared ineligible during it", [], [false], false],
    ["eligible again before it", [false, true], [], true],
  ])("that is ended leaves a node that was %s as it was", (_, before, during, eligible) => {
    const world = withWorkOnA({ type: "batch" });
    const nodeIds = [world.node("a").id];
    const declare = (each) => world.do("setEligibility", { nodeIds, eligible: each, reason: "" });
    before.forEach(declare);
    world.drain(["a"]);
    during.forEach(declare);
    // New options do not make it another drain.
    world.drain(["a"], { surge: true });
    world.do("setDrain", { nodeIds, spec: null, markEligible: "as-before", meta: null });
    expect(world.node("a")).toMatchObject({ eligible, drain: null, lastDrain: { status: "canceled" } });
  });

  test("is not complete before a migrating disk is uploaded, even one with no successor yet", () => {
    const world = new World([{ name: "a" }]);
    world.run({ group: { EphemeralDisk: { Migrate: true } } });
    const [old] = world.active();
    world.drain(["a"], { deadlineMs: -1 });
    world.report(old, { status: "complete" });
    expect(world.drainWaitsOn("a")).toEqual(["app.main: its disk is being uploaded"]);
    world.settle();
    expect(world.node("a").drain).toBeNull();

    world.do("purgeNode", { nodeId: old.nodeId });
    world.join({ name: "b" });
    expect(world.assignment(world.active()[0]).disk).toEqual({ allocId: old.id, via: "download" });
  });

  test("with surge stops the old allocation only once its successor is healthy", () => {
    const world = withWorkOnA({});
    world.drain(["a"], { surge: true });
    world.settle({ healthy: null });
    expect(world.where()).toBe("a,b");
    world.settle();
    expect(world.where()).toBe("b");
  });

  test("never surges a group with a sticky disk, and its dry run says so", () => {
    const world = withWorkOnA({ group: { EphemeralDisk: { Sticky: true } } });
    expect(world.ask("previewDrain", world.drainOrder(["a"], { surge: true })).Moves).toMatchObject([
      {
        Surge: false,
        DiskLeftBehind: true,
        Reason: expect.stringContaining("no surge, as the group has a sticky disk"),
      },
    ]);
  });

  test("that waits for services lets a redeployment empty the node", () => {
    const world = withWorkOnA({ count: 2 });
    world.drain(["a"], { waitFor: ["service"] });
    world.settle();
    expect(world.where()).toBe("a,a");
    world.run({ count: 2, env: "2" });
    expect([world.where(), world.node("a").drain]).toEqual(["b,b", null]);
  });

  test("does what its dry run said, and the dry run changes nothing", () => {
    const world = new World([{ name: "a" }]);
    world.run({ count: 3, memory: 400 });
    world.run({ id: "other", count: 2, memory: 400 });
    world.join({ name: "b", memory: 1300 });
    const { Moves, Stranded } = world.ask("previewDrain", world.drainOrder(["a"]));
    expect(world.work()).toEqual([]);
    expect([Moves.length, Stranded[0].Reason]).toEqual([3, expect.stringContaining("memory exhausted")]);

    world.drain(["a"]);
    world.settle();
    const left = [...world.active(), ...world.active("other")].filter((alloc) => alloc.nodeName === "a");
    expect(left.map(({ id }) => id)).toEqual(Stranded.map(({ AllocID }) => AllocID));
  });
});

describe("a rebalance", () => {
  test("moves what a change to its node left misplaced, which nothing else does", () => {
    const world = withWorkOnA({ job: { Constraints: onMeta("tier", "web") } });
    world.do("applyNodeMeta", { nodeId: world.node("a").id, meta: { tier: null } });
    expect(world.ask("audit", everything).Misplaced).toMatchObject([
      { Node: "a", Reason: expect.stringMatching(/meta\.tier/) },
    ]);
    expect(world.do("rebalance", everything)).toMatchObject({ Moves: [], Stranded: [{ JobID: "app" }] });

    world.do("applyNodeMeta", { nodeId: world.node("b").id, meta: { tier: "web" } });
    world.settle();
    expect(world.where()).toBe("a");
    world.do("rebalance", everything);
    world.settle();
    expect([world.where(), world.ask("audit", everything).Misplaced]).toEqual(["b", []]);
  });

  test("has nothing to do for misplaced work that has finished, and the gauge agrees with the audit", () => {
    const world = withWorkOnA({ type: "batch", job: { Constraints: onMeta("tier", "web") } });
    const counts = () => [world.ask("census").misplacedAllocations, world.ask("audit", everything).Misplaced.length];
    world.do("applyNodeMeta", { nodeId: world.node("a").id, meta: { tier: null } });
    expect(counts()).toEqual([1, 1]);
    world.report(world.active()[0], { status: "complete" });
    expect(counts()).toEqual([0, 0]);
  });

  test("leaves a misplaced canary to its deployment, though the audit names it", () => {
    const world = withWorkOnA({});
    world.setEligible("b", false);
    world.run({ env: "2", job: { Constraints: onMeta("tier", "web") }, group: { Update: { Canary: 1 } } });
    const canary = world.active().find((alloc) => alloc.canary);
    world.do("applyNodeMeta", { nodeId: world.node("a").id, meta: { tier: null } });
    expect(world.ask("audit", everything).Misplaced).toMatchObject([{ AllocID: canary.id }]);
    expect(world.do("rebalance", everything)).toEqual({ Moves: [], Stranded: [] });
  });

  test.each([
    [{ memory: 250 }, "memory than the 250 MB"],
    [{ cpu: 250 }, "cpu than the 250 MHz"],
  ])("moves just the excess off a node that returns with %j, which stops nothing by itself", (smaller, words) => {
    const world = withWorkOnA({ count: 2 }, { id: "long", type: "batch" }, { id: "agent", type: "system" });
    const ids = world.ids();
    world.join({ name: "a", ...smaller });
    world.restart();
    world.settle();
    const excess = { JobID: "app", Reason: `node is overcommitted: its allocations hold more ${words} that it has` };
    expect([world.ids(), world.ask("audit", everything).Misplaced]).toMatchObject([ids, [excess, excess]]);

    expect(world.do("rebalance", everything).Moves).toHaveLength(2);
    world.settle();
    expect(["app", "long", "agent"].map((id) => world.where(id))).toEqual(["b,b", "a", "a,b"]);
    expect(world.ask("audit", everything).Misplaced).toEqual([]);
  });

  test("has no excess to move once another job has left, or the node has grown again", () => {
    const world = withWorkOnA({ id: "first", memory: 300 }, { id: "second", memory: 300 }, { id: "third" });
    const misplaced = () => world.ask("audit", everything).Misplaced.map(({ JobID }) => JobID);
    world.join({ name: "a", memory: 500 });
    expect(misplaced()).toEqual(["second"]);
    const ids = world.ids("second");
    world.run({ id: "second", memory: 300, job: { Priority: 60 } });
    expect([world.ids("second"), misplaced()]).toEqual([ids, ["second"]]);
    world.do("stopJob", { ...world.ref("first"), purge: false });
    expect(misplaced()).toEqual([]);

    world.join({ name: "a", memory: 350 });
    expect(misplaced()).toEqual(["third"]);
    world.join({ name: "a", memory: 400 });
    expect(misplaced()).toEqual([]);
  });

  test("restores a spread with the fewest moves, and then moves nothing", () => {
    const world = withWorkOnA({ count: 7, group: { Spreads: [{ Attribute: "${node.unique.name}" }] } });
    world.join({ name: "c" });
    expect(world.do("rebalance", everything).Moves).toHaveLength(4);
    let fewest = serving(world);
    world.settle({ watch: () => (fewest = Math.min(fewest, serving(world))) });
    expect([fewest, world.where()]).toEqual([6, "a,a,a,b,b,c,c"]);
    expect(world.ask("previewRebalance", everything).Moves).toEqual([]);
  });
});
