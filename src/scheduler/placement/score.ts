import type { SchedulerAlgorithm } from "../../model/configuration.ts";
import type { Node } from "../../model/node.ts";
import type { Demand } from "./demand.ts";
import { cpuNeeded, type Host } from "./host.ts";
import type { Layout } from "./layout.ts";

/** The terms of a node's score that change only when something changes on that node. */
export interface NodeTerms {
  readonly sum: number;
  readonly count: number;
}

/** A node's value for each of the group's spreads. */
export type SpreadValues = readonly (string | undefined)[];

const MISSING_ATTRIBUTE = -2;

/** Several times as fast as `10 ** power`. */
function tenToThe(power: number): number {
  return Math.exp(power * Math.LN10);
}

export function nodeTerms(demand: Demand, host: Host, layout: Layout, algorithm: SchedulerAlgorithm): NodeTerms {
  const { node, usable, committed } = host;
  const freeCpu = 1 - (committed.cpuMhz + cpuNeeded(demand, node)) / Math.max(1, usable.cpuMhz);
  const freeMemory = 1 - (committed.memoryMb + demand.memoryMb) / usable.memoryMb;
  // From 0 on a full node to 1 on an empty one. The powers favour nodes whose two resources fill together.
  const emptiness = (tenToThe(freeCpu) + tenToThe(freeMemory) - 2) / 18;
  let sum = algorithm === "spread" ? emptiness : 1 - emptiness;
  let count = 1;

  const siblings = layout.onNode(node.id);
  if (siblings > 0) {
    sum -= (siblings + 1) / Math.max(1, demand.group.Count);
    count++;
  }
  if (demand.affinities.length > 0) {
    for (const affinity of demand.affinities) sum += affinity.passes(node) ? affinity.weight : 0;
    count++;
  }
  return { sum, count };
}

export function spreadValues(demand: Demand, node: Node): SpreadValues {
  return demand.spreads.map((rule) => rule.value(node));
}

/** For each spread, the fewest allocations that any of these candidates' values has. */
export function spreadFloors(demand: Demand, layout: Layout, candidates: readonly SpreadValues[]): number[] {
  return demand.spreads.map((_, position) => {
    let fewest = Infinity;
    for (const values of candidates) {
      const value = values[position];
      if (value !== undefined) fewest = Math.min(fewest, layout.withValue(position, value));
    }
    return fewest;
  });
}

/**
 * The mean of the node's terms and its spread term. A spread gives 1 where an allocation is wanted, and 2 less for each
 * one too many. That step is wider than the range of packing, so a spread stays exact however large the group.
 */
export function finalScore(
  demand: Demand,
  layout: Layout,
  terms: NodeTerms,
  values: SpreadValues,
  floors: readonly number[],
): number {
  if (demand.spreads.length === 0) return terms.sum / terms.count;
  let spread = 0;
  for (const [position, { share, wanted }] of demand.spreads.entries()) {
    const value = values[position];
    if (value === undefined) {
      spread += share * MISSING_ATTRIBUTE;
      continue;
    }
    const goal = wanted ? (wanted.get(value) ?? 0) : (floors[position] ?? 0) + 1;
    spread += share * Math.min(1, 2 * (goal - layout.withValue(position, value)) - 1);
  }
  return (terms.sum + spread) / (terms.count + 1);
}

/** Ties break on this order, so that equal inputs give equal plans. */
export function compareNodes(a: Node, b: Node): number {
  if (a.name !== b.name) return a.name < b.name ? -1 : 1;
  return a.id < b.id ? -1 : Number(a.id > b.id);
}
