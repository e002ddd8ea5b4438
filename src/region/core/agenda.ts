import TinyQueue from "tinyqueue";
import type { Trigger } from "../../model/evaluation.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import { Deadlines } from "./deadlines.ts";

/** A job that is due for an evaluation. */
export interface DirtyJob extends JobRef {
  readonly priority: number;
  readonly trigger: Trigger;
  readonly nodeId?: string;
}

interface Queued {
  readonly job: DirtyJob;
  readonly key: string;
  readonly turn: number;
}

/** These are about one job, node or allocation, whose key follows the colon. */
type RecordDeadline = "progress" | "job" | "absence" | "drain" | "disk";
type RegionDeadline = "silence" | "holds" | "restore" | "collection";

export type DeadlineKind = RecordDeadline | RegionDeadline;
export type DeadlineKey = `${RecordDeadline}:${string}` | `${RegionDeadline}:`;

/** What the region has yet to do. None of it is stored: after a reload every job is dirty, which derives it again. */
export class Agenda {
  readonly deadlines = new Deadlines<DeadlineKey>();
  readonly #dirty = new Map<string, Queued>();
  readonly #queue = new TinyQueue<Queued>([], (a, b) => b.job.priority - a.job.priority || a.turn - b.turn);
  #turns = 0;

  get hasDirtyJobs(): boolean {
    return this.#dirty.size > 0;
  }

  /** A job that is dirty already keeps its turn and its trigger, unless it has become more urgent. */
  markDirty(job: DirtyJob): void {
    const key = jobKey(job);
    if ((this.#dirty.get(key)?.job.priority ?? -1) >= job.priority) return;
    const queued = { job, key, turn: this.#turns++ };
    this.#dirty.set(key, queued);
    this.#queue.push(queued);
  }

  markClean(job: JobRef): void {
    this.#dirty.delete(jobKey(job));
  }

  /** The most urgent one. */
  nextDirtyJob(): DirtyJob | undefined {
    for (let queued = this.#queue.peek(); queued; queued = this.#queue.peek()) {
      if (this.#dirty.get(queued.key) === queued) return queued.job;
      this.#queue.pop();
    }
    return undefined;
  }

  /** The most urgent one, which is then no longer dirty. */
  takeDirtyJob(): DirtyJob | undefined {
    const job = this.nextDirtyJob();
    if (!job) return undefined;
    this.#queue.pop();
    this.markClean(job);
    return job;
  }
}
