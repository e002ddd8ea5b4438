import fc from "fast-check";
import { expect, test } from "vitest";
import { takesNewWork } from "../../src/model/node.ts";
import { demandOf } from "../../src/scheduler/placement/demand.ts";
import { fits } from "../../src/scheduler/placement/fit.ts";
import { Layout } from "../../src/scheduler/placement/layout.ts";
import { measure } from "../../src/scheduler/placement/metrics.ts";
import { hasRoom } from "../../src/scheduler/placement/room.ts";
import { nodeTerms } from "../../src/scheduler/placement/score.ts";
import { Survey } from "../../src/scheduler/placement/survey.ts";
import { jobSpec, onMeta, World } from "../region/world.ts";

const name = fc.constantFrom("a", "b", "c", "d");
const disk = fc.constantFrom("ssd", "hdd");

/** Each differs from the first in one thing that a survey depends on. */
const SHAPES = [
  {},
  { memory: 700 },
  { task: { Resources: { CPU: 900, MemoryMB: 100 } } },
  { job: { Datacenters: ["dc2"] } },
  { job: { Constraints: onMeta("disk", "ssd") } },
  { group: { Affinities: [{ ...onMeta("disk", "hdd")[0], Weight: 50 }] } },
  { group: { Networks: [{ ReservedPorts: [{ Label: "http", Value: 80 }] }] } },
  { group: { Networks: [{ ReservedPorts: [{ Label: "http", Value: 80, HostNetwork: "${meta.disk}" }] }] } },
];

const step = fc.oneof(
  fc.record({ name, meta: fc.record({ disk }), datacenter: fc.constantFrom("dc1", "dc2") }).map((node) => (world) => {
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

test("a survey that has followed the cluster's changes says what a fresh look at every node says", () => {
  const demands = SHAPES.map((shape) => demandOf({ spec: jobSpec(shape) }, "main"));
  const agrees = (steps, algorithm) => {
    const world = new World();
    for (const act of steps) {
      act(world);
      const hosts = [...world.core.state.hosts()];
      for (const demand of demands) {
        const layout = new Layout(demand, new Set());
        const isOpen = (host) => takesNewWork(host.node) && fits(demand, host.node, {}) && hasRoom(demand, host);
        const fresh = hosts.map((host) =>
          isOpen(host) ? { host, ...nodeTerms(demand, host, layout, algorithm) } : null,
        );
        const survey = Survey.of(demand, algorithm, hosts);
        expect(survey.candidates).toEqual(fresh);
        expect(survey.metrics()).toEqual(measure(demand, hosts, {}));
      }
    }
  };
  const steps = fc.array(step, { minLength: 10, maxLength: 20 });
  fc.assert(fc.property(steps, fc.constantFrom("binpack", "spread"), agrees), { seed: 7, numRuns: 25 });
});
