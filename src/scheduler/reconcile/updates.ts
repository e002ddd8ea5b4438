import type { Allocation } from "../../model/allocation.ts";
import { restartReason } from "../../model/job/field-classes.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { Reason } from "../../model/reasons.ts";
import { firstMisfit } from "../allocate/fit.ts";
import { Neighbours } from "../allocate/neighbours.ts";
import type { Demand } from "../capacity/demand.ts";
import { excessOn, isOvercommitted } from "../capacity/overcommitment.ts";
import { conditionOf, isServing, type Slot } from "../slots/slot.ts";
import type { Pass } from "./pass.ts";
import type { GroupSlots } from "./wanted-slots.ts";

/** What it would take to bring a slot's holder to the job's current version. */
export type Update = { readonly kind: "none" | "in-place" } | { readonly kind: "replace"; readonly reason: Reason };

export type Updates = ReadonlyMap<Slot, Update>;

const NONE: Update = { kind: "none" };
const IN_PLACE: Update = { kind: "in-place" };

/** Gives each held slot its update, and marks the allocations whose nodes no longer fit the version that they run. */
export function classifyUpdates(pass: Pass, groups: readonly GroupSlots[]): Updates {
  const classifier = new Classifier(pass);
  const updates = new Map<Slot, Update>();
  for (const isCurrent of [true, false]) {
    for (const { demand, slots } of groups) {
      for (const slot of slots) {
        const { holder } = slot.state;
        if (holder && pass.isCurrent(holder) === isCurrent) updates.set(slot, classifier.updateOf(holder, demand));
      }
    }
  }
  for (const { slots } of groups) {
    for (const { state } of slots) if (state.canary && isServing(state.canary)) classifier.markCanary(state.canary);
  }
  return updates;
}

/** Holds allocations against their nodes as they are now. The first to be asked about keep their distinct values. */
class Classifier {
  readonly #pass: Pass;
  /** By version id. */
  readonly #staying = new Map<number, Neighbours>();
  readonly #restartReasons = new Map<Demand, Reason | undefined>();
  /** By node id, for the nodes that are overcommitted. */
  readonly #excess = new Map<string, ReadonlyMap<string, Reason>>();

  constructor(pass: Pass) {
    this.#pass = pass;
  }

  updateOf(holder: Allocation, current: Demand): Update {
    const pinned = this.#pass.demandOf(holder);
    const condition = conditionOf(holder);
    const isCurrent = pinned === current && !getsFreshStart(holder, current);
    const restart = pinned === current ? undefined : this.#restartReason(pinned, current);

    if (condition !== "serving") {
      // Finished work is done again only if the new version would do something else.
      if (isCurrent || (condition === "finished" && !restart)) return NONE;
      return { kind: "replace", reason: restart ?? { code: "new-version" } };
    }

    const misplaced = this.#misfit(holder, pinned, true);
    this.#mark(holder, misplaced ?? this.#overcommitment(holder));
    if (isCurrent) return NONE;
    const reason = (pinned === current ? misplaced : this.#misfit(holder, current, !restart)) ?? restart;
    return reason ? { kind: "replace", reason } : IN_PLACE;
  }

  /** Distinctness is left until it is a holder, when it is known which of its neighbours stay. */
  markCanary(canary: Allocation): void {
    this.#mark(canary, this.#misfit(canary, this.#pass.demandOf(canary), false));
  }

  /** Why the holder's node does not fit `demand`. If it does and the holder `stays`, it counts as a neighbour. */
  #misfit(holder: Allocation, demand: Demand, stays: boolean): Reason | undefined {
    const node = this.#pass.view.node(holder.nodeId);
    if (!node) return { code: "node-gone" };
    const neighbours = this.#staying.get(demand.version.id) ?? new Neighbours();
    this.#staying.set(demand.version.id, neighbours);

    const { index, ports, devices } = holder;
    const options = { neighbours: stays ? neighbours : undefined, index, ports, devices };
    const misfit = firstMisfit(demand, node, options);
    if (!misfit && stays) neighbours.add(demand.distinct, node);
    return misfit;
  }

  /** No reason to replace it in an update, which would then have to wait for room elsewhere. */
  #overcommitment({ id, nodeId }: Allocation): Reason | undefined {
    const { view } = this.#pass;
    const load = view.ledger.load(nodeId);
    if (!load || !isOvercommitted(load)) return undefined;
    const excess = this.#excess.get(nodeId) ?? excessOn(view, load);
    this.#excess.set(nodeId, excess);
    return excess.get(id);
  }

  #restartReason(pinned: Demand, current: Demand): Reason | undefined {
    if (!this.#restartReasons.has(pinned)) {
      const change = restartReason(pinned.version.spec, current.version.spec, current.group.Name);
      this.#restartReasons.set(pinned, change === null ? undefined : { code: "job-changed", change });
    }
    return this.#restartReasons.get(pinned);
  }

  #mark(holder: Allocation, reason: Reason | undefined): void {
    const misplaced = JOB_TYPES[holder.jobType].onEveryNode ? undefined : reason;
    if (misplaced === holder.misplaced || this.#pass.isFull) return;
    // A node that fits again makes the move that a rebalance asked for needless.
    const rebalance = holder.rebalance === "misplaced" && !misplaced ? undefined : holder.rebalance;
    this.#pass.slots.intend(holder, { misplaced, rebalance });
  }
}

/**
 * A version that changes only counts leaves alone what is well. What was unwell before it is updated like any other, or
 * that version's deployment could never succeed.
 */
function getsFreshStart(holder: Allocation, { version }: Demand): boolean {
  if (holder.versionId === version.id) return false;
  if (conditionOf(holder) === "failed") return (holder.exitedAtMs ?? 0) <= version.submittedAtMs;
  return holder.canary === true || (isServing(holder) && holder.health !== undefined && holder.health !== "healthy");
}
