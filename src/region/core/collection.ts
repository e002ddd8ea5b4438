import { hasExited } from "../../model/allocation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { isFinished, type JobRecord, jobKey } from "../../model/job-record.ts";
import type { Node } from "../../model/node.ts";
import { SINGLETON } from "../../model/records.ts";
import type { FinishedShelf } from "../../model/shelf.ts";
import { HOUR_MS } from "../../model/units.ts";
import { withoutRole } from "../../scheduler/index.ts";
import type { FrontQuery } from "../../store/contract.ts";
import { aboutJob, aboutNode } from "../history/notes.ts";
import type { State } from "../state/state.ts";
import { isStillNeeded } from "./absence.ts";
import { saveAllocation, settleAllocation } from "./allocations.ts";
import type { Context } from "./context.ts";
import { rememberEnding, trimEndedJobs } from "./ended-jobs.ts";
import { keepsItsNode, trimVersionsOfKeptDisks } from "./kept-disks.ts";
import { removeNode } from "./nodes.ts";
import { hasLogins, sweepExpired } from "./revocations.ts";
import { isStillShelved, takeOffShelf } from "./shelves.ts";

/** A retired record is kept for at least this long, and for at most twice as long. */
const RETIRED_RETENTION_MS = HOUR_MS;
/** Why a long batch job's work failed is often asked the next day. It goes with the first collection after that. */
const BATCH_RETIRED_RETENTION_MS = 24 * HOUR_MS;
const DEAD_JOB_RETENTION_MS = 4 * HOUR_MS;
const DOWN_NODE_RETENTION_MS = 24 * HOUR_MS;
/** Bounds the commit that one step of a collection makes. The next step follows at once. */
const MAX_WRITES_PER_STEP = 5000;
const SHELVED_PER_STEP = 1000;
/** The share of the limit on finished children that goes at once when they pass it. */
const EARLY_SHARE = 0.001;

/** Call when something has become retired, or will become collectable with time. */
export function scheduleCollection({ state, agenda, nowMs }: Context): void {
  const schedule = state.get("collection", SINGLETON);
  if (!schedule?.dueAtMs) {
    const dueAtMs = nowMs + RETIRED_RETENTION_MS;
    state.put("collection", { ...schedule, dueAtMs, again: false });
    agenda.deadlines.set("collection:", dueAtMs);
  } else if (!schedule.again && nowMs + RETIRED_RETENTION_MS > schedule.dueAtMs) {
    state.put("collection", { ...schedule, again: true });
  }
}

/** A slot that waits for the node, or remembers having run on it, would decide differently without it. So would a volume's jobs. */
function isForsaken(context: Context, node: Node): boolean {
  if (node.status !== "down" || node.hold || node.volumes) return false;
  return [...context.state.allocationsOnNode(node.id)].every((alloc) => {
    if (keepsItsNode(context, alloc) || alloc.stopsByMs !== undefined || isStillNeeded(context.state, alloc))
      return false;
    if (!alloc.role || JOB_TYPES[alloc.jobType].neverGivesUp) return true;
    return JOB_TYPES[alloc.jobType].oncePerNode ? !hasExited(alloc) : hasExited(alloc);
  });
}

/** Its allocations, which must all have exited, become retired at once, unless a disk keeps them. */
function collectJob(context: Context, job: JobRecord): void {
  const { state } = context;
  const allocs = [...state.allocationsOfJob(job)];
  for (const alloc of allocs) if (alloc.role) saveAllocation(context, withoutRole(alloc));
  rememberEnding(state, job);
  state.delete("job", jobKey(job));
  if (!job.parentId) context.notes.push({ type: "job", ...aboutJob(job), message: "The finished job was collected" });
  trimVersionsOfKeptDisks(context, allocs);
  for (const { id } of allocs) settleAllocation(context, id);
}

function collectNode(context: Context, node: Node): void {
  removeNode(context, node, { purged: false });
  context.notes.push({ type: "node", ...aboutNode(node), message: `Node ${node.name}, which was down, was collected` });
}

/** What a step leaves: nothing, records that may be collected some other time, or some that it had no room for. */
type Left = "nothing" | "unripe" | "ripe";

