import { sum } from "../../model/counts.ts";
import { type JobRecord, jobKey } from "../../model/job-record.ts";
import type { Reason } from "../../model/reasons.ts";
import { estimateStarts, type WaitingJob, waitingInOrder, whyWaiting, withinCaps } from "../../scheduler/index.ts";
import type { Context } from "../core/context.ts";
import { tailsOf } from "../core/shelves.ts";
import { waitingSinceMs } from "../metrics/backlog.ts";
import type { ExplainedQueue, QueuedJob, QueuePage, QueueQuery } from "../questions.ts";
import type { State } from "../state/state.ts";

/** Putting a job in order, or explaining one, costs about as much as this many looks at a node. */
const STEPS_PER_JOB = 10;
/** Only so many at the front get an estimate. */
const MAX_ESTIMATED = 2000;

interface Entry {
  readonly job: JobRecord;
  /** Absent while its `after` blocks keep it out of the queue. */
  readonly inQueue?: { readonly waiting: WaitingJob; readonly position: number };
}

function isAsked({ namespaces, pool }: QueueQuery, of: Pick<JobRecord, "namespace" | "pool">): boolean {
  return (namespaces?.includes(of.namespace) ?? true) && (pool === null || of.pool === pool);
}

/** Positions count the jobs of every namespace, in the pool if one is asked for. */
function entriesOf(state: State, inOrder: readonly WaitingJob[], query: QueueQuery): Entry[] {
  return inOrder
    .flatMap((waiting) => {
      const job = state.job(waiting);
      return job && isAsked({ ...query, namespaces: null }, job) ? { job, waiting } : [];
    })
    .map(({ job, waiting }, before) => ({ job, inQueue: { waiting, position: before + 1 } }))
    .filter(({ job }) => isAsked(query, job));
}

function queuedJob(state: State, { job, inQueue }: Entry): QueuedJob {
  const { namespace, jobId, parentId, type, pool, priority, createIndex } = job;
  const sinceMs = waitingSinceMs(state, job);
  const position = inQueue?.position ?? null;
  return { namespace, jobId, parentId, type, pool, priority, createIndex, position, sinceMs };
}

function ordered({ state, previews, nowMs }: Context): WaitingJob[] {
  previews.begin(nowMs);
  previews.spend(state.count("evaluation") * STEPS_PER_JOB);
  return waitingInOrder(state, state.queue);
}

/** The jobs in the queue, in its order or by id. */
export function listQueue(context: Context, query: QueueQuery & { byId: boolean }): QueuePage<QueuedJob> {
  const { state } = context;
  const entries = entriesOf(state, ordered(context), query);
  if (query.byId) entries.sort((a, b) => Number(a.job.jobId > b.job.jobId) - Number(a.job.jobId < b.job.jobId));
  const jobs = entries.slice(query.offset, query.offset + query.limit).map((entry) => queuedJob(state, entry));
  return { jobs, total: entries.length };
}

/** The jobs in the queue, and after them those that their `after` blocks keep out of it, with why each waits. */
export function explainQueue(context: Context, query: QueueQuery): ExplainedQueue {
  const { state, previews, nowMs } = context;
  const inOrder = ordered(context);
  const outside = [...state.all("job")].filter((job) => job.awaits && job.status !== "dead" && isAsked(query, job));
  outside.sort((a, b) => b.priority - a.priority || a.createIndex - b.createIndex);
  const entries: Entry[] = [...entriesOf(state, inOrder, query), ...outside.map((job) => ({ job }))];
  const page = entries.slice(query.offset, query.offset + query.limit);
  previews.spend(page.length * (STEPS_PER_JOB + state.ledger.reservations.ofQueue().length));

  // Only those ahead of a job have a bearing on its start.
  const last = page.findLast(({ inQueue }) => inQueue)?.inQueue?.waiting;
  const front = inOrder.slice(0, last ? Math.min(MAX_ESTIMATED, inOrder.indexOf(last) + 1) : 0);
  const starts = estimateStarts(state, withinCaps(state, front), nowMs);

  const jobs = page.map((entry) => ({
    ...queuedJob(state, entry),
    reason: reasonOf(state, entry),
    unplaced: unplacedOf(state, entry),
    hasReserved: state.ledger.reservations.ofJob(entry.job).some(({ purpose }) => purpose === "queue"),
    startsAtMs: starts.get(jobKey(entry.job)) ?? null,
  }));
  return { jobs, total: entries.length, tails: tailsOf(state).filter((tail) => isAsked(query, tail)) };
}

function reasonOf(state: State, { job, inQueue }: Entry): Reason {
  if (inQueue) return whyWaiting(state, state.queue, inQueue.waiting);
  if (!job.awaits) throw new Error(`job ${job.jobId} waits for nothing`);
  return job.awaits;
}

function unplacedOf(state: State, { job, inQueue }: Entry): number {
  if (inQueue) return sum(Object.values(job.summary).map(({ queued }) => queued));
  return sum(state.version(job.versionId).spec.TaskGroups.map(({ Count }) => Count));
}
