// Which allocations a drain removes, and when it stops them rather than wait any longer.
import { type Allocation, hasExited } from "../../model/allocation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { Drain, DrainSpec } from "../../model/node.ts";
import type { ClusterView } from "../allocate/view.ts";
import { disruptionByForce } from "../slots/budget.ts";
import { stopped } from "../slots/transitions.ts";

export function stopsLast(alloc: Allocation): boolean {
  return JOB_TYPES[alloc.jobType].onDrain === "stop-last";
}

/** Whether the drain of an allocation's node is meant to remove it. */
export function isDrained(alloc: Allocation, drain: DrainSpec): boolean {
  return !(drain.ignoreSystemJobs && stopsLast(alloc));
}

/** The drain that is meant to remove it, if there is one. */
export function drainOf(view: ClusterView, alloc: Allocation): Drain | undefined {
  const drain = view.drains.get(alloc.nodeId);
  return drain && isDrained(alloc, drain) ? drain : undefined;
}

/** Whether all that still runs on a node is what stops last. */
export function hasOnlyLastWork(view: ClusterView, nodeId: string): boolean {
  for (const alloc of view.allocationsOnNode(nodeId)) {
    if (!stopsLast(alloc) && !hasExited(alloc) && !alloc.absence) return false;
  }
  return true;
}

/** The allocation as stopped, if its node's drain can wait for it no longer. This overrides the group's budget. */
export function stoppedByDrain(
  view: ClusterView,
  alloc: Allocation,
  isDue: (atMs: number) => boolean,
): Allocation | null {
  const drain = drainOf(view, alloc);
  if (!drain) return null;
  if (stopsLast(alloc)) {
    const isLast = hasOnlyLastWork(view, alloc.nodeId);
    return isLast ? stopped({ ...alloc, migrated: true }, { stopReason: { code: "drained" } }) : null;
  }
  if (drain.deadlineAtMs === null || !isDue(drain.deadlineAtMs)) return null;

  const stopReason = { code: drain.deadlineMs < 0 ? "drain-forced" : "drain-deadline" } as const;
  const isCutShort = JOB_TYPES[alloc.jobType].runsToCompletion && alloc.role === "holder" && !alloc.absence;
  if (isCutShort) return stopped(alloc, { stopReason, cutShort: true });
  return stopped({ ...alloc, migrated: true, disrupted: disruptionByForce(alloc) }, { stopReason });
}

/** Whether some drained allocation has no place, and would take any room that another gave up. */
export function isAnyStranded(view: ClusterView): boolean {
  return [...view.drains.keys()].some((nodeId) => [...view.allocationsOnNode(nodeId)].some(isStranded));
}

export function isStranded({ drainWait }: Allocation): boolean {
  return drainWait?.code === "no-place";
}
