import fc from "fast-check";
import { expect, test } from "vitest";
import { takesNewWork } from "../../src/model/node.ts";
import { fits } from "../../src/scheduler/allocate/fit.ts";
import { Layout } from "../../src/scheduler/allocate/layout.ts";
import { measure } from "../../src/scheduler/allocate/metrics.ts";
import { bestFirst, standingOf } from "../../src/scheduler/allocate/node-scores.ts";
import { nodeTerms } from "../../src/scheduler/allocate/score.ts";
import { Demands } from "../../src/scheduler/capacity/demand.ts";
import { hasRoom } from "../../src/scheduler/capacity/room.ts";
import { jobSpec, onMeta, World } from "../region/world.ts";

const name = fc.constantFrom("a", "b", "c", "d");
const disk = fc.constantFrom("ssd", "hdd");
const healthy = { healthy: true, description: "" };
const drivers = fc.constantFrom({ raw_exec: healthy }, { raw_exec: healthy, docker: healthy });

/** Each differs from the first in one thing that the scores depend on. */
const SHAPES = [
  {},
  { memory: 700 },
  { task: { Resources: { CPU: 900, MemoryMB: 100 } } },
  { task: { Resources: { Cores: 3, MemoryMB: 100 } } },
  { group: { EphemeralDisk: { SizeMB: 600_000 } } },
  { task: { Driver: "docker", Config: { image: "app" } } },
  { job: { Datacenters: ["dc2"] } },
  { job: { Constraints: onMeta("disk", "ssd") } },
  { group: { Affinities: [{ ...onMeta("disk", "hdd")[0], Weight: 50 }] } },
  { group: { Spreads: [{ Attribute: "${meta.disk}" }] } },
  { group: { Spreads: [{ Attribute: "${meta.disk}", SpreadTarget: [{ Value: "ssd", Percent: 50 }] }] } },
  { group: { Constraints: [{ Operand: "distinct_property", LTarget: "${meta.disk}" }] } },
  { group: { Networks: [{ ReservedPorts: [{ Label: "http", Value: 80 }] }] } },
  { group: { Networks: [{ ReservedPorts: [{ Label: "http", Value: 80, HostNetwork: "${meta.disk}" }] }] } },
];

const step = fc.oneof(
  fc
    .record({ name, meta: fc.record({ disk }), datacenter: fc.constantFrom("dc1", "dc2"), drivers })
    .map((node) => (world) => {
      world.join({ ...node, cpu: 1000, memory: 1000, hostNetworks: { ssd: "10.0.0.1" } });
    }),
  fc.tuple(name, fc.constantFrom(...SHAPES)).map(
    ([id, shape]) =>
      (world) =>
        world.run({ id, count: 2, ...shape }),
  ),
  fc.tuple(name, fc.boolean()).map(
    ([node, eligible]) =>
      (world) =>
        world.node(node) && world.setEligible(node, eligible),
  ),
  name.map((node) => (world) => world.node(node) && world.do("purgeNode", { nodeId: world.node(node).id })),
);

test("scores that have followed the cluster's changes say what a fresh look at every node says", () => {
  const all = SHAPES.map((shape) => new Demands().ofGroup({ spec: jobSpec(shape) }, "main"));
  const agrees = (steps, algorithm, others) => {
    // Few enough for the region to remember them all.
    const demands = [all[0], ...others];
    const world = new World();
    for (const act of steps) {
      act(world);
      const loads = [...world.core.state.ledger.loads()];
      for (const demand of demands) {
        const layout = new Layout(demand);
        const isOpen = (load) => takesNewWork(load.node) && fits(demand, load.node, {}) && hasRoom(demand, load);
        const fresh = loads.map((load) =>
          isOpen(load)
            ? {
                load,
                name: load.node.name,
                standing: standingOf(demand, load.node),
                ...nodeTerms(demand, load, layout, algorithm),
              }
            : null,
        );
        const scores = world.core.state.caches.scoresFor(demand, algorithm, () => loads);
        expect(scores.nodes).toEqual(fresh);
        const sorted = fresh.filter(Boolean).sort(bestFirst);
        const standings = new Set(sorted.map(({ standing }) => standing));
        const lists = [...standings].map((name) => [name, sorted.filter(({ standing }) => standing === name)]);
        expect(scores.byStanding).toEqual(new Map(lists));
        expect(scores.metrics()).toEqual(measure(demand, loads, {}));
      }
    }
  };
  const others = fc.subarray(all.slice(1), { minLength: 4, maxLength: 4 });
  const steps = fc.array(step, { minLength: 10, maxLength: 20 });
  fc.assert(fc.property(steps, fc.constantFrom("binpack", "spread"), others, agrees), { seed: 7, numRuns: 40 });
});
