import type { Allocation, Leg } from "../../model/allocation.ts";
import { type JobRecord, runsOnEveryNode } from "../../model/job-record.ts";
import type { Draft } from "../draft.ts";
import { type Demand, demandsOf } from "../placement/demand.ts";
import { LEAST_GAIN, Search } from "../placement/search.ts";
import { Budget } from "../reconcile/budget.ts";
import type { ClusterView } from "../view.ts";
import { append } from "./forecast.ts";
import { Mover, movablesOf } from "./mover.ts";
import { inOrderOfClaim, Timetable } from "./timetable.ts";

export interface Rebalance {
  readonly moves: ReadonlyMap<Allocation, readonly Leg[]>;
  /** What should move and cannot, with the reason. */
  readonly stranded: ReadonlyMap<Allocation, string>;
}

/**
 * Moves the misplaced, and then the fewest that restore each spread. One job's move can make room for another's, so it
 * goes round until no job has a move left. `allocs` are all the region's; `beforeVisit` may end it by throwing.
 */
export function planRebalance(
  view: ClusterView,
  allocs: readonly Allocation[],
  jobs: readonly JobRecord[],
  beforeVisit: (job: JobRecord) => void,
): Rebalance {
  const isMisplaced = (alloc: Allocation): boolean =>
    alloc.misplaced !== undefined && alloc.role === "holder" && !view.drain(alloc.nodeId);
  const running = inOrderOfClaim(jobs.filter((job) => !job.stop && !runsOnEveryNode(job.type)));
  const spreading = running.filter((job) => spreadGroupsOf(view, job).length > 0);
  const timetable = new Timetable(view, allocs);
  const mover = new Mover(timetable);

  let misplacing = running.filter((job) => [...view.allocationsOfJob(job)].some(isMisplaced));
  for (let turn = -1; turn < timetable.turn; ) {
    turn = timetable.turn;
    misplacing = misplacing.filter((job) => {
      beforeVisit(job);
      return mover.book(job, isMisplaced);
    });
    for (const job of spreading) {
      beforeVisit(job);
      timetable.visit(job, (draft) => {
        for (const demand of spreadGroupsOf(view, job)) {
          if (!budgetOf(draft, demand).isStalled) new SpreadMender(timetable, draft, demand).mend();
        }
      });
    }
  }

  const moves = timetable.itineraries();
  const stranded = new Map<Allocation, string>();
  for (const [id, obstacle] of mover.obstacles) {
    const alloc = view.allocation(id);
    if (alloc) stranded.set(alloc, obstacle);
  }
  // The moves of groups whose budgets allow none are only tried out, so as to name them.
  for (const job of spreading) {
    timetable.visit(job, (draft) => {
      for (const demand of spreadGroupsOf(view, job)) {
        const budget = budgetOf(draft, demand);
        if (!budget.isStalled) continue;
        for (const alloc of new SpreadMender(timetable, draft, demand).mend()) {
          if (view.allocation(alloc.id)) stranded.set(alloc, budget.describe("move"));
        }
      }
    });
  }
  return { moves, stranded };
}

function budgetOf(draft: Draft, { group }: Demand): Budget {
  return new Budget(group, draft.slotsOf(group.Name), false);
}

/** A better spread is not worth a batch job's progress or a disk's data. */
function spreadGroupsOf(view: ClusterView, job: JobRecord): Demand[] {
  if (job.type !== "service") return [];
  const keepsData = (demand: Demand): boolean => !demand.sticky || demand.group.EphemeralDisk.Migrate;
  return [...demandsOf(view.version(job.versionId)).values()].filter(
    (demand) => demand.spreads.length > 0 && keepsData(demand),
  );
}

/** Books one group's moves for as long as each brings it nearer to its spread. */
class SpreadMender {
  readonly #timetable: Timetable;
  readonly #draft: Draft;
  readonly #demand: Demand;
  readonly #search: Search;
  readonly #holders: Allocation[];
  /** Allocations that a search cannot tell apart, so that one speaks for them all. */
  readonly #alike = new Map<string, Allocation[]>();

  constructor(timetable: Timetable, draft: Draft, demand: Demand) {
    this.#timetable = timetable;
    this.#draft = draft;
    this.#demand = demand;
    this.#holders = movablesOf(draft, demand).filter((alloc) => alloc.role === "holder");
    const isDraining = (alloc: Allocation): boolean => Boolean(draft.view.drain(alloc.nodeId));
    this.#search = new Search(draft, demand, new Set(this.#holders.filter(isDraining).map(({ id }) => id)));
    for (const alloc of this.#holders.toReversed()) {
      const isSpokenFor = isDraining(alloc) || alloc.misplaced || timetable.wasBooked(alloc);
      if (!isSpokenFor) append(this.#alike, this.#likeness(alloc), alloc);
    }
  }

  /** Gives what it has moved. */
  mend(): Allocation[] {
    // A slot that a rollout has yet to reach would move twice.
    if (this.#holders.some((alloc) => alloc.versionId !== this.#demand.version.id)) return [];
    const moved: Allocation[] = [];
    for (let alloc = this.#nextMove(); alloc; alloc = this.#nextMove()) moved.push(alloc);
    return moved;
  }

  /** Takes from the most crowded values first. */
  #nextMove(): Allocation | null {
    const speakers = [...this.#alike.values()].flatMap((peers) => {
      const alloc = this.#cheapestOf(peers);
      if (!alloc) return [];
      return { peers, alloc, crowding: this.#search.crowding(alloc.nodeId), cost: this.#timetable.costOfMoving(alloc) };
    });
    for (const { peers, alloc } of speakers.sort((a, b) => b.crowding - a.crowding || a.cost - b.cost)) {
      const arrived = this.#tryMove(alloc);
      if (!arrived) continue;
      peers.splice(peers.indexOf(alloc), 1);
      append(this.#alike, this.#likeness(arrived), arrived);
      return alloc;
    }
    return null;
  }

  #cheapestOf(peers: readonly Allocation[]): Allocation | undefined {
    let [cheapest, least] = [peers[0], Infinity];
    for (const alloc of peers) {
      const cost = this.#timetable.costOfMoving(alloc);
      if (cost < least) [cheapest, least] = [alloc, cost];
    }
    return cheapest;
  }

  #tryMove(alloc: Allocation): Allocation | null {
    const search = this.#search;
    this.#draft.amend(alloc, { desired: "stop" });
    const choice = search.vacancy({ index: alloc.index, excluded: alloc.nodeId });
    const gain = choice ? search.crowding(alloc.nodeId) - search.crowding(choice.host.node.id) : 0;
    this.#draft.restore(alloc);
    if (!choice || gain < LEAST_GAIN) return null;
    return this.#timetable.move(this.#draft, alloc, { ...choice, victims: [] });
  }

  #likeness({ nodeId, index }: Allocation): string {
    const { spreads, distinct, volumes } = this.#demand;
    const node = this.#draft.view.node(nodeId);
    const values = [...spreads, ...distinct.filter((rule) => rule.spansNodes)].map((rule) => node && rule.value(node));
    return JSON.stringify([values, volumes.some((volume) => volume.PerAlloc) && index]);
  }
}
