import type { Allocation } from "../../model/allocation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { Drain } from "../../model/node.ts";
import type { Reason } from "../../model/reasons.ts";
import type { ClusterView } from "../allocate/view.ts";
import { type Demand, hasWritableVolume } from "../capacity/demand.ts";
import { isServing, type Slot } from "../slots/slot.ts";
import { drainOf } from "./drain.ts";

/** An operator's standing wish for an allocation to leave its node. */
export interface Migration {
  readonly reason: Reason;
  /** With `wait` it may run until it ends by itself, or until the drain's deadline. */
  readonly manner: "move" | "surge" | "wait";
}

const FOR_SPREAD: Reason = { code: "spread" };

export function migrationOf(view: ClusterView, alloc: Allocation): Migration | null {
  const drain = drainOf(view, alloc);
  if (drain) return migrationByDrain(view, alloc, drain);
  if (!alloc.rebalance) return null;
  const cause = (alloc.rebalance === "misplaced" && alloc.misplaced) || FOR_SPREAD;
  return { reason: { code: "rebalance", cause }, manner: "move" };
}

/**
 * The one meaning of "leaving": the ids of the allocations that will not be in a group's final layout, as they are to
 * migrate, have a successor, or are about to be replaced for another reason.
 */
export function leavingIds(
  view: ClusterView,
  slots: readonly Slot[],
  isReplaced: (slot: Slot) => boolean,
): Set<string> {
  const leaving = new Set<string>();
  for (const slot of slots) {
    const { holder, successor, canary } = slot.state;
    if (holder && (successor || migrationOf(view, holder) || isReplaced(slot))) leaving.add(holder.id);
    if (canary && migrationOf(view, canary)) leaving.add(canary.id);
  }
  return leaving;
}

/** Whether it still has a use for room that is reserved for its move. A drain's deadline may have overtaken that. */
export function isToMove(view: ClusterView, { state }: Slot, alloc: Allocation): boolean {
  const manner = migrationOf(view, alloc)?.manner ?? "wait";
  const staysInSlot = alloc.role === "canary" || (alloc.role === "holder" && state.kind === "held");
  return manner !== "wait" && staysInSlot && (isServing(alloc) || alloc.migrated === true);
}

/** Such a move is pointless unless it improves the spread. */
export function isForSpreadOnly(view: ClusterView, alloc: Allocation): boolean {
  return alloc.rebalance === "spread" && !alloc.misplaced && !view.drains.has(alloc.nodeId);
}

/** Whether it serves on beside its successor, until that is healthy. */
export function surges(view: ClusterView, alloc: Allocation): boolean {
  const serves = alloc.role === "holder" && alloc.reported === "running" && isServing(alloc);
  return serves && migrationOf(view, alloc)?.manner === "surge";
}

/** Why two of a group's allocations cannot share a slot even briefly, if they cannot. */
export function surgeObstacle(demand: Demand): "disk" | "volume" | undefined {
  if (demand.sticky) return "disk";
  return hasWritableVolume(demand) ? "volume" : undefined;
}

function migrationByDrain(view: ClusterView, alloc: Allocation, drain: Drain): Migration {
  const reason = { code: "draining", node: alloc.nodeName } as const;
  if (JOB_TYPES[alloc.jobType].onDrain !== "move" || drain.waitFor.includes("service"))
    return { reason, manner: "wait" };
  if (!drain.surge) return { reason, manner: "move" };
  const noSurge = surgeObstacle(view.demandOf(alloc));
  return noSurge ? { reason: { ...reason, noSurge }, manner: "move" } : { reason, manner: "surge" };
}
