import { describe, expect, test, vi } from "vitest";
import { isActive, preemptedBy } from "../../src/model/allocation.ts";
import { Random } from "../simulator/world/random.ts";
import { onMeta, World } from "./world.ts";

vi.setConfig({ testTimeout: 600_000 });

const everything = { namespaces: null, jobId: null };
const SEEDS = 100;
const RACKS = ["r1", "r2", "r3", "r4"];
const byRack = { Attribute: "${meta.rack}" };
const slotOf = (alloc) => `${alloc.jobId}.${alloc.group}[${alloc.index}]`;
const running = (world) => [...world.core.state.all("allocation")].filter(isActive);

const onTier = (tier) => ({ Constraints: onMeta("tier", tier) });

/** Lets only one job's agents act. */
function hurry(world, jobId) {
  const next = () => world.dueReports().find(([alloc]) => alloc.jobId === jobId);
  for (let due = next(); due; due = next()) world.report(...due);
}

describe("a drain with too little room", () => {
  /** Six allocations on `a`, and room for four on `b`. */
  function contested(other = {}) {
    const world = new World([{ name: "a" }]);
    world.run({ count: 3, memory: 400 });
    world.run({ id: "other", count: 3, memory: 400, ...other });
    world.join({ name: "b", memory: 1600 });
    return world;
  }

  test.each(["app", "other"])("gives it to the older job, though %s is healthy sooner", (quick) => {
    const world = contested();
    const { Stranded } = world.ask("previewDrain", world.drainOrder(["a"]));
    expect(Stranded).toMatchObject([{ Name: "other.main[1]" }, { Name: "other.main[2]" }]);
    world.drain(["a"]);
    world.restart();
    hurry(world, quick);
    world.settle();
    expect([world.where(), world.where("other")]).toEqual(["b,b,b", "a,a,b"]);
  });

  test("gives it to the job of higher priority, and says why the other waits", () => {
    const world = contested({ job: { Priority: 60 } });
    world.drain(["a"]);
    hurry(world, "app");
    expect(world.drainWaitsOn("a")).toContainEqual(expect.stringMatching(/^app.main: .*reserved for other/));
    world.settle();
    expect([world.where(), world.where("other")]).toEqual(["a,a,b", "b,b,b"]);
  });

  test("moves every group at once, and lets a node that joins take what had no place", () => {
    const world = contested();
    world.drain(["a"]);
    expect(running(world).filter(({ nodeName }) => nodeName === "b")).toHaveLength(2);
    world.join({ name: "c" });
    hurry(world, "other");
    expect(world.where("other")).toBe("b,c,c");
  });

  test("frees the room that was reserved for a group whose move turns out unhealthy", () => {
    const world = contested();
    world.drain(["a"]);
    hurry(world, "other");
    world.settle({ healthy: false });
    expect([world.where(), world.where("other")]).toEqual(["a,a,b", "a,b,b"]);
  });

  test.each([
    { first: "app", other: {}, where: ["b,b,b", "b"] },
    { first: "other", other: { job: { Priority: 60 } }, where: ["b", "b,b,b"] },
  ])("still gives it to $first when the deadline overtakes the moves", ({ other, where }) => {
    const world = contested(other);
    world.drain(["a"], { deadlineMs: 1000 });
    world.pass(1000);
    world.settle();
    expect([world.where(), world.where("other")]).toEqual(where);
    expect(world.records("reservation")).toEqual([]);
  });

  test("keeps no room from new work", () => {
    const world = contested();
    world.drain(["a"]);
    world.run({ id: "new", memory: 800 });
    expect(world.where("new")).toBe("b");
  });
});

describe("a drain's reservation", () => {
  test("is made again when the reserved node is drained too, and ends with the drain", () => {
    const world = new World([{ name: "a" }]);
    world.run({ count: 3 });
    for (const name of ["b", "c"]) world.join({ name });
    const reserved = () => world.records("reservation").map(({ nodeId }) => nodeId);
    world.drain(["a"]);
    expect(reserved()).toContain(world.node("b").id);
    world.drain(["b"]);
    expect(reserved()).toEqual([world.node("c").id, world.node("c").id]);
    world.do("setDrain", { nodeIds: [world.node("a").id], spec: null, markEligible: true, meta: null });
    expect(reserved()).toEqual([]);
  });

  test("gives way to a node that joins and suits the spread better", () => {
    const world = new World([{ name: "a" }]);
    world.run({ count: 4, group: { Spreads: [{ Attribute: "${node.unique.name}" }] } });
    world.join({ name: "b" });
    world.drain(["a"]);
    world.join({ name: "c" });
    world.settle();
    expect(world.where()).toBe("b,b,c,c");
  });
});

