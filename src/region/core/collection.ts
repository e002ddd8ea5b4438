import { hasExited } from "../../model/allocation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { isFinished, type JobRecord, jobKey } from "../../model/job-record.ts";
import type { Node } from "../../model/node.ts";
import { SINGLETON } from "../../model/records.ts";
import { withoutRole } from "../../scheduler/index.ts";
import { isStillNeeded } from "./absence.ts";
import { saveAllocation, settleAllocation } from "./allocations.ts";
import type { Context } from "./context.ts";
import { rememberEnding, trimEndedJobs } from "./ended-jobs.ts";
import { keepsItsNode, trimVersionsOfKeptDisks } from "./kept-disks.ts";
import { removeNode } from "./nodes.ts";

const HOUR_MS = 3_600_000;
/** History is kept for at least this long, and for at most twice as long. */
export const HISTORY_RETENTION_MS = HOUR_MS;
export const DEAD_JOB_RETENTION_MS = 4 * HOUR_MS;
export const DOWN_NODE_RETENTION_MS = 24 * HOUR_MS;
/** Bounds the commit that one step of a collection makes. The next step follows at once. */
const MAX_WRITES_PER_STEP = 5000;

/** Call when something has become history, or will become collectable with time. */
export function scheduleCollection({ state, agenda, nowMs }: Context): void {
  const schedule = state.get("collection", SINGLETON);
  if (!schedule?.dueAtMs) {
    const dueAtMs = nowMs + HISTORY_RETENTION_MS;
    state.put("collection", { ...schedule, dueAtMs, again: false });
    agenda.deadlines.set("collection:", dueAtMs);
  } else if (!schedule.again && nowMs + HISTORY_RETENTION_MS > schedule.dueAtMs) {
    state.put("collection", { ...schedule, again: true });
  }
}

/** A slot that waits for the node, or remembers having run on it, would decide differently without it. */
function isForsaken(context: Context, node: Node): boolean {
  if (node.status !== "down" || node.hold) return false;
  return [...context.state.allocationsOnNode(node.id)].every((alloc) => {
    if (keepsItsNode(context, alloc) || alloc.stopsByMs !== undefined || isStillNeeded(context.state, alloc))
      return false;
    if (!alloc.role || JOB_TYPES[alloc.jobType].neverGivesUp) return true;
    return JOB_TYPES[alloc.jobType].oncePerNode ? !hasExited(alloc) : hasExited(alloc);
  });
}

/** Its allocations, which must all have exited, become history at once, unless a disk keeps them. */
export function collectJob(context: Context, job: JobRecord): void {
  const { state } = context;
  const allocs = [...state.allocationsOfJob(job)];
  for (const alloc of allocs) if (alloc.role) saveAllocation(context, withoutRole(alloc));
  rememberEnding(state, job);
  state.delete("job", jobKey(job));
  trimVersionsOfKeptDisks(context, allocs);
  for (const { id } of allocs) settleAllocation(context, id);
}

/** What a step leaves: nothing, records that may be collected some other time, or some that it had no room for. */
type Left = "nothing" | "unripe" | "ripe";

function collectRecords(context: Context, force: boolean): Left {
  const { state, nowMs } = context;
  const limit = state.journal.length + MAX_WRITES_PER_STEP;
  const isOld = (sinceMs: number, retentionMs: number): boolean => force || nowMs - sinceMs >= retentionMs;
  let left: Left = "nothing";

  for (const node of [...state.all("node")].filter((node) => node.status === "down")) {
    if (!isOld(node.statusUpdatedAtMs, DOWN_NODE_RETENTION_MS) || !isForsaken(context, node)) left = "unripe";
    else if (state.journal.length >= limit) return "ripe";
    else removeNode(context, node, { purged: false });
  }
  for (const job of [...state.all("job")].filter(isFinished)) {
    const isRipe = isOld(job.statusUpdatedAtMs, DEAD_JOB_RETENTION_MS) && !job.versionTags?.length;
    // How a stopped parent has ended depends on its last children.
    const isOver =
      job.children.pending + job.children.running === 0 && [...state.allocationsOfJob(job)].every(hasExited);
    if (!isRipe || !isOver) left = "unripe";
    else if (state.journal.length >= limit) return "ripe";
    else collectJob(context, job);
  }
  return left;
}

/**
 * One step of a collection. With `force`, it and the steps that follow take whatever can be collected, however young.
 * History is deleted after the last.
 */
export function collect(context: Context, force: boolean): void {
  const { state, agenda, nowMs } = context;
  const schedule = state.get("collection", SINGLETON);
  const forced = force || schedule?.forced;
  const left = collectRecords(context, forced ?? false);
  trimEndedJobs(state);
  if (left === "ripe") {
    state.put("collection", { again: false, ...schedule, dueAtMs: nowMs, forced });
    agenda.deadlines.set("collection:", nowMs);
    return;
  }

  const ripeThroughMs = forced ? nowMs : nowMs - HISTORY_RETENTION_MS;
  const deleteThroughMs = Math.max(schedule?.deleteThroughMs ?? 0, ripeThroughMs);
  const again = left === "unripe" || (!forced && schedule?.again);
  const dueAtMs = again ? nowMs + HISTORY_RETENTION_MS : null;
  state.put("collection", { dueAtMs, again: false, deleteThroughMs });
  agenda.deadlines.set("collection:", dueAtMs);
}

/** The write also tells agents that allocations may have been forgotten. */
export function noteHistoryDeleted({ state }: Context, throughMs: number): void {
  const schedule = state.get("collection", SINGLETON);
  if (schedule?.deleteThroughMs === throughMs) state.put("collection", { ...schedule, deleteThroughMs: undefined });
}
