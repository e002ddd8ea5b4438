import { addCount, sum } from "../../model/counts.ts";
import type { PlacementFailure, PlacementMetrics } from "../../model/evaluation.ts";
import { type NodeFacts, takesNewWork } from "../../model/node.ts";
import type { Misfit, Shortage } from "../../model/reasons.ts";
import { clipped, jsonBytes } from "../../model/record-bytes.ts";
import type { Demand, Shape } from "../capacity/demand.ts";
import type { NodeLoad } from "../capacity/node-load.ts";
import { hasRoom, shortages } from "../capacity/room.ts";
import { type FitOptions, firstMisfit, listDatacenters } from "./fit.ts";

/** An evaluation's one record has up to six lists of counts for each group. The groups share this for each. */
const BYTES_PER_JOB = 100_000;
const MOST_BYTES_PER_GROUP = 4000;
const OTHERS = "(others)";

/** Gives the name of what rules a node out, or null if it fits. */
export type NodeFilter = (node: NodeFacts) => string | null;

/** As placement metrics count it. */
export function filterName(misfit: Misfit | undefined): string | null {
  switch (misfit?.code) {
    case undefined:
      return null;
    case "pool":
    case "datacenter":
      return misfit.code;
    case "constraint":
    case "distinct":
      return misfit.rule;
    case "missing":
      return `missing ${misfit.what}`;
    case "devices":
    case "device-constraint":
      return "missing devices";
    case "sticky-volume":
      return `sticky volume ${misfit.name} on node ${misfit.node}`;
    case "volume-claimed":
      return `another allocation's claim on volume ${misfit.name}`;
    case "host-network":
    case "port-address":
      return `missing host network ${misfit.written}`;
  }
}

function dimensionName(shortage: Shortage): string {
  switch (shortage.code) {
    case "amount":
      return shortage.dimension;
    case "port":
      return `network: reserved port collision ${shortage.label}=${shortage.port}`;
    case "volume":
      return `volume ${shortage.name}`;
    case "free-devices":
      return `devices: ${shortage.name}`;
    case "volume-not-ready":
      return `ready volume ${shortage.name}`;
    case "driver":
      return `healthy driver ${shortage.name}`;
  }
}

/** Sorted, so that equal facts give equal records. */
function sorted(counts: Map<string, number>): Record<string, number> {
  return Object.fromEntries([...counts].sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Counts each node once, under the first thing that rules it out. */
export class MetricsCounter {
  readonly #shape: Shape;
  readonly #filter: NodeFilter;
  readonly #index: number | undefined;
  readonly #available = new Map<string, number>();
  readonly #filtered = new Map<string, number>();
  readonly #exhausted = new Map<string, number>();
  #nodesInPool = 0;

  constructor(shape: Shape, filter: NodeFilter, index?: number) {
    this.#shape = shape;
    this.#filter = filter;
    this.#index = index;
  }

  /** Counts a node in, or out again. True if nothing rules it out. */
  count(load: NodeLoad, amount: 1 | -1): boolean {
    const { node } = load;
    if (!takesNewWork(node)) return false;
    const filtered = this.#filter(node);
    if (filtered === "pool") return false;
    this.#nodesInPool += amount;
    if (filtered === "datacenter") return false;
    addCount(this.#available, node.datacenter, amount);

    if (filtered !== null) addCount(this.#filtered, filtered, amount);
    else if (hasRoom(this.#shape, load, this.#index)) return true;
    else addCount(this.#exhausted, shortages(this.#shape, load, this.#index).map(dimensionName)[0] ?? "", amount);
    return false;
  }

  metrics(): PlacementMetrics {
    const { pool, datacenters } = this.#shape.requirements;
    const named = datacenters.filter((name) => !name.includes("*")).map((name) => [name, 0] as const);
    return {
      pool,
      nodesInPool: this.#nodesInPool,
      nodesEvaluated: sum([...this.#available.values()]),
      nodesAvailable: sorted(new Map([...named, ...this.#available])),
      nodesFiltered: sum([...this.#filtered.values()]),
      constraintFiltered: sorted(this.#filtered),
      nodesExhausted: sum([...this.#exhausted.values()]),
      dimensionExhausted: sorted(this.#exhausted),
    };
  }
}

/** `alone` answers for a group that the options make no difference to. */
export function measure(
  demand: Demand,
  loads: Iterable<NodeLoad>,
  options: FitOptions,
  alone?: NodeFilter,
): PlacementMetrics {
  const mindsOptions = demand.requirements.volumes.length + demand.distinct.length > 0;
  const filter: NodeFilter = alone && !mindsOptions ? alone : (node) => filterName(firstMisfit(demand, node, options));
  const counter = new MetricsCounter(demand, filter, options.index);
  for (const load of loads) counter.count(load, 1);
  return counter.metrics();
}

/** Long names are clipped, and the smallest counts that do not fit are added up under one name. */
function within(mostBytes: number, counts: Readonly<Record<string, number>>): Readonly<Record<string, number>> {
  if (jsonBytes(counts) <= mostBytes) return counts;
  const kept = new Map<string, number>();
  let bytes = 0;
  for (const [written, count] of Object.entries(counts).sort(([, a], [, b]) => b - a)) {
    const name = bytes > mostBytes ? OTHERS : clipped(written, mostBytes / 2);
    bytes += jsonBytes([name, count]);
    addCount(kept, bytes > mostBytes ? OTHERS : name, count);
  }
  return sorted(kept);
}

/** The same metrics, within the group's share of its evaluation's record. */
export function abridged({ version }: Demand, metrics: PlacementMetrics): PlacementMetrics {
  const share = Math.min(MOST_BYTES_PER_GROUP, Math.floor(BYTES_PER_JOB / version.spec.TaskGroups.length));
  return {
    ...metrics,
    nodesAvailable: within(share, metrics.nodesAvailable),
    constraintFiltered: within(share, metrics.constraintFiltered),
    dimensionExhausted: within(share, metrics.dimensionExhausted),
  };
}

export function failureOf(demand: Demand, metrics: PlacementMetrics, unplaced: number): PlacementFailure {
  const failure = { ...abridged(demand, metrics), unplaced };
  if (metrics.nodesInPool === 0 || metrics.nodesEvaluated > 0) return failure;
  return { ...failure, cause: { code: "empty-datacenter", name: listDatacenters(demand.requirements.datacenters) } };
}
