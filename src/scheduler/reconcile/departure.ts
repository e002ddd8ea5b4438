import type { Allocation } from "../../model/allocation.ts";
import { hasExited } from "../../model/allocation.ts";
import { runsOnEveryNode, runsToCompletion } from "../../model/job-record.ts";
import type { Drain, DrainSpec } from "../../model/node.ts";
import { type Demand, demandOf } from "../placement/demand.ts";
import type { ClusterView } from "../view.ts";
import type { Pass } from "./pass.ts";

/** An operator's standing wish for an allocation to leave its node. */
export interface Departure {
  readonly reason: string;
  /** `own-end`: it may run until it ends by itself, or until the drain's deadline. */
  readonly manner: "migrate" | "surge" | "own-end";
}

/** Why two of a group's allocations cannot share a slot even briefly, or null if they can. */
export function surgeObstacle(demand: Demand): string | null {
  if (demand.sticky) return "a sticky disk";
  return demand.volumes.some((volume) => !volume.ReadOnly) ? "a writable volume" : null;
}

/** Whether the drain of an allocation's node is meant to remove it. */
export function isDrained(alloc: Allocation, drain: DrainSpec): boolean {
  return !(drain.ignoreSystemJobs && alloc.jobType === "system");
}

export function departureOf(view: ClusterView, alloc: Allocation): Departure | null {
  const drain = view.drain(alloc.nodeId);
  if (drain && isDrained(alloc, drain)) return drainDeparture(view, alloc, drain);
  if (alloc.rebalance === "spread") return { reason: "rebalance: to restore the spread", manner: "migrate" };
  return alloc.rebalance ? { reason: `rebalance: ${alloc.misplaced}`, manner: "migrate" } : null;
}

/** Whether it serves on beside its successor, until that is healthy. */
export function surges(view: ClusterView, alloc: Allocation): boolean {
  return alloc.role === "holder" && alloc.reported === "running" && departureOf(view, alloc)?.manner === "surge";
}

function drainDeparture(view: ClusterView, alloc: Allocation, drain: Drain): Departure {
  const reason = `node ${alloc.nodeName} is draining`;
  if (alloc.jobType !== "service" || drain.waitFor.includes("service")) return { reason, manner: "own-end" };
  if (!drain.surge) return { reason, manner: "migrate" };

  const obstacle = surgeObstacle(demandOf(view.version(alloc.versionId), alloc.group));
  if (obstacle) return { reason: `${reason}; no surge, as the group has ${obstacle}`, manner: "migrate" };
  return { reason, manner: "surge" };
}

/** Whether anything but system jobs still runs on a node. Those stop last, as other work may rely on them. */
export function hasForegroundWork(view: ClusterView, nodeId: string): boolean {
  for (const alloc of view.allocationsOnNode(nodeId)) {
    if (alloc.jobType !== "system" && !hasExited(alloc) && !alloc.absence) return true;
  }
  return false;
}

/** A `poststop` task is left to finish, unless its job is purged or its node's drain can wait no longer. */
export function limitPoststop(pass: Pass, alloc: Allocation): void {
  const drain = pass.view.drain(alloc.nodeId);
  const deadlineAtMs = drain && isDrained(alloc, drain) ? drain.deadlineAtMs : null;
  const isPurged = pass.draft.belongsToPurgedJob(alloc);
  if (hasExited(alloc) || (deadlineAtMs === null && !isPurged)) return;
  if (!pass.demandOf(alloc).group.Tasks.some((task) => task.Lifecycle?.Hook === "poststop")) return;
  if (isPurged || (deadlineAtMs !== null && pass.isDue(deadlineAtMs))) pass.draft.amend(alloc, { limitPoststop: true });
}

/** Stops an allocation whose node's drain can wait for it no longer. This overrides the group's budget. */
export function enforceDrain(pass: Pass, alloc: Allocation): void {
  const drain = pass.view.drain(alloc.nodeId);
  if (!drain || !isDrained(alloc, drain)) return;

  if (alloc.jobType === "system") {
    if (!hasForegroundWork(pass.view, alloc.nodeId)) pass.stop(alloc, "node is drained", { migrated: true });
  } else if (drain.deadlineAtMs !== null && pass.isDue(drain.deadlineAtMs)) {
    const reason = drain.deadlineMs < 0 ? "node is drained by force" : "the drain's deadline has passed";
    const disrupted = runsOnEveryNode(alloc.jobType) ? undefined : "move";
    const isCutShort = runsToCompletion(alloc.jobType) && alloc.role === "holder" && !alloc.absence;
    pass.stop(
      alloc,
      reason,
      isCutShort ? { cutShort: true } : { migrated: true, disrupted, itinerary: alloc.itinerary },
    );
  }
}
