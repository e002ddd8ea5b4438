import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type { Benchmark, Figure } from "../figure.ts";
import { inParallel, Rig } from "../rig/rig.ts";
import { type Job, jobs, NODE_MEMORY_MB, TASK_MEMORY_MB } from "../rig/workloads.ts";

interface Race {
  readonly name: string;
  readonly nodes: number;
  readonly jobs: readonly Job[];
  readonly allocations: number;
  readonly atMostSeconds: number;
  readonly atMostNodes?: number;
}

/** Reads the placements back from D1, checks them, and gives the number of nodes that they use. */
async function nodesUsed(rig: Rig, race: Race): Promise<number> {
  const perNode = new Map<string, number>();
  let placed = 0;
  await inParallel(race.jobs, async ({ ID }) => {
    for (const { NodeID } of await rig.api(`/v1/job/${ID}/allocations`)) {
      perNode.set(NodeID, (perNode.get(NodeID) ?? 0) + 1);
      placed++;
    }
  });
  assert.equal(placed, race.allocations, "allocations placed");
  assert.ok(Math.max(...perNode.values()) * TASK_MEMORY_MB <= NODE_MEMORY_MB, "a node is overcommitted");
  return perNode.size;
}

async function* run(race: Race): AsyncGenerator<Figure> {
  await using rig = await Rig.start();
  await rig.addNodes(race.nodes, "idle");
  await sleep(1000);
  const value = await rig.seconds(race.name, () => rig.place(race.jobs));
  yield { name: "until every evaluation is complete", value, unit: "s", atMost: race.atMostSeconds };
  yield { name: "nodes used", value: await nodesUsed(rig, race), unit: "nodes", atMost: race.atMostNodes };
}

export const burst: Benchmark = {
  summary: "50,000 batch allocations on 5,000 nodes",
  run: () =>
    run({
      name: "burst",
      nodes: 5000,
      jobs: jobs(50, { type: "batch", count: 1000 }),
      allocations: 50_000,
      atMostSeconds: 5,
      atMostNodes: 1000,
    }),
};

const SCORED = {
  Spreads: [{ Attribute: "${meta.rack}", Weight: 100 }],
  Affinities: [{ LTarget: "${meta.disk}", Operand: "=", RTarget: "ssd", Weight: 50 }],
};

export const spread: Benchmark = {
  summary: "2,000 allocations with a spread and an affinity on 1,000 nodes",
  run: () =>
    run({
      name: "spread",
      nodes: 1000,
      jobs: jobs(4, { type: "service", count: 500, group: SCORED }),
      allocations: 2000,
      atMostSeconds: 0.5,
    }),
};

export const system: Benchmark = {
  summary: "4 system jobs on 5,000 nodes",
  run: () =>
    run({
      name: "system",
      nodes: 5000,
      jobs: jobs(4, { type: "system", count: 1 }),
      allocations: 20_000,
      atMostSeconds: 2,
    }),
};

export const small: Benchmark = {
  summary: "1,000 jobs of 2 allocations on 1,000 nodes",
  run: () =>
    run({
      name: "small",
      nodes: 1000,
      jobs: jobs(1000, { type: "service", count: 2 }),
      allocations: 2000,
      atMostSeconds: 3.2,
    }),
};
