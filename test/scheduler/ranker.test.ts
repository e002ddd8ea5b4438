import fc from "fast-check";
import { expect, test } from "vitest";
import { takesNewWork } from "../../src/model/node.ts";
import { demandOf } from "../../src/scheduler/placement/demand.ts";
import { fits } from "../../src/scheduler/placement/fit.ts";
import { hostOf } from "../../src/scheduler/placement/host.ts";
import { Layout } from "../../src/scheduler/placement/layout.ts";
import { Ranker } from "../../src/scheduler/placement/ranker.ts";
import { hasRoom } from "../../src/scheduler/placement/room.ts";
import {
  compareNodes,
  finalScore,
  nodeTerms,
  spreadFloors,
  spreadValues,
} from "../../src/scheduler/placement/score.ts";
import { jobSpec, onMeta, World } from "../region/world.ts";

/** The slow twin: filters and scores every node afresh for each placement. */
function fullScan(demand, layout, algorithm, hosts, allow) {
  const company = { neighbours: layout.neighbours, index: 0 };
  const open = hosts.filter(
    (host) => takesNewWork(host.node) && fits(demand, host.node, company) && hasRoom(demand, host) && allow(host),
  );
  const floors = spreadFloors(
    demand,
    layout,
    open.map(({ node }) => spreadValues(demand, node)),
  );
  const scored = open.map((host) => {
    const terms = nodeTerms(demand, host, layout, algorithm);
    return { host, score: finalScore(demand, layout, terms, spreadValues(demand, host.node), floors) };
  });
  return scored.sort((a, b) => b.score - a.score || compareNodes(a.host.node, b.host.node))[0] ?? null;
}

const nodes = fc.array(
  fc.record({
    memory: fc.constantFrom(300, 1000, 2500),
    cpu: fc.constantFrom(500, 2000),
    datacenter: fc.constantFrom("dc1", "dc2"),
    meta: fc.record(
      { rack: fc.constantFrom("r1", "r2", "r3"), disk: fc.constantFrom("ssd", "hdd") },
      { requiredKeys: [] },
    ),
  }),
  { minLength: 1, maxLength: 25, size: "max" },
);

const group = fc.record({
  Spreads: fc.subarray([
    { Attribute: "${meta.rack}", Weight: 70 },
    { Attribute: "${node.datacenter}", Weight: 30, SpreadTarget: [{ Value: "dc1", Percent: 65 }] },
    { Attribute: "${node.unique.name}" },
  ]),
  Affinities: fc.subarray([
    { ...onMeta("disk", "ssd")[0], Weight: 60 },
    { ...onMeta("rack", "r2")[0], Weight: -25 },
  ]),
  Constraints: fc.subarray(
    [
      { Operand: "distinct_hosts" },
      { LTarget: "${meta.rack}", Operand: "distinct_property", RTarget: "3" },
      { LTarget: "${meta.rack}", Operand: "!=", RTarget: "r3" },
    ],
    { maxLength: 2 },
  ),
});

const steps = fc.array(fc.record({ removes: fc.constantFrom(false, false, false, true), pick: fc.nat(40) }), {
  maxLength: 60,
  size: "max",
});

test("the heaps choose the node that a full scan chooses, through placements and removals", () => {
  let placements = 0;
  const agrees = (nodeSpecs, group, algorithm, steps) => {
    const world = new World(nodeSpecs.map((node, i) => ({ ...node, name: `n${i}` })));
    const version = { id: 1, spec: jobSpec({ count: 30, group }) };
    const demand = demandOf(version, "main");
    const layout = new Layout(demand, new Set());
    const allocs = [];
    const hostFor = (node) =>
      hostOf(
        node,
        allocs.filter(({ nodeId }) => nodeId === node.id),
        () => version,
      );
    const hosts = () => [...world.core.state.all("node")].map(hostFor);
    const ranker = new Ranker(demand, layout, algorithm, hosts());
    const note = (alloc, amount) => {
      const node = world.core.state.node(alloc.nodeId);
      layout.count(alloc, node, amount);
      ranker.refresh(hostFor(node));
    };

    for (const { removes, pick } of steps) {
      if (removes && allocs.length > 0) note(allocs.splice(pick % allocs.length, 1)[0], -1);
      const allow = ({ node }) => node.name !== `n${pick}`;
      const [fast, slow] = [ranker.best(0, allow), fullScan(demand, layout, algorithm, hosts(), allow)];
      expect([fast?.host.node.name, fast?.score]).toEqual([slow?.host.node.name, slow?.score]);
      if (!fast) continue;
      allocs.push({ id: `${placements++}`, group: "main", versionId: 1, desired: "run", nodeId: fast.host.node.id });
      note(allocs.at(-1), 1);
    }
  };
  fc.assert(fc.property(nodes, group, fc.constantFrom("binpack", "spread"), steps, agrees), {
    seed: 2026,
    numRuns: 250,
  });
  expect(placements).toBeGreaterThan(2000);
});
