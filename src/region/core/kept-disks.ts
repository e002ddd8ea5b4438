// A sticky disk that no successor took keeps its allocation's record live, until its agent has deleted it.
import { type Allocation, DISK_RETENTION_MS, hasExited } from "../../model/allocation.ts";
import type { JobRef } from "../../model/job-record.ts";
import { demandOf } from "../../scheduler/placement/demand.ts";
import type { State } from "../state/state.ts";
import { saveAllocation } from "./allocations.ts";
import type { Context } from "./context.ts";

/** Whether its folder has a disk that no task uses. A silent node has not been able to say, so its disks are presumed. */
export function hasKeptDisk(state: State, alloc: Allocation): boolean {
  if (alloc.discardDisk) return false;
  if (hasExited(alloc)) return alloc.diskBytes !== undefined;
  const isLeftBehind = alloc.absence === "lost" && !alloc.role && alloc.startedAtMs !== undefined;
  return isLeftBehind && demandOf(state.version(alloc.versionId), alloc.group).sticky;
}

/** A down node stays listed for as long as a disk on it does. */
export function keepsItsNode({ state, nowMs }: Context, alloc: Allocation): boolean {
  const isGivenUp = !hasExited(alloc) && nowMs >= (alloc.absentSinceMs ?? 0) + DISK_RETENTION_MS;
  return hasKeptDisk(state, alloc) && !isGivenUp;
}

export function discardDisk(context: Context, alloc: Allocation): void {
  const upload = alloc.upload === "wanted" ? "failed" : alloc.upload;
  if (!alloc.discardDisk) saveAllocation(context, { ...alloc, upload, discardDisk: true });
}

export function expireDisk(context: Context, allocId: string): void {
  const alloc = context.state.allocation(allocId);
  if (alloc && (alloc.keptUntilMs ?? Infinity) <= context.nowMs) discardDisk(context, alloc);
}

/** The disks stay, but a later job of the same name does not get them. */
export function disownDisks(context: Context, job: JobRef): void {
  for (const alloc of [...context.state.allocationsOfJob(job)]) {
    if (alloc.leftSlotDisk) saveAllocation(context, { ...alloc, leftSlotDisk: undefined });
  }
}