function collectRecords(context: Context, force: boolean): Left {
  const { state, nowMs } = context;
  const limit = state.journal.length + MAX_WRITES_PER_STEP;
  const isOld = (sinceMs: number, retentionMs: number): boolean => force || nowMs - sinceMs >= retentionMs;
  sweepExpired(context);
  let left: Left = hasLogins(context) ? "unripe" : "nothing";

  for (const node of [...state.all("node")].filter((node) => node.status === "down")) {
    if (!isOld(node.statusUpdatedAtMs, DOWN_NODE_RETENTION_MS) || !isForsaken(context, node)) left = "unripe";
    else if (state.journal.length >= limit) return "ripe";
    else collectNode(context, node);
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
 * Shelved children go after the last, and then retired records are deleted.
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

  const shelves = finishedShelves(state);
  for (const shelf of shelves) ripen(state, shelf, forced ? nowMs : nowMs - DEAD_JOB_RETENTION_MS);
  const ripeThroughMs = forced ? nowMs : nowMs - RETIRED_RETENTION_MS;
  const deleteThroughMs = Math.max(schedule?.deleteThroughMs ?? 0, ripeThroughMs);
  const batchRipeThroughMs = forced ? nowMs : nowMs - BATCH_RETIRED_RETENTION_MS;
  const deleteBatchThroughMs = Math.max(schedule?.deleteBatchThroughMs ?? 0, batchRipeThroughMs);
  const again = left === "unripe" || shelves.length > 0 || (!forced && schedule?.again);
  const dueAtMs = again ? nowMs + RETIRED_RETENTION_MS : null;
  state.put("collection", { dueAtMs, again: false, deleteThroughMs, deleteBatchThroughMs });
  agenda.deadlines.set("collection:", dueAtMs);
}

/** The write also tells agents that allocations may have been forgotten. */
export function noteRetiredDeleted({ state }: Context, throughMs: number): void {
  const schedule = state.get("collection", SINGLETON);
  if (schedule?.deleteThroughMs === throughMs) state.put("collection", { ...schedule, deleteThroughMs: undefined });
}

export function finishedShelves(state: State): FinishedShelf[] {
  return [...state.all("shelf")].filter((shelf) => shelf.holds === "finished");
}

/** Has the children that finished by this time collected, in steps of their own. */
export function ripen(state: State, shelf: FinishedShelf, throughMs: number): void {
  state.put("shelf", { ...shelf, ripeThroughMs: Math.max(shelf.ripeThroughMs ?? 0, throughMs) });
}

/** The one that has to give way, if the region keeps more finished children than it may. */
function overfullShelf(state: State): FinishedShelf | undefined {
  const shelves = finishedShelves(state);
  const limits = state.shelfLimits.finished;
  const isPassed = (measure: "count" | "bytes"): boolean =>
    shelves.reduce((sum, shelf) => sum + shelf[measure], 0) > limits[measure];
  const measure = (["count", "bytes"] as const).find(isPassed);
  return measure && shelves.sort((a, b) => b[measure] - a[measure])[0];
}

export function finishedToRead({ state, agenda }: Pick<Context, "state" | "agenda">): FrontQuery | undefined {
  if (state.count("shelf") === 0) return undefined;
  const mayBeRead = (shelf: FinishedShelf): boolean => !agenda.deadlines.has(`shelf:${shelf.name}`);
  const ripe = finishedShelves(state).find((shelf) => shelf.ripeThroughMs !== undefined && mayBeRead(shelf));
  if (ripe) return { shelf: ripe.name, most: SHELVED_PER_STEP, whole: false };
  const overfull = overfullShelf(state);
  const most = Math.ceil(state.shelfLimits.finished.count * EARLY_SHARE);
  return overfull && mayBeRead(overfull) ? { shelf: overfull.name, most, whole: false } : undefined;
}

/** Takes what `finishedToRead` asked for. The children's allocations and versions are retired from then on. */
export function collectShelved(context: Context, shelf: FinishedShelf, front: readonly JobRecord[]): void {
  const { state } = context;
  const { ripeThroughMs = overfullShelf(state) === shelf ? Infinity : -Infinity } = shelf;
  const ripe = front.filter(({ statusUpdatedAtMs }) => statusUpdatedAtMs <= ripeThroughMs);
  if (ripe.length < front.length) state.put("shelf", { ...shelf, ripeThroughMs: undefined });
  for (const child of ripe.filter((each) => isStillShelved(state, each))) {
    takeOffShelf(state, child);
    state.delete("job", jobKey(child), child);
  }
}
