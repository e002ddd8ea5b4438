import type { SchedulerAlgorithm } from "../../model/configuration.ts";
import type { NodeFacts } from "../../model/node.ts";
import type { Demand, Shape } from "../capacity/demand.ts";
import { deviceAffinity } from "../capacity/device-room.ts";
import type { NodeLoad } from "../capacity/node-load.ts";
import { amountsOn } from "../capacity/resources.ts";
import type { Layout } from "./layout.ts";

/** The terms of a node's score that change only when something changes on that node. */
export interface ScoreTerms {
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

/** For a node that has none of the group's allocations. */
export function emptyNodeTerms(shape: Shape, load: NodeLoad, algorithm: SchedulerAlgorithm): ScoreTerms {
  const { node, usable, committed } = load;
  const needed = amountsOn(node, shape.amounts);
  const freeCpu = 1 - (committed.amounts.cpu + needed.cpu) / Math.max(1, usable.cpu);
  const freeMemory = 1 - (committed.amounts.memory + needed.memory) / usable.memory;
  // From 0 on a full node to 1 on an empty one. The powers favour nodes whose two resources fill together.
  const emptiness = (tenToThe(freeCpu) + tenToThe(freeMemory) - 2) / 18;
  let sum = algorithm === "spread" ? emptiness : 1 - emptiness;
  for (const affinity of shape.affinities) sum += affinity.passes(node) ? affinity.weight : 0;
  const count = shape.affinities.length > 0 ? 2 : 1;
  const ofDevices =
    shape.requirements.devices.length > 0 ? deviceAffinity(shape.requirements.devices, load) : undefined;
  return ofDevices === undefined ? { sum, count } : { sum: sum + ofDevices, count: count + 1 };
}

export function nodeTerms(demand: Demand, load: NodeLoad, layout: Layout, algorithm: SchedulerAlgorithm): ScoreTerms {
  const terms = emptyNodeTerms(demand, load, algorithm);
  const siblings = layout.onNode(load.node.id);
  if (siblings === 0) return terms;
  return { sum: terms.sum - (siblings + 1) / Math.max(1, demand.group.Count), count: terms.count + 1 };
}

export function spreadValues(demand: Demand, node: NodeFacts): SpreadValues {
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
  terms: ScoreTerms,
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
export function compareNodes(a: NodeFacts, b: NodeFacts): number {
  if (a.name !== b.name) return a.name < b.name ? -1 : 1;
  return a.id < b.id ? -1 : Number(a.id > b.id);
}
