import type { Allocation } from "../model/allocation.ts";
import { runsToCompletion } from "../model/job-record.ts";
import type { Node } from "../model/node.ts";
import { demandOf } from "./placement/demand.ts";
import type { ClusterView } from "./view.ts";

/** Whether a hold keeps it from being replaced. A datacenter's hold covers only what a fresh start would lose. */
export function isHeld(
  view: ClusterView,
  alloc: Allocation,
  hold: Node["hold"] = view.node(alloc.nodeId)?.hold,
): boolean {
  if (hold !== "datacenter") return hold === "region";
  return runsToCompletion(alloc.jobType) || demandOf(view.version(alloc.versionId), alloc.group).sticky;
}

/** Whether it is worth waiting for it to exit or to send its disk. From a node that is simply down, nothing will come. */
export function isWorthAwaiting(view: ClusterView, alloc: Allocation): boolean {
  return view.node(alloc.nodeId)?.status === "ready" || alloc.stopsByMs !== undefined || isHeld(view, alloc);
}
