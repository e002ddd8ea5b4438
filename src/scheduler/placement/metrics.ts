import type { PlacementFailure, PlacementMetrics } from "../../model/evaluation.ts";
import { takesNewWork } from "../../model/node.ts";
import type { Demand } from "./demand.ts";
import { type Company, firstMisfit } from "./fit.ts";
import type { Host } from "./host.ts";
import { hasRoom, shortages } from "./room.ts";
import { screenFor } from "./screen.ts";

/** Sorted, so that equal facts give equal records. */
function tallied(counts: Map<string, number>): Record<string, number> {
  return Object.fromEntries([...counts].sort(([a], [b]) => (a < b ? -1 : 1)));
}

function countIn(counts: Map<string, number>, key: string): void {
  counts.set(key, (counts.get(key) ?? 0) + 1);
}

function total(counts: Map<string, number>): number {
  return [...counts.values()].reduce((sum, count) => sum + count, 0);
}

/** Counts each node once, under the first thing that rules it out. */
export function measure(demand: Demand, hosts: Iterable<Host>, company: Company): PlacementMetrics {
  const { NodePool: pool, Datacenters: datacenters } = demand.version.spec;
  const available = new Map(datacenters.filter((name) => !name.includes("*")).map((name) => [name, 0]));
  const filtered = new Map<string, number>();
  const exhausted = new Map<string, number>();
  let nodesInPool = 0;
  const screen = demand.volumes.length + demand.distinct.length === 0 ? screenFor(demand) : null;

  for (const host of hosts) {
    const { node } = host;
    if (!takesNewWork(node)) continue;
    const rule = screen ? screen(node) : firstMisfit(demand, node, company);
    if (rule === "pool") continue;
    nodesInPool++;
    if (rule === "datacenter") continue;
    countIn(available, node.datacenter);

    if (rule !== null) countIn(filtered, rule);
    else if (!hasRoom(demand, host, company.index)) {
      countIn(exhausted, shortages(demand, host, company.index)[0]?.dimension ?? "");
    }
  }
  return {
    pool,
    nodesInPool,
    nodesEvaluated: total(available),
    nodesAvailable: tallied(available),
    nodesFiltered: total(filtered),
    constraintFiltered: tallied(filtered),
    nodesExhausted: total(exhausted),
    dimensionExhausted: tallied(exhausted),
  };
}

function nodes(count: number): string {
  return count === 1 ? "1 node" : `${count} nodes`;
}

export function failureOf(demand: Demand, metrics: PlacementMetrics, unplaced: number): PlacementFailure {
  const causes = [
    ...Object.entries(metrics.constraintFiltered).map(([rule, count]) => `${rule} excludes ${nodes(count)}`),
    ...Object.entries(metrics.dimensionExhausted).map(([what, count]) => `${what} exhausted on ${nodes(count)}`),
  ];
  if (metrics.nodesInPool === 0) {
    causes.push(`no ready and eligible node in pool ${metrics.pool}`);
  } else if (metrics.nodesEvaluated === 0) {
    causes.push(`no ready and eligible node in datacenter ${demand.version.spec.Datacenters.join(", ")}`);
  }
  // The metrics are of one slot, and under these rules another slot may be kept off other nodes.
  const differsBySlot = demand.distinct.length > 0 || demand.volumes.some((volume) => volume.PerAlloc);
  const awaitsRoom = metrics.nodesExhausted > 0 || differsBySlot;
  return { ...metrics, unplaced, awaitsRoom, summary: causes.join("; ") || "no other node can take it" };
}
