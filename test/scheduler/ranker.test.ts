import fc from "fast-check";
import { expect, test } from "vitest";
import { takesNewWork } from "../../src/model/node.ts";
import { fits } from "../../src/scheduler/allocate/fit.ts";
import { Layout } from "../../src/scheduler/allocate/layout.ts";
import { NodeCaches } from "../../src/scheduler/allocate/node-scores.ts";
import { Ranker } from "../../src/scheduler/allocate/ranker.ts";
import { compareNodes, finalScore, nodeTerms, spreadFloors, spreadValues } from "../../src/scheduler/allocate/score.ts";
import { Demands } from "../../src/scheduler/capacity/demand.ts";
import { loadOf } from "../../src/scheduler/capacity/node-load.ts";
import { hasRoom } from "../../src/scheduler/capacity/room.ts";
import { jobSpec, onMeta, World } from "../region/world.ts";

/** The slow twin: filters and scores every node afresh for each placement. */
function fullScan(demand, layout, algorithm, loads, allow) {
  const options = { neighbours: layout.neighbours, index: 0 };
  const open = loads.filter(
    (load) => takesNewWork(load.node) && fits(demand, load.node, options) && hasRoom(demand, load) && allow(load),
  );
  const floors = spreadFloors(
    demand,
    layout,
    open.map(({ node }) => spreadValues(demand, node)),
  );
  const scored = open.map((load) => {
    const terms = nodeTerms(demand, load, layout, algorithm);
    return { load, score: finalScore(demand, layout, terms, spreadValues(demand, load.node), floors) };
  });
  return scored.sort((a, b) => b.score - a.score || compareNodes(a.load.node, b.load.node))[0] ?? null;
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
    const demand = new Demands().ofGroup(version, "main");
    const layout = new Layout(demand);
    const allocs = [];
    const loadFor = (node) =>
      loadOf(
        node,
        allocs.filter(({ nodeId }) => nodeId === node.id),
        () => demand,
      );
    const loads = () => [...world.core.state.all("node")].map(loadFor);
    const ranker = new Ranker(demand, layout, algorithm, new NodeCaches().filterFor(demand.requirements), loads());
    const note = (alloc, amount) => {
      const node = world.core.state.node(alloc.nodeId);
      layout.count({ group: alloc.group, node, isLeaving: false }, amount);
      ranker.refresh(loadFor(node));
    };

    for (const { removes, pick } of steps) {
      if (removes && allocs.length > 0) note(allocs.splice(pick % allocs.length, 1)[0], -1);
      const allow = ({ node }) => node.name !== `n${pick}`;
      const [fast, slow] = [ranker.best(0, allow), fullScan(demand, layout, algorithm, loads(), allow)];
      expect([fast?.load.node.name, fast?.score]).toEqual([slow?.load.node.name, slow?.score]);
      if (!fast) continue;
      allocs.push({
        id: `${placements++}`,
        jobType: "service",
        group: "main",
        desired: "run",
        nodeId: fast.load.node.id,
      });
      note(allocs.at(-1), 1);
    }
  };
  fc.assert(fc.property(nodes, group, fc.constantFrom("binpack", "spread"), steps, agrees), {
    seed: 2026,
    numRuns: 250,
  });
  expect(placements).toBeGreaterThan(2000);
});
