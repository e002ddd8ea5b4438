import { hasExited } from "../../model/allocation.ts";
import { type JobRecord, jobKey, runsToCompletion } from "../../model/job-record.ts";
import type { Node } from "../../model/node.ts";
import { SINGLETON } from "../../model/records.ts";
import { isStillNeeded } from "./absence.ts";
import { saveAllocation } from "./allocations.ts";
import type { Context } from "./context.ts";
import { keepsItsNode, trimVersionsOfKeptDisks } from "./kept-disks.ts";
import { removeNode } from "./nodes.ts";

const HOUR_MS = 3_600_000;
/** History is kept for at least this long, and for at most twice as long. */
export const HISTORY_RETENTION_MS = HOUR_MS;
export const DEAD_JOB_RETENTION_MS = 4 * HOUR_MS;
export const DOWN_NODE_RETENTION_MS = 24 * HOUR_MS;
/** Bounds the commit that one collection makes. The rest waits for the next. */
const MAX_RECORDS_PER_COLLECTION = 10_000;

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

/** A service that has given up is kept, as its slots remember that, and an operator will want to see it. */
function isFinished(job: JobRecord): boolean {
  return job.status === "dead" && (job.stop || runsToCompletion(job.type));
}

/** A slot that waits for the node, or remembers having run on it, would decide differently without it. */
function isForsaken(context: Context, node: Node): boolean {
  if (node.status !== "down" || node.hold) return false;
  return [...context.state.allocationsOnNode(node.id)].every((alloc) => {
    if (keepsItsNode(context, alloc) || alloc.stopsByMs !== undefined || isStillNeeded(context.state, alloc))
      return false;
    if (!alloc.role || alloc.jobType === "system") return true;
    return alloc.jobType === "sysbatch" ? !hasExited(alloc) : hasExited(alloc);
  });
}

/** `force` collects whatever can be collected, however young. */
export function collect(context: Context, force: boolean): void {
  const { state, agenda, nowMs } = context;
  const limit = state.journal.length + MAX_RECORDS_PER_COLLECTION;
  const isRipe = (sinceMs: number, retentionMs: number): boolean =>
    state.journal.length < limit && (force || nowMs - sinceMs >= retentionMs);
  let again = !force && (state.get("collection", SINGLETON)?.again ?? false);

  for (const node of [...state.all("node")].filter((node) => node.status === "down")) {
    if (isForsaken(context, node) && isRipe(node.statusUpdatedAtMs, DOWN_NODE_RETENTION_MS)) {
      removeNode(context, node, { purged: false });
    } else again = true;
  }
  for (const job of [...state.all("job")].filter(isFinished)) {
    const allocs = [...state.allocationsOfJob(job)];
    if (!job.versionTags?.length && allocs.every(hasExited) && isRipe(job.statusUpdatedAtMs, DEAD_JOB_RETENTION_MS)) {
      for (const alloc of allocs) if (alloc.role) saveAllocation(context, { ...alloc, role: undefined });
      state.delete("job", jobKey(job));
      trimVersionsOfKeptDisks(context, allocs);
    } else again = true;
  }

  const ripeThroughMs = force ? nowMs : nowMs - HISTORY_RETENTION_MS;
  const deleteThroughMs = Math.max(state.get("collection", SINGLETON)?.deleteThroughMs ?? 0, ripeThroughMs);
  const dueAtMs = again ? nowMs + HISTORY_RETENTION_MS : null;
  state.put("collection", { dueAtMs, again: false, deleteThroughMs });
  agenda.deadlines.set("collection:", dueAtMs);
}

/** The write also tells agents that allocations may have been forgotten. */
export function noteHistoryDeleted({ state }: Context, throughMs: number): void {
  const schedule = state.get("collection", SINGLETON);
  if (schedule?.deleteThroughMs === throughMs) state.put("collection", { ...schedule, deleteThroughMs: undefined });
}
