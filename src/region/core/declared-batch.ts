// Batch work that was placed after a snapshot counts for the restored job, so that it is neither stopped nor done twice.
// `cli/snapshot/work-changes.ts` foretells what happens here.

import { type Allocation, hasExited, type Retry } from "../../model/allocation.ts";
import { restartReason } from "../../model/job/field-classes.ts";
import type { Job } from "../../model/job/job.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { MAX_RESCHEDULE_ATTEMPTS } from "../../model/job/limits.ts";
import { launchOf, nextLaunchMs } from "../../model/job/schedule.ts";
import type { JobRecord } from "../../model/job-record.ts";
import type { Node } from "../../model/node.ts";
import type { Declared } from "../../model/protocol/declaration.ts";
import { asHolder, conditionOf, dismissed, slotKeyOf } from "../../scheduler/index.ts";
import { saveAllocation } from "./allocations.ts";
import type { Context } from "./context.ts";
import { allocationOf, hasReachedNode, mayRunOn, STOPPED_SINCE } from "./declared.ts";
import { hasSchedule, launchNamed } from "./periodic.ts";
import { hasRoomForChild } from "./room.ts";

/** Another node may still run a part of these, and its job must then know which parts are done. */
const RECENT_LAUNCHES = 10;

/** Makes it the holder of its slot, if the job wants it there. False if not. `spec` is what it runs, if its node still has that. */
export function takeAsHolder(context: Context, node: Node, declared: Declared, spec: Job | null): boolean {
  const { state } = context;
  if (declared.outcome === "stopped") return false;
  const job = state.job(declared) ?? recallLaunch(context, node, declared);
  if (!job || !mayRunOn(node, job) || !countsFor(context, job, declared, spec)) return false;

  const version = state.version(job.versionId);
  const alloc = allocationOf(context, node, version, declared);
  const holder = [...state.allocationsOfJob(job)].find(
    (other) => other.role === "holder" && other.group === alloc.group && slotKeyOf(other) === slotKeyOf(alloc),
  );
  if (holder) {
    const isLater = hasReachedNode(holder) && holder.createdAtMs > declared.createdAtMs;
    const isOvertaken = declared.outcome !== "complete" && isLater;
    if (conditionOf(holder) === "finished" || isOvertaken) return false;
    saveAllocation(context, dismissed({ ...holder, nextId: alloc.id }, STOPPED_SINCE));
  }
  const awaitsDisk = holder && !declared.diskReceived && state.demandOf(alloc).sticky;
  const disk = awaitsDisk ? ({ allocId: holder.id, via: "undecided" } as const) : undefined;
  const retries = retriesOf(declared, holder ?? alloc);
  // It may have been waiting for another to exit, which its node's last declaration settles anew.
  const hasYetToStart = !hasExited(alloc) && !declared.diskReceived;
  const progress = hasYetToStart ? ({ reported: "pending", startedAtMs: undefined } as const) : {};
  saveAllocation(context, asHolder({ ...alloc, ...progress, previousId: holder?.id, disk, retries }));
  return true;
}

/** What has finished counts whatever its version. What runs or has failed must be the work that the job asks for. */
function countsFor({ state }: Context, job: JobRecord, declared: Declared, spec: Job | null): boolean {
  const version = state.version(job.versionId);
  const count = state.demandsOf(version.id).get(declared.group)?.group.Count ?? 0;
  const placesWork = JOB_TYPES[job.type].runsToCompletion && !job.stop && !job.periodic && !job.parameterized;
  // A periodic job's child is one launch, however often it has been made. Any other job may have been run anew.
  const isLaunch = launchOf(job.jobId) !== null;
  if (!placesWork || declared.index >= count || (!isLaunch && declared.createdAtMs < job.submittedAtMs)) return false;
  if (declared.outcome === "complete" || declared.versionId === job.versionId) return true;
  return spec ? restartReason(spec, version.spec, declared.group) === null : isLaunch;
}

/** A node knows how many attempts came before, but not when or where. */
function retriesOf({ retries = 0, createdAtMs }: Declared, previous: Allocation): Retry[] | undefined {
  const retry = { atMs: createdAtMs, delayMs: 0, previousId: previous.id, previousNodeId: previous.nodeId };
  return retries > 0 ? Array.from({ length: Math.min(retries, MAX_RESCHEDULE_ATTEMPTS) }, () => retry) : undefined;
}

/**
 * A periodic job has launched this child since the snapshot, so that time is not made up for. If the child may have work
 * left, it is made again from its parent, and given.
 */
function recallLaunch(context: Context, node: Node, declared: Declared): JobRecord | undefined {
  const { state, nowMs } = context;
  const launch = launchOf(declared.jobId);
  const parent = launch && state.job({ namespace: declared.namespace, jobId: launch.parentId });
  if (!launch || !parent || !hasSchedule(parent) || parent.stop || !mayRunOn(node, parent)) return undefined;

  const launchedThroughMs = Math.min(declared.createdAtMs, nowMs);
  if (launchedThroughMs > parent.launchedThroughMs) state.put("job", { ...parent, launchedThroughMs });

  const { restore } = state.cluster();
  if (!restore?.awaitsNodes || declared.createIndex <= restore.snapshotIndex) return undefined;
  // Without its job, what runs would be stopped, so that does not ask for room.
  const isWanted =
    declared.outcome === "running" || (isRecent(context, parent, launch.atMs) && hasRoomForChild(state, 1));
  return isWanted ? launchNamed(context, parent, declared.jobId).child : undefined;
}

function isRecent({ state, nowMs }: Context, parent: JobRecord, launchAtMs: number): boolean {
  const periodic = state.version(parent.versionId).spec.Periodic;
  let atMs: number | null = launchAtMs;
  for (let later = 0; periodic && atMs !== null && later < RECENT_LAUNCHES; later++)
    atMs = nextLaunchMs(periodic, atMs);
  return atMs === null || atMs > nowMs;
}