describe("a rebalance", () => {
  const spread = { memory: 400, group: { Spreads: [byRack] } };

  test.each(["app", "other"])("uses the room that another job's move leaves, though %s is quicker", (quick) => {
    const world = new World([{ name: "a", meta: { rack: "r1" } }]);
    world.run({ count: 2, ...spread });
    world.join({ name: "b", memory: 400, meta: { rack: "r2", tier: "db" } });
    world.join({ name: "spare", memory: 400, meta: { rack: "r1", tier: "db" } });
    world.run({ id: "other", memory: 400, job: onTier("db") });
    world.do("applyNodeMeta", { nodeId: world.node("b").id, meta: { tier: null } });

    expect(world.do("rebalance", everything).Moves).toMatchObject([
      { JobID: "app", From: "a", To: "b" },
      { JobID: "other", From: "b", To: "spare" },
    ]);
    hurry(world, quick);
    world.settle();
    expect([world.where(), world.where("other")]).toEqual(["a,b", "spare"]);
    expect(world.ask("previewRebalance", everything).Moves).toEqual([]);
  });

  test("moves nothing more if it is run again before it has ended", () => {
    const world = new World([{ name: "a", meta: { rack: "r1" } }]);
    world.run({ count: 6, ...spread });
    world.join({ name: "b", meta: { rack: "r2" } });
    expect(world.do("rebalance", everything).Moves).toHaveLength(3);
    expect(world.do("rebalance", everything).Moves).toEqual([]);
    world.settle();
    expect(world.where()).toBe("a,a,a,b,b,b");
  });

  test("drops a move for a spread's sake that has lost its place, where any other would be no better", () => {
    const world = new World([{ name: "a", meta: { rack: "r1" } }]);
    world.run({ count: 4, ...spread });
    world.join({ name: "b", meta: { rack: "r2" } });
    world.join({ name: "c", meta: { rack: "r1" } });
    world.do("rebalance", everything);
    world.setEligible("b", false);
    world.settle();
    expect(world.where()).toBe("a,a,a,b");
    expect(world.active().filter((alloc) => alloc.rebalance)).toEqual([]);
  });

  test("names the moves that a group's budget forbids", () => {
    const world = new World([{ name: "a", meta: { rack: "r1" } }]);
    world.run({ count: 2, group: { Spreads: [byRack], Migrate: { MaxParallel: 0 } } });
    world.join({ name: "b", meta: { rack: "r2" } });
    expect(world.do("rebalance", everything)).toMatchObject({
      Moves: [],
      Stranded: [{ Reason: "migrate.max_parallel is 0" }],
    });
  });
});

