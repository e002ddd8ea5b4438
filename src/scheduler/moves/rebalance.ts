import type { Allocation } from "../../model/allocation.ts";
import { causeOf } from "../../model/evaluation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { isCurrentVersion, type JobRecord } from "../../model/job-record.ts";
import type { Reason } from "../../model/reasons.ts";
import { Allocator } from "../allocate/allocator.ts";
import { type Changes, Draft } from "../allocate/draft.ts";
import { failureOf } from "../allocate/metrics.ts";
import type { ClusterView } from "../allocate/view.ts";
import type { Demand } from "../capacity/demand.ts";
import { Budget } from "../slots/budget.ts";
import { JobSlots } from "../slots/job-slots.ts";
import { isServing, type Slot } from "../slots/slot.ts";
import { leavingIds } from "./migration.ts";
import { Mover } from "./mover.ts";
import { restoreSpread } from "./spread.ts";

export interface Rebalance {
  /** The allocations that are to move, marked so, and their reservations. */
  readonly changes: Changes;
  /** What should move and cannot, by id. */
  readonly stranded: ReadonlyMap<string, Reason>;
}

export interface RebalanceHost {
  /** Writes reservations, which the view shows from then on. */
  readonly apply: (changes: Changes) => void;
  /** It may end the rebalance by throwing. */
  readonly beforeVisit: (job: JobRecord) => void;
}

/**
 * Chooses what moves: the misplaced, and then the fewest that restore each spread. One job's move can make room for
 * another's, so it goes round until no job has a move left. Jobs come by priority, and then the older first.
 */
export function planRebalance(view: ClusterView, jobs: readonly JobRecord[], host: RebalanceHost): Rebalance {
  const firstTurn = view.ledger.reservations.nextTurn;
  const stranded = new Map<string, Reason>();
  const running = jobs
    .filter((job) => !job.stop && !JOB_TYPES[job.type].onEveryNode)
    .sort((a, b) => b.priority - a.priority || a.createIndex - b.createIndex);
  const spreading = running.filter((job) => spreadGroupsOf(view, job).length > 0);
  const misplacing = running.filter((job) => [...view.allocationsOfJob(job)].some((alloc) => isMisplaced(view, alloc)));

  const visit = (job: JobRecord, choose: (draft: Draft, slots: JobSlots) => void): Changes => {
    host.beforeVisit(job);
    const draft = new Draft(view, job);
    choose(draft, new JobSlots(draft));
    return draft.changes();
  };
  const spreadOf = (job: JobRecord, ofStalled: boolean): Changes =>
    visit(job, (draft, slots) => {
      for (const demand of spreadGroupsOf(view, job)) {
        const wanted = countedSlots(slots, demand);
        const budget = new Budget(view, demand.group, wanted);
        const holders = movableHolders(draft, wanted);
        // A slot that a rollout has yet to reach would move twice.
        const isRolledOut = holders.every((alloc) => isCurrentVersion(job, alloc.versionId));
        if (budget.isStalled !== ofStalled || !isRolledOut) continue;
        const leaving = leavingIds(view, wanted, () => false);
        const moved = restoreSpread(draft, { demand, holders, leaving, firstTurn });
        for (const { id } of ofStalled ? moved : []) stranded.set(id, budget.reasonToWait("move"));
      }
    });

  for (let hasMoved = true; hasMoved; ) {
    hasMoved = false;
    const apply = (changes: Changes): void => {
      hasMoved ||= changes.reserved.length + changes.released.length > 0;
      host.apply(changes);
    };
    for (const job of misplacing) apply(visit(job, (draft, slots) => moveMisplaced(draft, slots, job, stranded)));
    for (const job of spreading) apply(spreadOf(job, false));
  }
  // The moves of groups whose budgets allow none are only tried out, so as to name them.
  for (const job of spreading) spreadOf(job, true);
  return { changes: movesSince(view, running, firstTurn), stranded };
}

function isMisplaced(view: ClusterView, alloc: Allocation | undefined): boolean {
  return alloc?.misplaced !== undefined && alloc.role === "holder" && !view.drains.has(alloc.nodeId);
}

/** A better spread is not worth a batch job's progress or a disk's data. */
function spreadGroupsOf(view: ClusterView, job: JobRecord): Demand[] {
  if (JOB_TYPES[job.type].runsToCompletion) return [];
  const keepsData = (demand: Demand): boolean => !demand.sticky || demand.group.EphemeralDisk.Migrate;
  return [...view.demandsOf(job.versionId).values()].filter((demand) => demand.spreads.length > 0 && keepsData(demand));
}

function countedSlots(slots: JobSlots, { group }: Demand): Slot[] {
  return Array.from({ length: group.Count }, (_, index) => slots.at(group.Name, index));
}

/** Those that serve, have no successor, and are not to be preempted by another move. */
function movableHolders({ ledger }: Draft, slots: readonly Slot[]): Allocation[] {
  const isVictim = ({ id, nodeId }: Allocation): boolean =>
    ledger.reservations.movesAt(nodeId).some(({ victims }) => victims?.includes(id));
  return slots.flatMap(({ state }) =>
    state.kind === "held" && isServing(state.holder) && !isVictim(state.holder) ? state.holder : [],
  );
}

function moveMisplaced(draft: Draft, slots: JobSlots, job: JobRecord, stranded: Map<string, Reason>): void {
  const { view, ledger } = draft;
  for (const current of view.demandsOf(job.versionId).values()) {
    const wanted = countedSlots(slots, current);
    const movers = movableHolders(draft, wanted).filter(
      (alloc) => isMisplaced(view, alloc) && ledger.reservations.movesOf(alloc.id).length === 0,
    );
    if (movers.length === 0) continue;
    const budget = new Budget(view, current.group, wanted);
    const allocator = new Allocator(
      draft,
      leavingIds(view, wanted, ({ state }) => isMisplaced(view, state.holder)),
    );
    const mover = new Mover(draft, allocator);
    const causes = new Map<Demand, Reason>();

    for (const alloc of movers) {
      const demand = isCurrentVersion(job, alloc.versionId) ? current : view.demandOf(alloc);
      if (budget.isStalled && !budget.allows("move", alloc)) {
        stranded.set(alloc.id, budget.reasonToWait("move"));
      } else if (mover.reserve(alloc, demand)) {
        stranded.delete(alloc.id);
      } else {
        const cause =
          causes.get(demand) ??
          causeOf(failureOf(demand, allocator.search(demand, "after-moves").measure(alloc.index), 1));
        causes.set(demand, cause);
        stranded.set(alloc.id, { code: "no-place", cause });
      }
    }
  }
}

function movesSince(view: ClusterView, jobs: readonly JobRecord[], firstTurn: number): Changes {
  const reserved = jobs
    .flatMap((job) => view.ledger.reservations.ofJob(job))
    .filter((reservation) => reservation.purpose === "move")
    .filter(({ turn }) => turn >= firstTurn);
  const allocations = [...new Set(reserved.map(({ allocId }) => allocId))].flatMap((id): Allocation[] => {
    const alloc = view.allocation(id);
    return alloc?.desired === "run" ? [{ ...alloc, rebalance: alloc.misplaced ? "misplaced" : "spread" }] : [];
  });
  return { allocations, reserved, released: [] };
}
