// After a restore the nodes know more than the region. Work that a wrong step would harm waits for them to declare it.

import { type Allocation, hasExited, isActive, isOnlyDeclared } from "../../model/allocation.ts";
import type { Restore } from "../../model/cluster.ts";
import type { TaskGroup } from "../../model/job/job.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { launchOf } from "../../model/job/schedule.ts";
import { type JobRecord, type JobRef, jobKey } from "../../model/job-record.ts";
import type { Node } from "../../model/node.ts";
import type { Position } from "../../model/protocol/poll.ts";
import type { State } from "../state/state.ts";
import type { Context } from "./context.ts";

/**
 * A node has had orders from beyond the index that the region loaded, and not from this instance. So the database was
 * put back to an older copy, which is a restore in all but name.
 */
export function noticeOlderCopy(context: Context, node: Node, lastOrders: Position, loaded: Position): void {
  const { state, agenda, nowMs, newId } = context;
  if (lastOrders.loadedAtMs === loaded.loadedAtMs || lastOrders.index <= loaded.index) return;
  const cluster = state.cluster();
  if (cluster.restore && (cluster.restore.index > loaded.index || cluster.restore.id !== node.restoreId)) return;

  // A copy that was made before the nodes had declared their work after a restore lacks that work too.
  const snapshotIndex = cluster.restore?.awaitsNodes ? cluster.restore.snapshotIndex : loaded.index - 1;
  const restore = { id: newId(), snapshotIndex, index: state.nextIndex, awaitsNodes: true };
  state.put("cluster", { ...cluster, restore });
  // Writing them wakes their polls.
  for (const each of [...state.all("node")]) state.put("node", each);
  agenda.deadlines.set("restore:", nowMs);
}

/** The index after which the restored records know nothing of the node's work. */
export function lacksWorkAfter(node: Node, { snapshotIndex }: Restore): number {
  if (node.createIndex > snapshotIndex) return 0;
  return Math.min(snapshotIndex, node.undeclaredAfterIndex ?? snapshotIndex);
}

function promisesOneCopy({ Disconnect }: TaskGroup): boolean {
  return Disconnect !== null && (Boolean(Disconnect.StopOnClientAfter) || !Disconnect.Replace);
}

/** It would otherwise take the room of the jobs that were in the queue before it. */
function isBehindRestoredWork(state: State, job: JobRecord, restoreIndex: number): boolean {
  if (!JOB_TYPES[job.type].takesTurns || state.indexes.allocationsOfJob.get(jobKey(job)).size > 0) return false;
  for (const blocked of state.queue.blockedEvaluations()) {
    const other = state.job(blocked);
    const isRival = other?.type === job.type && other.pool === job.pool && other.priority >= job.priority;
    if (isRival && other.createIndex < restoreIndex) return true;
  }
  return false;
}

/** Whether a job has work that must not run twice, or a disk or volume that must not go back in time. */
export function awaitsNodes(state: State, ref: JobRef): boolean {
  const { restore } = state.cluster();
  if (!restore?.awaitsNodes) return false;
  const job = state.job(ref);
  if (!job || job.stop) return false;
  // A periodic job's child may have been made again, from what the first node to declare knew of it.
  const mayHaveRun = job.createIndex < restore.index || launchOf(job.jobId) !== null;
  if (JOB_TYPES[job.type].runsToCompletion && (mayHaveRun || isBehindRestoredWork(state, job, restore.index)))
    return true;
  const demands = [...state.demandsOf(job.versionId).values()];
  return demands.some(({ sticky, volumeClaims, group }) => sticky || volumeClaims || promisesOneCopy(group));
}

/**
 * Whether its node is left as it is for now. It starts nothing that another node may have done or has a newer disk for,
 * and stops nothing whose successor could not start yet.
 */
export function isWithheld(state: State, alloc: Allocation): boolean {
  const wouldAct = isActive(alloc) ? alloc.reported === "pending" : isOnlyDeclared(alloc) && !hasExited(alloc);
  return wouldAct && awaitsNodes(state, alloc);
}
