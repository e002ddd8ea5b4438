import { type Allocation, hasExited, isActive, isOnlyDeclared } from "../../model/allocation.ts";
import type { Job } from "../../model/job/job.ts";
import type { JobVersion } from "../../model/job-record.ts";
import type { Node } from "../../model/node.ts";
import type { Declared, Presence } from "../../model/protocol/declaration.ts";
import { recordBytes } from "../../model/record-bytes.ts";
import { Refusal } from "../../model/refusal.ts";
import { sameData } from "../../model/same-data.ts";
import { stopped } from "../../scheduler/index.ts";
import type { Nothing } from "../commands.ts";
import { saveAllocation } from "../core/allocations.ts";
import { type Context, requireNode } from "../core/context.ts";
import { allocationOf, declaredEnd, mayRunOn, STOPPED_SINCE } from "../core/declared.ts";
import { takeAsHolder } from "../core/declared-batch.ts";
import { yieldToDeclared } from "../core/declared-room.ts";
import { awaitsNodes } from "../core/restore.ts";
import type { State } from "../state/state.ts";
import type { Handler } from "./handler.ts";

/** So that one node cannot use up the room that the region has for specifications. */
const MAX_DECLARED_BYTES_PER_NODE = 4_000_000;
/** So that one node cannot take a full region far past its memory budget. */
const MAX_HELD_WHEN_FULL = 2000;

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
    const isFull = !state.memory.hasRoom("repairs", 0);
    if (isFull && !mayPassBudget(state, node, declared, isAsked)) continue;
    if (isAsked && takeAsHolder(context, node, declared, input.job)) continue;
    if (!declared.presence) continue;

    const job = state.job(declared);
    const isBelieved = isAsked && (!job || mayRunOn(node, job));
    const hasSlotDisk = isBelieved && declared.diskReceived && declared.presence.hasSlotDisk;
    // It runs on. Its node's next poll leaves it out, so it is declared again until there is room.
    if (isFull && !awaitsNodes(state, declared) && !(hasSlotDisk && keepsDisk(input.job, declared))) continue;
    version ??= foreignVersion(context, input.job, declared.presence);
    takeToStop(context, allocationOf(context, node, version, declared), hasSlotDisk);
  }
  if (version) checkDeclaredBytes(context, node);
  if (isAsked && input.isLast) {
    yieldToDeclared(context, node);
    state.put("node", { ...node, restoreId: restore.id, undeclaredAfterIndex: undefined });
  }
  return {};
};

/**
 * A full region still takes what a restore would otherwise run twice or lose the disk of. For anything else, the
 * agent is told to try again, and leaves it as it is. A restore asks only once, so it cannot be told that.
 */
function mayPassBudget(state: State, node: Node, { presence }: Declared, isAsked: boolean): boolean {
  if (!isAsked) throw new Refusal(429, `this would pass ${state.memory.limitInWords("repairs")}; try again shortly`);
  const held = [...state.allocationsOnNode(node.id)];
  // What has finished never keeps out what is present.
  const counted = presence ? held.filter((alloc) => !hasExited(alloc) || alloc.diskBytes !== undefined) : held;
  return counted.length < MAX_HELD_WHEN_FULL;
}

function keepsDisk(spec: Job | null, { group }: Declared): boolean {
  const disk = spec?.TaskGroups.find(({ Name }) => Name === group)?.EphemeralDisk;
  return Boolean(disk?.Sticky || disk?.Migrate);
}

function versionsDeclared(state: State, allocs: Iterable<Allocation>): JobVersion[] {
  return [...new Set([...allocs].filter(isOnlyDeclared).map(({ versionId }) => state.version(versionId)))];
}

function checkDeclaredBytes({ state }: Context, node: Node): void {
  const versions = versionsDeclared(state, state.allocationsOnNode(node.id));
  if (versions.reduce((sum, version) => sum + recordBytes(version), 0) <= MAX_DECLARED_BYTES_PER_NODE) return;
  throw new Refusal(
    413,
    `the jobs that the node has declared are over the limit of ${MAX_DECLARED_BYTES_PER_NODE} bytes`,
  );
}

/** The snapshot has it as it was earlier in its life. */
function catchUp(context: Context, alloc: Allocation, { outcome, diskReceived, presence }: Declared): void {
  const ordered = outcome === "stopped" && alloc.desired === "run" ? stopped(alloc, STOPPED_SINCE) : alloc;
  const hasEnded = !hasExited(alloc) && (presence?.hasExited ?? true);
  const disks = { disk: diskReceived ? undefined : alloc.disk, diskBytes: presence?.diskBytes ?? undefined };
  const ending = hasEnded ? declaredEnd(outcome, context.nowMs) : {};
  saveAllocation(context, { ...ordered, ...ending, ...disks, reportSequence: alloc.reportSequence ?? 0 });
}

/** It was written off with its node, which was purged or collected and has come back. */
function reopen(context: Context, alloc: Allocation): void {
  const running: Allocation = { ...alloc, exitedAtMs: undefined, keptUntilMs: undefined };
  saveAllocation(context, stopped(running, { stopReason: { code: "node-given-up" } }));
}

/** Its id is below every job's, so it counts as a purged job's: it says what the allocation holds, and is never placed. */
function foreignVersion({ state, nowMs }: Context, spec: Job | null, { jobVersion }: Presence): JobVersion {
  if (!spec) throw new Refusal(400, "invalid request: job: is required for an allocation that is present");
  const ref = { namespace: spec.Namespace, jobId: spec.ID };
  const isSame = (stored: JobVersion): boolean => stored.version === jobVersion && sameData(stored.spec, spec);
  const stored = versionsDeclared(state, state.allocationsOfJob(ref)).find(isSame);
  const version = { id: -state.nextIndex, version: jobVersion, stable: false, submittedAtMs: nowMs, spec };
  return stored ?? state.put("version", { ...ref, ...version });
}

/** The region then orders it to stop like any other, and keeps its disk. */
function takeToStop(context: Context, alloc: Allocation, hasSlotDisk: boolean): void {
  const leftSlotDisk = hasSlotDisk || undefined;
  const neighbours = [...context.state.allocationsOnNode(alloc.nodeId)];
  saveAllocation(context, stopped({ ...alloc, leftSlotDisk }, { stopReason: { code: "not-on-record" } }));
  if (hasExited(alloc)) return;
  // They were placed without a thought for what it holds.
  for (const other of neighbours.filter((each) => isActive(each) && each.reported === "pending")) {
    saveAllocation(context, { ...other, waitsFor: [...(other.waitsFor ?? []), alloc.id] });
  }
}
