import type { Allocation } from "../model/allocation.ts";
import { type JobRecord, runsOnEveryNode } from "../model/job-record.ts";
import { Draft } from "./draft.ts";
import { type Demand, demandsOf } from "./placement/demand.ts";
import type { Layout } from "./placement/layout.ts";
import { type SpreadValues, spreadValues } from "./placement/score.ts";
import { Search } from "./placement/search.ts";
import { isServing } from "./slot.ts";
import type { ClusterView } from "./view.ts";

export interface Nomination {
  readonly alloc: Allocation;
  readonly why: NonNullable<Allocation["rebalance"]>;
}

/** Smaller gains are rounding. */
const LEAST_GAIN = 1e-9;

/** The allocations of a job that a rebalance should move: the misplaced, and the fewest that restore its spreads. */
export function nominateMoves(view: ClusterView, job: JobRecord): Nomination[] {
  if (job.stop || runsOnEveryNode(job.type)) return [];
  const draft = new Draft(view, job);
  const nominations: Nomination[] = [];

  for (const [name, demand] of demandsOf(view.version(job.versionId))) {
    const holders = draft
      .slotsOf(name)
      .sort((a, b) => b.index - a.index)
      .flatMap(({ holder, successor }) => (holder && isServing(holder) && !successor ? [holder] : []));
    const leaving = holders.filter((alloc) => alloc.misplaced || alloc.rebalance || view.node(alloc.nodeId)?.drain);
    for (const alloc of leaving) {
      if (alloc.misplaced && !alloc.rebalance) nominations.push({ alloc, why: "misplaced" });
    }

    // A better spread is not worth a batch job's progress or a disk's data, nor a second move for a slot in a rollout.
    const losesData = demand.sticky && !demand.group.EphemeralDisk.Migrate;
    const isRolledOut = holders.every((alloc) => alloc.versionId === job.versionId);
    if (demand.spreads.length === 0 || job.type !== "service" || losesData || !isRolledOut) continue;
    const staying = holders.filter((alloc) => !leaving.includes(alloc));
    for (const alloc of new SpreadMender(draft, demand).mend(leaving, staying))
      nominations.push({ alloc, why: "spread" });
  }
  return nominations;
}

/** Tries moves out on a draft, with the search that will place them. */
class SpreadMender {
  readonly #draft: Draft;
  readonly #demand: Demand;
  readonly #search: Search;

  constructor(draft: Draft, demand: Demand) {
    this.#draft = draft;
    this.#demand = demand;
    this.#search = new Search(draft, demand, new Set());
  }

  mend(leaving: readonly Allocation[], staying: readonly Allocation[]): Allocation[] {
    for (const alloc of leaving) this.#tryMove(alloc, -Infinity);

    const byValues = new Map<string, Allocation[]>();
    for (const alloc of staying) {
      const key = JSON.stringify(this.#valuesOf(alloc.nodeId));
      byValues.set(key, [...(byValues.get(key) ?? []), alloc]);
    }
    const moved: Allocation[] = [];
    for (let alloc = this.#nextMove(byValues); alloc; alloc = this.#nextMove(byValues)) moved.push(alloc);
    return moved;
  }

  /** Takes from the most crowded values first. Allocations with equal values are alike, so one speaks for them. */
  #nextMove(byValues: ReadonlyMap<string, Allocation[]>): Allocation | null {
    const crowding = ([alloc]: Allocation[]): number => (alloc ? this.#cost(this.#valuesOf(alloc.nodeId)) : 0);
    const queues = [...byValues.values()].filter((queue) => queue.length > 0).sort((a, b) => crowding(b) - crowding(a));
    for (const queue of queues) {
      const [alloc] = queue;
      if (alloc && this.#tryMove(alloc, LEAST_GAIN)) return queue.shift() ?? null;
    }
    return null;
  }

  #tryMove(alloc: Allocation, leastGain: number): boolean {
    const draft = this.#draft;
    draft.amend(alloc, { desired: "stop", role: undefined });
    const node = this.#search.vacancy({ index: alloc.index, excluded: alloc.nodeId })?.host.node;
    const gain = node && this.#cost(this.#valuesOf(alloc.nodeId)) - this.#cost(this.#valuesOf(node.id));
    if (!node || gain === undefined || gain < leastGain) {
      draft.restore(alloc);
      return false;
    }
    const ports = alloc.ports?.map((port) => ({ ...port, hostIp: node.address }));
    draft.add({ ...alloc, id: `${alloc.id} moved`, nodeId: node.id, ports });
    return true;
  }

  #valuesOf(nodeId: string): SpreadValues {
    const node = this.#draft.view.node(nodeId);
    return node ? spreadValues(this.#demand, node) : [];
  }

  /** How much one more allocation with these values adds to the squared distance from the wanted layout. */
  #cost(values: SpreadValues): number {
    const layout: Layout = this.#search.layout;
    let cost = 0;
    for (const [position, { share, wanted }] of this.#demand.spreads.entries()) {
      const value = values[position];
      const surplus =
        value === undefined ? this.#demand.group.Count : layout.withValue(position, value) - (wanted?.get(value) ?? 0);
      cost += share * surplus;
    }
    return cost;
  }
}
