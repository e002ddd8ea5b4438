import TinyQueue from "tinyqueue";
import type { Trigger } from "../../model/evaluation.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import { FreedRoom, type WaitingJob } from "../../scheduler/index.ts";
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
  /** Its place in the queue, or 0 if it does not have to respect the queue. */
  readonly arrival: number;
  readonly createIndex: number;
}

/** These are about one job, node, allocation or shelf, whose key follows the colon. */
type RecordDeadline = "progress" | "job" | "absence" | "drain" | "disk" | "shelf";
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
    this.#freedRoom.noteEasedCap();
    this.#lastFreedAt = this.#state.nextIndex;
  }

  /** The job to evaluate next. */
  next(): DirtyJob | undefined {
    return this.#wokenJob() ?? this.#firstDirty()?.job;
  }

  /** As `next`, and the job is then no longer due. */
  take(): DirtyJob | undefined {
    const woken = this.#wokenJob();
    if (woken) this.#freedRoom.advance();
    const job = woken ?? this.#firstDirty()?.job;
    if (job) this.markClean(job);
    return job;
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
    if (dirty && this.#leadOf(waiting, dirty) <= 0) return undefined;
    const { namespace, jobId, priority } = waiting;
    return { namespace, jobId, priority, trigger: "queued-allocs" };
  }

  /** Positive if the waiting job comes first. */
  #leadOf(waiting: WaitingJob, { job, arrival, dirtySince }: Entry): number {
    if (waiting.priority !== job.priority) return waiting.priority - job.priority;
    if (arrival === 0) return dirtySince - this.#lastFreedAt;
    const state = this.#state;
    const tenant = { namespace: job.namespace, pool: state.job(job)?.pool ?? "" };
    const shareLead = state.shares.shareOf(tenant, state.nowMs) - state.shares.shareOf(waiting, state.nowMs);
    return shareLead || arrival - waiting.arrival;
  }
}
