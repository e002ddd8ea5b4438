import type { Allocation } from "../../model/allocation.ts";
import { restartReason } from "../../model/job/field-classes.ts";
import { runsOnEveryNode } from "../../model/job-record.ts";
import type { Demand } from "../placement/demand.ts";
import { fits, misfits } from "../placement/fit.ts";
import { Neighbours } from "../placement/neighbours.ts";
import { conditionOf, isServing, type Slot } from "../slot.ts";
import type { Pass } from "./pass.ts";

/** What it would take to bring a slot's holder to the job's current version. */
export type Standing =
  { readonly kind: "current" | "in-place" } | { readonly kind: "replace"; readonly reason: string };

export interface GroupSlots {
  /** Of the job's current version. */
  readonly demand: Demand;
  /** The slots that the job wants, in a stable order. */
  readonly slots: readonly Slot[];
}

const CURRENT: Standing = { kind: "current" };
const IN_PLACE: Standing = { kind: "in-place" };

/** Judges holders against their nodes as they are now. The first to be judged have first claim to distinctness. */
class Judge {
  readonly #pass: Pass;
  readonly #accepted = new Map<number, Neighbours>();
  readonly #restartReasons = new Map<Demand, string | null>();

  constructor(pass: Pass) {
    this.#pass = pass;
  }

  standing(holder: Allocation, current: Demand): Standing {
    const pinned = this.#pass.demandOf(holder);
    const condition = conditionOf(holder);
    const isCurrent = holder.versionId === current.version.id;
    const restart = isCurrent ? null : this.#restartReason(pinned, current);

    if (condition !== "serving") {
      // Finished work is done again only if the new version would do something else.
      if (isCurrent || (condition === "finished" && !restart)) return CURRENT;
      return { kind: "replace", reason: restart ?? "the job has a new version" };
    }

    this.#mark(holder, this.#objection(holder, pinned, true));
    if (isCurrent) return CURRENT;
    const reason = this.#objection(holder, current, restart === null) ?? restart;
    return reason === null ? IN_PLACE : { kind: "replace", reason };
  }

  /** Distinctness is left until it is a holder, when it is known which of its neighbours stay. */
  markCanary(canary: Allocation): void {
    this.#mark(canary, this.#objection(canary, this.#pass.demandOf(canary), false));
  }

  /** Why the holder's node does not fit `demand`. If it does and the holder `stays`, it counts as a neighbour. */
  #objection(holder: Allocation, demand: Demand, stays: boolean): string | null {
    const node = this.#pass.view.node(holder.nodeId);
    if (!node) return "its node is gone";
    const neighbours = this.#accepted.get(demand.version.id) ?? new Neighbours();
    this.#accepted.set(demand.version.id, neighbours);

    const company = { neighbours: stays ? neighbours : undefined, index: holder.index, ports: holder.ports };
    if (!fits(demand, node, company)) return misfits(demand, node, company)[0]?.reason ?? null;
    if (stays) neighbours.add(demand.distinct, node);
    return null;
  }

  #restartReason(pinned: Demand, current: Demand): string | null {
    if (!this.#restartReasons.has(pinned)) {
      this.#restartReasons.set(pinned, restartReason(pinned.version.spec, current.version.spec, current.group.Name));
    }
    return this.#restartReasons.get(pinned) ?? null;
  }

  #mark(holder: Allocation, reason: string | null): void {
    const misplaced = runsOnEveryNode(holder.jobType) ? undefined : (reason ?? undefined);
    if (misplaced === holder.misplaced || this.#pass.isFull) return;
    // A node that fits again makes the move that a rebalance asked for needless.
    const rebalance = holder.rebalance === "misplaced" && !misplaced ? undefined : holder.rebalance;
    this.#pass.draft.amend(holder, { misplaced, rebalance });
  }
}

/** Gives each held slot its standing, and marks the allocations whose nodes no longer fit the version that they run. */
export function judgeHolders(pass: Pass, groups: readonly GroupSlots[]): Map<Slot, Standing> {
  const judge = new Judge(pass);
  const standings = new Map<Slot, Standing>();
  for (const upToDate of [true, false]) {
    for (const { demand, slots } of groups) {
      for (const slot of slots) {
        if (!slot.holder || (slot.holder.versionId === demand.version.id) !== upToDate) continue;
        standings.set(slot, judge.standing(slot.holder, demand));
      }
    }
  }
  for (const { slots } of groups) {
    for (const { canary } of slots) if (canary && isServing(canary)) judge.markCanary(canary);
  }
  return standings;
}
