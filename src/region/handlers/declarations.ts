import { type Allocation, hasExited, isActive, isOnlyDeclared } from "../../model/allocation.ts";
import { ALL_POOLS } from "../../model/configuration.ts";
import type { Job } from "../../model/job/job.ts";
import { type JobRecord, type JobVersion, runsToCompletion } from "../../model/job-record.ts";
import type { Node } from "../../model/node.ts";
import type { Declared, Presence } from "../../model/protocol/declaration.ts";
import { recordBytes } from "../../model/record-bytes.ts";
import { Refusal } from "../../model/refusal.ts";
import { demandOf, demandsOf } from "../../scheduler/placement/demand.ts";
import { conditionOf, slotKeyOf } from "../../scheduler/slot.ts";
import type { Nothing } from "../commands.ts";
import { saveAllocation } from "../core/allocations.ts";
import { type Context, requireNode } from "../core/context.ts";
import { hasSchedule } from "../core/periodic.ts";
import type { Handler } from "./handler.ts";

/** So that one node cannot use up the room that the region has for specifications. */
const MAX_DECLARED_BYTES_PER_NODE = 4_000_000;

const STOPPED_SINCE = "it was stopped after the snapshot was saved";
const NOT_ON_RECORD = "the region had no record of it";

export const declareAllocations: Handler<"declareAllocations"> = (context, input): Nothing => {
  const { state } = context;
  const node = requireNode(context, input.nodeId);
  const { restore } = state.cluster();
  // A node's word changes what a slot remembers only once, when a restore asks for it.
  const isAsked = restore !== null && input.restoreId === restore.id && node.restoreId !== restore.id;
  let version: JobVersion | undefined;

  for (const declared of input.allocations) {
    const known = state.allocation(declared.id);
    if (known) {
      if (known.nodeId !== node.id) throw new Refusal(409, `allocation ${known.id} is another node's`);
      if (isAsked) catchUp(context, known, declared);
      if (hasExited(known) && declared.presence?.hasExited === false) reopen(context, known);
      continue;
    }
    const job = state.job(declared);
    const isBelieved = isAsked && (!job || mayRunOn(node, job));
    if (isBelieved && job && takeAsHolder(context, node, job, declared)) continue;
    if (isBelieved) skipLaunch(context, node, declared);
    if (!declared.presence) continue;
    version ??= storeForeignVersion(context, input.job, declared.presence);
    const hasSlotDisk = isBelieved && declared.diskReceived && declared.presence.hasSlotDisk;
    takeToStop(context, allocationOf(context, node, version, declared), hasSlotDisk);
  }
  if (version) checkDeclaredBytes(context, node);
  if (isAsked && input.isLast) state.put("node", { ...node, restoreId: restore.id });
  return {};
};

function checkDeclaredBytes({ state }: Context, node: Node): void {
  const declared = [...state.allocationsOnNode(node.id)].filter(isOnlyDeclared);
  const versions = new Set(declared.map(({ versionId }) => state.version(versionId)));
  if ([...versions].reduce((sum, version) => sum + recordBytes(version), 0) <= MAX_DECLARED_BYTES_PER_NODE) return;
  throw new Refusal(
    413,
    `the jobs that the node has declared are over the limit of ${MAX_DECLARED_BYTES_PER_NODE} bytes`,
  );
}

/** A node that is free to choose its pool could have any job scheduled on it, and so gains nothing by a false claim. */
function mayRunOn({ allowedPool }: Node, { pool }: JobRecord): boolean {
  return allowedPool === undefined || allowedPool === pool || pool === ALL_POOLS;
}

/** The snapshot has it as it was earlier in its life. */
function catchUp(context: Context, alloc: Allocation, { outcome, diskReceived, presence }: Declared): void {
  const isStopped = outcome === "stopped" && alloc.desired === "run";
  const order = isStopped ? ({ desired: "stop", stopReason: STOPPED_SINCE } as const) : {};
  const reported = outcome === "failed" ? "failed" : "complete";
  const hasEnded = !hasExited(alloc) && (presence?.hasExited ?? true);
  const disks = { disk: diskReceived ? undefined : alloc.disk, diskBytes: presence?.diskBytes ?? undefined };
  const ending = hasEnded ? ({ reported, exitedAtMs: context.nowMs } as const) : {};
  saveAllocation(context, { ...alloc, ...order, ...ending, ...disks });
}

/** It was written off with its node, which was purged or collected and has come back. */
function reopen(context: Context, alloc: Allocation): void {
  const stopReason = alloc.stopReason ?? "its node had been given up";
  saveAllocation(context, { ...alloc, desired: "stop", stopReason, exitedAtMs: undefined, keptUntilMs: undefined });
}

