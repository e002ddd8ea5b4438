import type { Allocation } from "../../model/allocation.ts";
import { hasExited } from "../../model/allocation.ts";
import type { TaskGroup } from "../../model/job/job.ts";
import { runsToCompletion } from "../../model/job-record.ts";
import { isServing, type Slot } from "../slot.ts";

export type Purpose = "update" | "move";

/** A slot that a restart has disrupted stays so marked until it is healthy, whatever takes its holder's place. */
export function disruptionBy(purpose: Purpose, holder: Allocation): Allocation["disrupted"] {
  return holder.disrupted === "restart" ? "restart" : purpose;
}

function isDisrupted({ holder, successor }: Slot): boolean {
  if (holder && runsToCompletion(holder.jobType) && hasExited(holder)) return false;
  return Boolean(holder?.disrupted ?? successor?.disrupted);
}

function isStuck({ holder, successor }: Slot): boolean {
  const newest = successor ?? holder;
  return !isServing(newest) || newest?.health === "unhealthy";
}

function isRestarted({ holder }: Slot): boolean {
  return holder?.disrupted === "restart";
}

/** It is stuck, or is being tried again after a failure. */
function hasBroken(slot: Slot): boolean {
  const newest = slot.successor ?? slot.holder;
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
  readonly #slots: ReadonlySet<Slot>;
  readonly #disrupted: Set<Slot>;

  constructor(group: TaskGroup, slots: readonly Slot[], unlimited: boolean) {
    this.#slots = new Set(slots);
    this.#disrupted = new Set(slots.filter(isDisrupted));
    this.#limits = {
      update: unlimited ? Infinity : group.Update?.MaxParallel || Infinity,
      move: group.Migrate?.MaxParallel ?? 1,
    };
    if (unlimited && this.#limits.move > 0) this.#limits.move = Infinity;
  }

  allows(purpose: Purpose, holder: Allocation): boolean {
    // Its restart may have been let past a broken rollout, which must not thereby get one more slot to break.
    const isRestarting = holder.disrupted === "restart" && isServing(holder) && holder.health !== "unhealthy";
    if (isRestarting) return this.#disrupted.size - 1 < this.#limits[purpose];
    return costsNothing(holder) || this.#disrupted.size < this.#limits[purpose];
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
    if (this.#slots.has(slot) && isDisrupted(slot)) this.#disrupted.add(slot);
    else this.#disrupted.delete(slot);
  }

  describe(purpose: Purpose): string {
    const setting = `${purpose === "update" ? "update" : "migrate"}.max_parallel is ${this.#limits[purpose]}`;
    return this.#limits[purpose] === 0 ? setting : `waiting for other allocations to be healthy, as ${setting}`;
  }
}
