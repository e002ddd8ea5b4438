import TinyQueue from "tinyqueue";
import type { Trigger } from "../../model/evaluation.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import { FreedRoom, type WaitingJob } from "../../scheduler/index.ts";
import type { JobWatch } from "../autoscaler/watch.ts";
import type { State } from "../state/state.ts";
import { Deadlines } from "./deadlines.ts";

/** A job that is due for an evaluation. */
export interface DirtyJob extends JobRef {
  readonly priority: number;
  readonly trigger: Trigger;
  readonly nodeId?: string;
}

interface Entry {
  readonly job: DirtyJob;
  readonly key: string;
  readonly dirtySince: number;
  /** When it began to wait, or 0 if it does not wait or is due for a repair. */
  readonly arrival: number;
  readonly createIndex: number;
}

export interface NextJob {
  readonly job: DirtyJob;
  /** How many new batch allocations it may place before another job's turn. Replacements do not count. */
  readonly maxStarts: number;
}

/** These are about one job, node, allocation, shelf or variable, whose key follows the colon. */
type RecordDeadline = "progress" | "job" | "load" | "absence" | "drain" | "disk" | "shelf" | "lock";
type RegionDeadline = "silence" | "holds" | "restore" | "collection";

export type DeadlineKind = RecordDeadline | RegionDeadline;
export type DeadlineKey = `${RecordDeadline}:${string}` | `${RegionDeadline}:`;

/** Running work that has to be replaced has first call on the room that it leaves. */
const REPAIRS: ReadonlySet<Trigger> = new Set<Trigger>([
  "alloc-stop",
  "alloc-failure",
  "node-update",
  "node-drain",
  "preemption",
]);

/** Nothing in it depends on the order in which jobs were marked within one index. */
function compareEntries(a: Entry, b: Entry): number {
  return (
    b.job.priority - a.job.priority ||
    a.dirtySince - b.dirtySince ||
    a.arrival - b.arrival ||
    a.createIndex - b.createIndex ||
    (a.key < b.key ? -1 : 1)
  );
}

/** What the region has yet to do. None of it is stored: after a reload every job is dirty, which derives it again. */
export class Agenda {
  readonly deadlines = new Deadlines<DeadlineKey>();
  /** By variable, when its lock's TTL ends. */
  readonly leaseEnds = new Map<string, number>();
  /** By job, what the autoscaler has seen. */
  readonly loads = new Map<string, JobWatch>();
  readonly #state: State;
  readonly #dirty = new Map<string, Entry>();
  readonly #order = new TinyQueue<Entry>([], compareEntries);
  readonly #freedRoom: FreedRoom;
  #lastFreedAt = 0;

  constructor(state: State) {
    this.#state = state;
    this.#freedRoom = new FreedRoom(state, state.queue);
  }

  /** A job that is dirty already keeps its turn and its trigger, unless it has become more urgent. */
  markDirty(job: DirtyJob): void {
    const state = this.#state;
    const key = jobKey(job);
    if ((this.#dirty.get(key)?.job.priority ?? -1) >= job.priority) return;
    const arrival = REPAIRS.has(job.trigger) ? 0 : (state.arrivalOf(job) ?? 0);
    const entry = { job, key, dirtySince: state.nextIndex, arrival, createIndex: state.job(job)?.createIndex ?? 0 };
    this.#dirty.set(key, entry);
    this.#order.push(entry);
  }

  markClean(job: JobRef): void {
    this.#dirty.delete(jobKey(job));
  }

  isDirty(job: JobRef): boolean {
    return this.#dirty.has(jobKey(job));
  }

  /** The waiting jobs that could use it are then evaluated, in the queue's order. */
  noteFreedRoom(nodeId: string): void {
    this.#freedRoom.note(nodeId);
    this.#lastFreedAt = this.#state.nextIndex;
  }

  /** So are those that a cap may no longer hold. */
  noteEasedCap(): void {
    this.#freedRoom.offerAgain();
    this.#lastFreedAt = this.#state.nextIndex;
  }

  /** The job to evaluate next. */
  next(): DirtyJob | undefined {
    return this.#wokenJob() ?? this.#firstDirty()?.job;
  }

  /** As `next`, and the job is then no longer due. */
  take(): NextJob | undefined {
    const woken = this.#wokenJob();
    const job = woken ?? this.#firstDirty()?.job;
    if (!job) return undefined;
    const inQueue = this.#inQueue(job);
    const maxStarts = inQueue ? this.#freedRoom.startsFor(inQueue) : Infinity;
    if (woken) this.#freedRoom.advance();
    this.markClean(job);
    return { job, maxStarts };
  }

  /** It has started as many allocations as it may, and goes on when its turn comes again. */
  giveWay(job: DirtyJob): void {
    this.markClean(job);
    this.markDirty({ ...job, trigger: "queued-allocs" });
    this.#freedRoom.offerAgain();
  }

  #firstDirty(): Entry | undefined {
    for (let entry = this.#order.peek(); entry; entry = this.#order.peek()) {
      if (this.#dirty.get(entry.key) === entry) return entry;
      this.#order.pop();
    }
    return undefined;
  }

  /** The first waiting job that could use freed room, unless a dirty job comes before it. */
  #wokenJob(): DirtyJob | undefined {
    const waiting = this.#freedRoom.peek();
    if (!waiting) return undefined;
    const dirty = this.#firstDirty();
    if (dirty && !this.#comesAfter(waiting, dirty)) return undefined;
    const { namespace, jobId, priority } = waiting;
    return { namespace, jobId, priority, trigger: "queued-allocs" };
  }

  /** A dirty job that wants room has a place in the queue. Any other comes in the order in which it became due. */
  #comesAfter(waiting: WaitingJob, { job, arrival, dirtySince }: Entry): boolean {
    if (waiting.priority !== job.priority) return waiting.priority > job.priority;
    const inQueue = arrival > 0 ? this.#inQueue(job) : undefined;
    return inQueue ? this.#freedRoom.isOfferedAhead(inQueue) : dirtySince > this.#lastFreedAt;
  }

  /** As it stands in the queue or, if it has yet to get its first evaluation, would stand. */
  #inQueue(dirty: DirtyJob): WaitingJob | undefined {
    const state = this.#state;
    const job = state.queue.isEmpty ? undefined : state.job(dirty);
    const arrival = job && state.arrivalOf(job);
    if (!job || arrival === undefined) return undefined;
    const { namespace, jobId, pool, type: jobType } = job;
    const fresh = { key: jobKey(job), namespace, jobId, jobType, pool, arrival, wants: [], isGang: false };
    return { ...(state.queue.waitingJob(job) ?? fresh), priority: dirty.priority };
  }
}
