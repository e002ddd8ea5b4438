import type { Allocation } from "../../model/allocation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { NodeFacts } from "../../model/node.ts";
import type { ClusterView } from "../allocate/view.ts";

/** Whether a hold keeps it from being replaced. A datacenter's hold covers only what a fresh start would lose. */
export function isHeld(
  view: ClusterView,
  alloc: Allocation,
  hold: NodeFacts["hold"] = view.node(alloc.nodeId)?.hold,
): boolean {
  if (hold !== "datacenter") return hold === "region";
  return JOB_TYPES[alloc.jobType].runsToCompletion || view.demandOf(alloc).sticky;
}

/** Whether it is worth waiting for it to exit or to send its disk. From a node that is simply down, nothing will come. */
export function isWorthAwaiting(view: ClusterView, alloc: Allocation): boolean {
  return view.node(alloc.nodeId)?.status === "ready" || alloc.stopsByMs !== undefined || isHeld(view, alloc);
}

/** Its `disconnect` block forbids a second copy while its node is silent. */
export function isIrreplaceable(view: ClusterView, alloc: Allocation): boolean {
  return view.demandOf(alloc).group.Disconnect?.Replace === false;
}
