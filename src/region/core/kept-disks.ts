// A sticky disk that no successor took keeps its allocation's record live, until its agent has deleted it.

import { type Allocation, DISK_RETENTION_MS, hasExited } from "../../model/allocation.ts";
import { derive } from "../../model/derived-version.ts";
import type { Job, Task } from "../../model/job/job.ts";
import { type JobRef, type JobVersion, jobKey } from "../../model/job-record.ts";
import { own } from "../../model/own.ts";
import type { State } from "../state/state.ts";
import { saveAllocation } from "./allocations.ts";
import type { Context } from "./context.ts";

const BULK_OF_TASK: Partial<Task> = { Config: {}, Env: {}, Templates: [], Artifacts: [], Services: [] };
const WAITING_SLOT_EXTENSION_MS = 86_400_000;

/** Whether its folder has a disk that no task uses. A silent node has not been able to say, so its disks are presumed. */
export function hasKeptDisk(state: State, alloc: Allocation): boolean {
  if (alloc.discardDisk) return false;
  if (hasExited(alloc)) return alloc.diskBytes !== undefined;
  return !alloc.role && isPresumedToHaveDisk(state, alloc);
}

function isPresumedToHaveDisk(state: State, alloc: Allocation): boolean {
  const isLost = alloc.absence === "lost" && alloc.startedAtMs !== undefined;
  return isLost && state.demandOf(alloc).sticky;
}

/** A down node stays listed for as long as a disk on it does, and a system job's slot waits there with its own. */
export function keepsItsNode({ state, nowMs }: Context, alloc: Allocation): boolean {
  if (hasExited(alloc) || alloc.discardDisk) return hasKeptDisk(state, alloc);
  return isPresumedToHaveDisk(state, alloc) && nowMs < (alloc.absentSinceMs ?? 0) + DISK_RETENTION_MS;
}

/** A collected job stays in memory only for its disks, which have no use for the bulk of its specification. */
export function trimVersionsOfKeptDisks({ state }: Context, allocs: readonly Allocation[]): void {
  for (const id of new Set(allocs.filter((alloc) => hasKeptDisk(state, alloc)).map(({ versionId }) => versionId))) {
    state.put("version", trimmed(state, state.version(id)));
  }
}

function trimmed(state: State, version: JobVersion): JobVersion {
  const base = version.derivation && state.version(version.derivation.baseId);
  if (!base || jobKey(base) === jobKey(version)) {
    return { ...version, derivation: undefined, spec: withoutBulk(version.spec) };
  }
  // What a child shares with its parent and the other children takes less room than a trimmed copy for each.
  return { ...version, ...derive(base, { ...version.spec, Meta: base.spec.Meta, Payload: null }) };
}

function withoutBulk(spec: Job): Job {
  const TaskGroups = spec.TaskGroups.map((group) => ({
    ...group,
    Services: [],
    Tasks: group.Tasks.map((task) => ({ ...task, ...BULK_OF_TASK })),
  }));
  return { ...spec, Meta: {}, Payload: null, TaskGroups };
}

export function discardDisk(context: Context, alloc: Allocation): void {
  const upload = alloc.upload === "wanted" ? "failed" : alloc.upload;
  if (!alloc.discardDisk) saveAllocation(context, { ...alloc, upload, discardDisk: true });
}

export function expireDisk(context: Context, allocId: string): void {
  const { state, nowMs } = context;
  const alloc = state.allocation(allocId);
  if (!alloc || nowMs < (alloc.keptUntilMs ?? Infinity)) return;
  // Its job has been run again, and will take the disk as soon as it has a place.
  const isAwaited = alloc.leftSlotDisk && own(state.job(alloc)?.summary ?? {}, alloc.group)?.queued;
  if (isAwaited) saveAllocation(context, { ...alloc, keptUntilMs: nowMs + WAITING_SLOT_EXTENSION_MS });
  else discardDisk(context, alloc);
}

/** The disks stay, but a later job of the same name does not get them. */
export function disownDisks(context: Context, job: JobRef): void {
  for (const alloc of [...context.state.allocationsOfJob(job)]) {
    if (alloc.leftSlotDisk) saveAllocation(context, { ...alloc, leftSlotDisk: undefined });
  }
}