/** Batch work that was placed after the snapshot, in a slot that the snapshot has, counts as that slot's. */
function takeAsHolder(context: Context, node: Node, job: JobRecord, declared: Declared): boolean {
  const { state } = context;
  const { outcome, createdAtMs, versionId } = declared;
  const version = state.version(job.versionId);
  const count = demandsOf(version).get(declared.group)?.group.Count ?? 0;
  const isWanted =
    runsToCompletion(job.type) && !job.stop && !job.periodic && !job.parameterized && declared.index < count;
  const counts = outcome === "complete" || (outcome !== "stopped" && versionId === job.versionId);
  if (!isWanted || !counts || createdAtMs < job.submittedAtMs) return false;

  const alloc = allocationOf(context, node, version, declared);
  const holder = [...state.allocationsOfJob(job)].find(
    (other) => other.role === "holder" && other.group === alloc.group && slotKeyOf(other) === slotKeyOf(alloc),
  );
  if (holder) {
    if (conditionOf(holder) === "finished" || (outcome !== "complete" && holder.createdAtMs > createdAtMs))
      return false;
    const order = isActive(holder) ? ({ desired: "stop", stopReason: STOPPED_SINCE } as const) : {};
    saveAllocation(context, { ...holder, ...order, role: undefined, nextId: alloc.id });
  }
  const awaitsDisk = holder && !declared.diskReceived && demandOf(version, alloc.group).sticky;
  const disk = awaitsDisk ? ({ allocId: holder.id, via: "undecided" } as const) : undefined;
  saveAllocation(context, { ...alloc, role: "holder", previousId: holder?.id, disk });
  return true;
}

/** A periodic job has launched this child since the snapshot, so that time is not made up for. */
function skipLaunch({ state, nowMs }: Context, node: Node, { namespace, jobId, outcome, createdAtMs }: Declared): void {
  const parentId = /^(.+)\/periodic-\d+$/.exec(jobId)?.[1];
  const parent = parentId === undefined ? undefined : state.job({ namespace, jobId: parentId });
  if (!parent || !hasSchedule(parent) || !mayRunOn(node, parent) || outcome === "running" || outcome === "stopped")
    return;
  const launchedThroughMs = Math.min(createdAtMs, nowMs);
  if (launchedThroughMs > parent.launchedThroughMs) state.put("job", { ...parent, launchedThroughMs });
}

/** Its id is below every job's, so it counts as a purged job's: it says what the allocation holds, and is never placed. */
function storeForeignVersion({ state, nowMs }: Context, spec: Job | null, { jobVersion }: Presence): JobVersion {
  if (!spec) throw new Refusal(400, "invalid request: job: is required for an allocation that is present");
  const ref = { namespace: spec.Namespace, jobId: spec.ID };
  const version = { id: -state.nextIndex, version: jobVersion, stable: false, submittedAtMs: nowMs, spec };
  return state.put("version", { ...ref, ...version });
}

function allocationOf({ nowMs }: Context, node: Node, version: JobVersion, declared: Declared): Allocation {
  const { id, namespace, jobId, group, index, outcome, presence } = declared;
  if (version.namespace !== namespace || version.jobId !== jobId || !demandsOf(version).has(group)) {
    throw new Refusal(400, `invalid request: job: is not that of allocation ${id}`);
  }
  const isOver = presence?.hasExited ?? true;
  const ended = outcome === "failed" ? "failed" : "complete";
  return {
    ...{ id, namespace, jobId, group, index, nodeId: node.id, nodeName: node.name },
    jobType: version.spec.Type,
    versionId: version.id,
    jobVersion: version.version,
    evalId: "",
    desired: "run",
    reported: isOver ? ended : "running",
    revision: (presence?.revision ?? 0) + 1,
    score: 0,
    ports: presence?.ports,
    cores: presence?.cores,
    diskBytes: presence?.diskBytes ?? undefined,
    createdAtMs: Math.min(declared.createdAtMs, nowMs),
    startedAtMs: nowMs,
    exitedAtMs: isOver ? nowMs : undefined,
    modifiedAtMs: nowMs,
    createIndex: 0,
    modifyIndex: 0,
  };
}

/** The region then orders it to stop like any other, and keeps its disk. */
function takeToStop(context: Context, alloc: Allocation, hasSlotDisk: boolean): void {
  const leftSlotDisk = hasSlotDisk || undefined;
  const neighbours = [...context.state.allocationsOnNode(alloc.nodeId)];
  saveAllocation(context, { ...alloc, desired: "stop", stopReason: NOT_ON_RECORD, leftSlotDisk });
  if (hasExited(alloc)) return;
  // They were placed without a thought for what it holds.
  for (const other of neighbours.filter((each) => isActive(each) && each.reported === "pending")) {
    saveAllocation(context, { ...other, waitsFor: [...(other.waitsFor ?? []), alloc.id] });
  }
}
