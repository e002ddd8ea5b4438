import { type Allocation, hasExited } from "../../model/allocation.ts";
import type { TaskGroup } from "../../model/job/job.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { Reason } from "../../model/reasons.ts";
import type { ClusterView } from "../allocate/view.ts";
import { canTakeWork, isServing, type Slot } from "./slot.ts";

export type Purpose = "update" | "move";

/** A slot that a restart has disrupted stays so marked until it is healthy, whatever takes its holder's place. */
export function disruptionBy(purpose: Purpose, holder: Allocation): Allocation["disrupted"] {
  return holder.disrupted === "restart" ? "restart" : purpose;
}

/** What stops a holder at once is exempt from the budget, but counts against it, so that no other move adds to it. */
export function disruptionByForce(alloc: Allocation): Allocation["disrupted"] {
  const counts = alloc.role === "holder" && !JOB_TYPES[alloc.jobType].onEveryNode;
  return alloc.disrupted ?? (counts ? "move" : undefined);
}

function isDisrupted({ state: { holder, successor } }: Slot): boolean {
  if (holder && JOB_TYPES[holder.jobType].runsToCompletion && hasExited(holder)) return false;
  return Boolean(holder?.disrupted ?? successor?.disrupted);
}

function isStuck({ state: { holder, successor } }: Slot): boolean {
  const newest = successor ?? holder;
  return !isServing(newest) || newest?.health === "unhealthy";
}

function isRestarted({ state: { holder } }: Slot): boolean {
  return holder?.disrupted === "restart";
}

/** It is stuck, or is being tried again after a failure. */
function hasBroken(slot: Slot): boolean {
  const newest = slot.state.successor ?? slot.state.holder;
  return isStuck(slot) || (newest?.disrupted === "update" && newest.retries !== undefined);
}

/** Replacing it takes nothing from the group that the group has not lost already. */
export function costsNothing(holder: Allocation): boolean {
  if (!isServing(holder) || holder.disrupted) return true;
  return holder.reported !== "running" || holder.health === "unhealthy";
}

/** A group's one count of disruptions, derived from its slots. Updates and moves each have their own limit on it. */
export class Budget {
  readonly #limits: Record<Purpose, number>;
  readonly #disrupted: Set<Slot>;
  /** A system job's slot that is down on a closed node cannot recover, and would hold the others up for good. */
  readonly #unrecoverable: ReadonlySet<Slot>;

  constructor(view: ClusterView, group: TaskGroup, slots: readonly Slot[], unlimited = false) {
    this.#unrecoverable = new Set(slots.filter((slot) => !isServing(slot.state.holder) && !canTakeWork(view, slot)));
    this.#disrupted = new Set(slots.filter((slot) => this.#counts(slot)));
    this.#limits = {
      update: unlimited ? Infinity : group.Update?.MaxParallel || Infinity,
      move: group.Migrate?.MaxParallel ?? 1,
    };
    if (unlimited && this.#limits.move > 0) this.#limits.move = Infinity;
  }

  /** Only a holder serves its group, so any other allocation is free to replace. */
  allows(purpose: Purpose, alloc: Allocation): boolean {
    if (alloc.role !== "holder") return true;
    // Its restart may have been let past a broken rollout, which must not thereby get one more slot to break.
    const isRestarting = alloc.disrupted === "restart" && isServing(alloc) && alloc.health !== "unhealthy";
    if (isRestarting) return this.#disrupted.size - 1 < this.#limits[purpose];
    return costsNothing(alloc) || this.#disrupted.size < this.#limits[purpose];
  }

  /**
   * The slots that a rollout or a move has left broken may never recover, and must not keep a new secret from the
   * others. Those that a restart broke do count, so that a bad secret stops at the first of them.
   */
  allowsRestart(holder: Allocation, isRolloutHalted: boolean): boolean {
    const counts = (slot: Slot): boolean => isRestarted(slot) || !(isRolloutHalted || hasBroken(slot));
    return costsNothing(holder) || [...this.#disrupted].filter(counts).length < this.#limits.update;
  }

  /** No move is allowed, and none will be just by waiting for new allocations to be judged. */
  get isStalled(): boolean {
    return [...this.#disrupted].filter(isStuck).length >= this.#limits.move;
  }

  /** Call after any change to a slot. */
  recount(slot: Slot): void {
    if (this.#counts(slot)) this.#disrupted.add(slot);
    else this.#disrupted.delete(slot);
  }

  reasonToWait(purpose: Purpose): Reason {
    return { code: "budget", block: purpose === "update" ? "update" : "migrate", maxParallel: this.#limits[purpose] };
  }

  #counts(slot: Slot): boolean {
    return isDisrupted(slot) && !this.#unrecoverable.has(slot);
  }
}
