import { describe, expect, test } from "vitest";
import { onMeta, World, whyUnplaced } from "../region/world.ts";

const racks = ["r1", "r1", "r1", "r2", "r3"].map((rack, i) => ({
  name: `n${i}`,
  meta: { rack },
  memory: 1e5,
  cpu: 1e5,
}));

function perRack(world) {
  const counts = {};
  for (const alloc of world.active()) {
    const { rack } = world.node(alloc.nodeName).meta;
    counts[rack] = (counts[rack] ?? 0) + 1;
  }
  return counts;
}

describe("scores", () => {
  test.each([
    ["binpack", "a"],
    ["spread", "b"],
  ])("%s puts a second job on %s", (algorithm, node) => {
    const world = new World([{ name: "a" }, { name: "b" }]);
    world.do("setSchedulerConfig", { config: { ...world.core.state.config(), algorithm } });
    world.run({ id: "first" });
    world.run();
    expect([world.where("first"), world.where()]).toEqual(["a", node]);
  });

  test.each([
    [50, "n3"],
    [-50, "n0"],
  ])("an affinity of weight %i for r2 chooses %s", (Weight, node) => {
    const world = new World(racks);
    world.run({ job: { Affinities: [{ ...onMeta("rack", "r2")[0], Weight }] } });
    expect(world.where()).toBe(node);
  });

  test("an even spread is exact for a large group, and stays so through a rolling update", () => {
    const world = new World(racks);
    const spec = { count: 90, group: { Spreads: [{ Attribute: "${meta.rack}" }], Update: { MaxParallel: 7 } } };
    world.run(spec);
    expect(perRack(world)).toEqual({ r1: 30, r2: 30, r3: 30 });
    world.run({ ...spec, env: "2" });
    expect(perRack(world)).toEqual({ r1: 30, r2: 30, r3: 30 });
  });

  test("targets get their percentages, and other values share the rest", () => {
    const world = new World(racks);
    const SpreadTarget = [
      { Value: "r2", Percent: 70 },
      { Value: "r3", Percent: 20 },
    ];
    world.run({ count: 20, group: { Spreads: [{ Attribute: "${meta.rack}", SpreadTarget }] } });
    expect(perRack(world)).toEqual({ r1: 2, r2: 14, r3: 4 });
  });
});

describe("rules", () => {
  const distinctHosts = { Constraints: [{ Operand: "distinct_hosts" }] };

  test("distinct_hosts leaves the rest unplaced, and still lets a full cluster be updated", () => {
    const world = new World([{ name: "a" }, { name: "b" }]);
    expect(world.run({ count: 3, group: distinctHosts }).failures.main).toMatchObject({
      unplaced: 1,
      constraintFiltered: { distinct_hosts: 2 },
    });
    world.run({ count: 2, group: distinctHosts, env: "2" });
    expect(world.active()).toMatchObject([
      { nodeName: "a", jobVersion: 1 },
      { nodeName: "b", jobVersion: 1 },
    ]);
  });

  test("adding distinct_hosts moves only the allocations that share a node", () => {
    const world = new World([{ name: "a" }]);
    world.run({ count: 2 });
    const [first] = world.ids();
    world.join({ name: "b" });
    world.run({ count: 2, group: distinctHosts });
    expect([world.where(), world.ids()[0]]).toEqual(["a,b", first]);
  });

  test.each(["service", "system"])("distinct_property limits each value for a %s job", (type) => {
    const world = new World([...racks, { name: "no-rack" }]);
    const Constraints = [{ LTarget: "${meta.rack}", Operand: "distinct_property", RTarget: "2" }];
    world.run({ type, count: type === "system" ? 1 : 9, job: { Constraints } });
    expect(perRack(world)).toEqual(type === "system" ? { r1: 2, r2: 1, r3: 1 } : { r1: 2, r2: 2, r3: 2 });
  });

  test("a host volume must be there, writable if need be, and one for each index with per_alloc", () => {
    const volume = (readOnly) => ({ path: "/srv", readOnly });
    const world = new World([
      { name: "a", hostVolumes: { "data[1]": volume(false), "data[0]": volume(true) } },
      { name: "b", hostVolumes: { "data[0]": volume(false) } },
    ]);
    const { failures } = world.run({
      count: 3,
      group: { Volumes: { v: { Type: "host", Source: "data", PerAlloc: true } } },
    });
    expect(world.active()).toMatchObject([
      { nodeName: "a", index: 1 },
      { nodeName: "b", index: 0 },
    ]);
    expect(whyUnplaced(failures.main)).toBe("missing host volume data[2] excludes 2 nodes");
  });

  test("reserved resources and ports are not given out", () => {
    const world = new World([{ name: "a", reserved: { cpuMhz: 0, memoryMb: 3500, diskMb: 0, ports: [22] } }]);
    world.run({ memory: 600, group: { Networks: [{ ReservedPorts: [{ Label: "ssh", Value: 22 }] }] } });
    expect(world.ask("explainJob", world.ref()).Groups.main).toMatchObject({
      Unplaced: 1,
      Nodes: [{ Name: "a", Reasons: ["memory: needs 600 MB, has 500", "port 22 is reserved by the node"] }],
    });
  });

  test("cores and dynamic ports are exclusive", () => {
    const world = new World([{ name: "a" }]);
    const group = { Networks: [{ DynamicPorts: [{ Label: "x" }, { Label: "y" }] }] };
    world.run({ count: 3, group, task: { Resources: { Cores: 2, MemoryMB: 100 } } });
    expect(world.active().flatMap((alloc) => alloc.cores.main)).toEqual([0, 1, 2, 3]);
    expect(new Set(world.active().flatMap((alloc) => alloc.ports.map(({ value }) => value))).size).toBe(4);
  });

  test("the cores that a node reserves are not given out", () => {
    const world = new World([{ name: "a", reserved: { cpuMhz: 0, memoryMb: 0, diskMb: 0, ports: [], cores: [0, 2] } }]);
    world.run({ count: 3, task: { Resources: { Cores: 1, MemoryMB: 100 } } });
    expect(world.active().flatMap((alloc) => alloc.cores.main)).toEqual([1, 3]);
  });

  test("an unhealthy driver keeps new work away, and leaves running work alone", () => {
    const world = new World([{ name: "a" }]);
    world.run({ type: "system" });
    world.join({ name: "a", drivers: { raw_exec: { healthy: false, description: "broken" } } });
    world.run({ id: "other" });
    expect([world.where(), world.where("other")]).toEqual(["a", ""]);
  });

  test("scarce room goes to the more important of two blocked jobs", () => {
    const world = new World();
    world.submit({ id: "low", memory: 700, job: { Priority: 49 } });
    world.submit({ memory: 700 });
    world.join({ name: "a", memory: 1000 });
    expect([world.active("low").length, world.active().length]).toEqual([0, 1]);
  });

  test("a job too large for one commit is placed in several, under one evaluation", () => {
    const world = new World(racks);
    const evaluation = world.submit({ type: "batch", count: 4500 });
    expect(evaluation.status).toBe("complete");
    expect(world.active().filter((alloc) => alloc.evalId === evaluation.id)).toHaveLength(4500);
  });
});