describe("on crowded clusters whose agents report in any order", () => {
  function join(world, random, name) {
    const meta = { rack: random.pick(RACKS) };
    world.join({ name, meta, datacenter: random.pick(["east", "west"]), memory: random.pick([600, 900, 1500]) });
  }

  function groupOf(random, Name) {
    const Resources = { CPU: 100, MemoryMB: random.pick([100, 200, 300, 500]) };
    return {
      Name,
      Count: random.between(1, 5),
      Migrate: { MaxParallel: random.pick([0, 1, 1, 1, 1, 1, 2, 3]) },
      Spreads: random.some([byRack, { Attribute: "${node.datacenter}" }], 0.5),
      Affinities: random.some([{ LTarget: "${meta.rack}", Operand: "=", RTarget: "r1", Weight: 80 }], 0.1),
      Constraints: random.some([{ LTarget: "${meta.rack}", Operand: "!=", RTarget: random.pick(RACKS) }], 0.3),
      Networks: random.some([{ ReservedPorts: [{ Label: "web", Value: 80 }] }], 0.1),
      Tasks: [{ Name: "main", Driver: "raw_exec", Config: { command: "/bin/true" }, Resources }],
    };
  }

  function crowded(random) {
    const world = new World();
    const names = Array.from({ length: random.between(3, 6) }, (_, position) => `n${position}`);
    for (const name of names) join(world, random, name);
    const config = world.core.state.config();
    const preemption = { ...config.preemption, service: random.chance(0.2) };
    world.do("setSchedulerConfig", { config: { ...config, preemption } });

    for (const id of ["j1", "j2", "j3", "j4", "j5"]) {
      const onRacks = { LTarget: "${meta.rack}", Operand: "distinct_property", RTarget: random.pick(["1", "2"]) };
      const job = {
        Priority: random.pick([30, 50, 50, 70]),
        Constraints: random.some([onRacks, { Operand: "distinct_hosts" }], 0.12),
        TaskGroups: ["a", "b"].slice(0, random.between(1, 2)).map((name) => groupOf(random, name)),
      };
      if (Object.keys(world.plan({ id, job }).failures).length === 0 || random.chance(0.1)) world.run({ id, job });
    }
    for (const name of ["late", "later"]) join(world, random, name);
    for (const name of random.some(names, 0.25)) {
      world.do("applyNodeMeta", { nodeId: world.node(name).id, meta: { rack: random.pick(RACKS) } });
    }
    world.settle();
    return { world, names };
  }

  /** One job's agents are quick and the others' slow, and the region restarts now and then. */
  function settleUnevenly(world, random) {
    const quickJob = `j${random.between(1, 5)}`;
    for (let due = world.dueReports(); due.length > 0; due = world.dueReports()) {
      world.report(...(due.find(([alloc]) => alloc.jobId === quickJob) ?? random.pick(due)));
      if (random.chance(0.03)) world.restart();
    }
  }

  function movedSince(world, before) {
    const migrated = world.records("allocation").filter((alloc) => alloc.migrated);
    return before.filter(({ id }) => migrated.some((alloc) => alloc.id === id)).map(({ id }) => id);
  }

  const idsOf = (notes) => notes.map(({ AllocID }) => AllocID).sort();

  test("a drain moves and strands what its dry run said", () => {
    let contested = 0;
    for (let seed = 1; seed <= SEEDS; seed++) {
      const random = new Random(seed);
      const { world, names } = crowded(random);
      const drained = [...new Set([names[0], ...random.some(names, 0.3)])];
      const spec = { surge: random.chance(0.3) };
      const before = running(world);
      const { Moves, Stranded } = world.ask("previewDrain", world.drainOrder(drained, spec));
      world.drain(drained, spec);
      settleUnevenly(world, random);

      const left = running(world).filter(({ nodeName }) => drained.includes(nodeName));
      expect(left.map(({ id }) => id).sort(), `seed ${seed}`).toEqual(idsOf(Stranded));
      expect(movedSince(world, before).sort(), `seed ${seed}`).toEqual(idsOf(Moves));
      contested += Number(new Set(Moves.map(({ JobID }) => JobID)).size > 1 && Stranded.length > 0);
    }
    expect(contested).toBeGreaterThan(SEEDS / 10);
  });

  test("a deadline that overtakes a drain costs no move its place", () => {
    for (let seed = 1; seed <= SEEDS; seed++) {
      const random = new Random(seed);
      const { world, names } = crowded(random);
      const drained = names.slice(0, 2);
      const { Moves } = world.ask("previewDrain", world.drainOrder(drained, { deadlineMs: 1000 }));
      world.drain(drained, { deadlineMs: 1000 });
      world.pass(1000);
      settleUnevenly(world, random);
      const preempted = world.records("allocation").filter(preemptedBy);
      const housed = [...running(world), ...preempted].map(slotOf);
      const homeless = Moves.filter(({ Name }) => !housed.includes(Name));
      expect(homeless, `seed ${seed}`).toEqual([]);
    }
  });

  test("a rebalance moves what its preview said to where it said, and a second moves nothing", () => {
    let shared = 0;
    for (let seed = 1; seed <= SEEDS; seed++) {
      const random = new Random(seed);
      const { world } = crowded(random);
      const before = running(world);
      const preview = world.ask("previewRebalance", everything);
      expect(world.do("rebalance", everything), `seed ${seed}`).toEqual(preview);
      settleUnevenly(world, random);

      const nodeOf = new Map(running(world).map((alloc) => [slotOf(alloc), alloc.nodeName]));
      const arrivals = preview.Moves.map(({ Name }) => nodeOf.get(Name));
      expect(movedSince(world, before).sort(), `seed ${seed}`).toEqual(idsOf(preview.Moves));
      expect(arrivals, `seed ${seed}`).toEqual(preview.Moves.map(({ To }) => To));
      expect(world.ask("previewRebalance", everything).Moves, `seed ${seed}`).toEqual([]);
      shared += Number(new Set(preview.Moves.map(({ JobID }) => JobID)).size > 1);
    }
    expect(shared).toBeGreaterThan(SEEDS / 10);
  });
});
