import { addCount } from "../../model/counts.ts";
import type { PlacementFailure, PlacementMetrics } from "../../model/evaluation.ts";
import { takesNewWork } from "../../model/node.ts";
import { clipped, jsonBytes } from "../../model/record-bytes.ts";
import type { Demand } from "./demand.ts";
import { type Company, firstMisfit } from "./fit.ts";
import type { Host } from "./host.ts";
import { hasRoom, shortages } from "./room.ts";
import { type Screen, screenFor } from "./screen.ts";

/** An evaluation's one record has up to six tallies and a summary for each group. The groups share this for each. */
const BYTES_PER_JOB = 100_000;
const MOST_BYTES_PER_GROUP = 4000;
const OTHERS = "(others)";

/** Sorted, so that equal facts give equal records. */
function tallied(counts: Map<string, number>): Record<string, number> {
  return Object.fromEntries([...counts].sort(([a], [b]) => (a < b ? -1 : 1)));
}

function total(counts: Map<string, number>): number {
  return [...counts.values()].reduce((sum, count) => sum + count, 0);
}

/** Counts each node once, under the first thing that rules it out. */
export class Tally {
  readonly #demand: Demand;
  readonly #index: number | undefined;
  readonly #screen: Screen;
  readonly #available = new Map<string, number>();
  readonly #filtered = new Map<string, number>();
  readonly #exhausted = new Map<string, number>();
  #nodesInPool = 0;

  constructor(demand: Demand, company: Company) {
    this.#demand = demand;
    this.#index = company.index;
    const mindsCompany = demand.volumes.length + demand.distinct.length > 0;
    this.#screen = mindsCompany ? (node) => firstMisfit(demand, node, company) : screenFor(demand);
  }

  /** Counts a host in, or out again. True if nothing rules it out. */
  count(host: Host, amount: 1 | -1): boolean {
    const { node } = host;
    if (!takesNewWork(node)) return false;
    const rule = this.#screen(node);
    if (rule === "pool") return false;
    this.#nodesInPool += amount;
    if (rule === "datacenter") return false;
    addCount(this.#available, node.datacenter, amount);

    if (rule !== null) addCount(this.#filtered, rule, amount);
    else if (hasRoom(this.#demand, host, this.#index)) return true;
    else addCount(this.#exhausted, shortages(this.#demand, host, this.#index)[0]?.dimension ?? "", amount);
    return false;
  }

  metrics(): PlacementMetrics {
    const { NodePool: pool, Datacenters: datacenters } = this.#demand.version.spec;
    const named = datacenters.filter((name) => !name.includes("*")).map((name) => [name, 0] as const);
    return {
      pool,
      nodesInPool: this.#nodesInPool,
      nodesEvaluated: total(this.#available),
      nodesAvailable: tallied(new Map([...named, ...this.#available])),
      nodesFiltered: total(this.#filtered),
      constraintFiltered: tallied(this.#filtered),
      nodesExhausted: total(this.#exhausted),
      dimensionExhausted: tallied(this.#exhausted),
    };
  }
}

export function measure(demand: Demand, hosts: Iterable<Host>, company: Company): PlacementMetrics {
  const tally = new Tally(demand, company);
  for (const host of hosts) tally.count(host, 1);
  return tally.metrics();
}

function shareOf({ version }: Demand): number {
  return Math.min(MOST_BYTES_PER_GROUP, Math.floor(BYTES_PER_JOB / version.spec.TaskGroups.length));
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
  return tallied(kept);
}

/** The same metrics, within the group's share of its evaluation's record. */
export function abridged(demand: Demand, metrics: PlacementMetrics): PlacementMetrics {
  const share = shareOf(demand);
  return {
    ...metrics,
    nodesAvailable: within(share, metrics.nodesAvailable),
    constraintFiltered: within(share, metrics.constraintFiltered),
    dimensionExhausted: within(share, metrics.dimensionExhausted),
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
  const summary = clipped(causes.join("; "), shareOf(demand)) || "no other node can take it";
  return { ...abridged(demand, metrics), unplaced, awaitsRoom, summary };
}
