import type { Evaluation, Want } from "../../model/evaluation.ts";
import type { JobType } from "../../model/job/job.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import { own } from "../../model/own.ts";
import { type Demand, shapeKey } from "../capacity/demand.ts";
import type { Tenant } from "../capacity/fair-shares.ts";
import { capScope, holdsNothing } from "./caps.ts";
import type { ClusterView } from "./view.ts";

export interface WaitingJob extends JobRef, Tenant {
  readonly key: string;
  readonly jobType: JobType;
  readonly priority: number;
  /** The index at which it began to wait. */
  readonly arrival: number;
  readonly wants: readonly Want[];
  /** It has `all_at_once`. */
  readonly isGang: boolean;
}

/** The order of one namespace's jobs: by priority, then by arrival. Negative if `a` is ahead. */
export function compareWaiting(a: WaitingJob, b: WaitingJob): number {
  return b.priority - a.priority || a.arrival - b.arrival || (a.key < b.key ? -1 : Number(a.key > b.key));
}

/**
 * Waiting jobs that want the same under the same caps, in order. Room that is of no use to one is of none to those behind
 * it, and a cap that holds one holds them all. A job stays in its line whichever of the two it lacks.
 */
export class Line {
  readonly key: string;
  readonly #jobs: WaitingJob[] = [];

  constructor(key: string) {
    this.key = key;
  }

  get isEmpty(): boolean {
    return this.#jobs.length === 0;
  }

  /** The job behind `job`, which need not be in the line any more. Without one, the first. */
  after(job: WaitingJob | undefined): WaitingJob | undefined {
    return this.#jobs[job ? this.#countThrough(job) : 0];
  }

  front(count: number): WaitingJob[] {
    return this.#jobs.slice(0, count);
  }

  add(job: WaitingJob): void {
    this.#jobs.splice(this.#countThrough(job), 0, job);
  }

  remove(job: WaitingJob): void {
    this.#jobs.splice(this.#countThrough(job) - 1, 1);
  }

  /** How many are no further back than this one. */
  #countThrough(job: WaitingJob): number {
    let [low, high] = [0, this.#jobs.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (compareWaiting(this.#jobs[middle] ?? job, job) <= 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/** The jobs that have a blocked evaluation. All that orders them is stored in it, so no reload or preview changes that. */
export class Queue {
  readonly #view: ClusterView;
  /** The blocked evaluations, by job. */
  readonly #blocked = new Map<string, Evaluation>();
  readonly #lines = new Map<string, Line>();
  readonly #inLine = new Map<string, readonly [WaitingJob, Line]>();
  /** The jobs that have yet to be put in their lines, as that needs their versions to be loaded. */
  readonly #unsorted = new Set<string>();

  constructor(view: ClusterView) {
    this.#view = view;
  }

  get isEmpty(): boolean {
    return this.#blocked.size === 0;
  }

  noteEvaluation(before: Evaluation | undefined, after: Evaluation | undefined): void {
    if (before?.status === "blocked") {
      this.#blocked.delete(jobKey(before));
      this.#unsorted.add(jobKey(before));
    }
    if (after?.status === "blocked") {
      this.#blocked.set(jobKey(after), after);
      this.#unsorted.add(jobKey(after));
    }
  }

  blockedEvaluation(job: JobRef): Evaluation | undefined {
    return this.#blocked.get(jobKey(job));
  }

  blockedEvaluations(): Iterable<Evaluation> {
    return this.#blocked.values();
  }

  waitingJob(job: JobRef): WaitingJob | undefined {
    this.lines();
    return this.#inLine.get(jobKey(job))?.[0];
  }

  firstInLineOf(job: WaitingJob): WaitingJob {
    this.lines();
    return this.#inLine.get(job.key)?.[1].after(undefined) ?? job;
  }

  /** The first `count` of each line, by priority and arrival. */
  front(count: number): WaitingJob[] {
    return [...this.lines().values()].flatMap((line) => line.front(count)).sort(compareWaiting);
  }

  lines(): ReadonlyMap<string, Line> {
    for (const key of this.#unsorted) this.#sort(key);
    this.#unsorted.clear();
    return this.#lines;
  }

  #sort(key: string): void {
    const [before, oldLine] = this.#inLine.get(key) ?? [];
    if (before) oldLine?.remove(before);
    if (oldLine?.isEmpty) this.#lines.delete(oldLine.key);
    this.#inLine.delete(key);

    const blocked = this.#blocked.get(key);
    if (!blocked) return;
    const { namespace, jobId, jobType, priority, arrival = 0, wants = [] } = blocked;
    const [demand] = wants.flatMap(({ versionId, group }) => this.#view.demandsOf(versionId).get(group) ?? []);
    const { NodePool: pool = "", AllAtOnce: isGang = false } = demand?.version.spec ?? {};
    const job = { key, namespace, jobId, jobType, pool, priority, arrival, wants, isGang };
    const lineKey = this.#sharedWant(blocked) ?? key;
    const line = this.#lines.get(lineKey) ?? new Line(lineKey);
    line.add(job);
    this.#lines.set(lineKey, line);
    this.#inLine.set(key, [job, line]);
  }

  /** Undefined if what will do for the job depends on what it holds already. It then has a line of its own. */
  #sharedWant(blocked: Evaluation): string | undefined {
    const { jobType, wants = [] } = blocked;
    const keys = wants.map(({ kind, versionId, group }) => {
      const demand = this.#view.demandsOf(versionId).get(group);
      const isShared = kind === "new" || (kind === "replacement" && holdsNothing(this.#view, blocked));
      if (!demand || !isShared || demand.volumeClaims) return undefined;
      const gang = demand.version.spec.AllAtOnce && gangKey(demand, own(blocked.failures ?? {}, group)?.unplaced);
      return `${kind} ${capScope(demand)} ${demand.timeLimitMs} ${gang} ${shapeKey(demand)}`;
    });
    if (keys.length === 0 || keys.includes(undefined)) return undefined;
    return `${jobType} ${this.#view.runningChildren.has(blocked)} ${keys.join()}`;
  }
}

/** All else that decides whether a gang fits. One that runs in part has neighbours of its own. */
function gangKey({ version, group, distinct }: Demand, unplaced: number | undefined): string {
  const rules = distinct.map(({ text, wholeJob }) => [text, wholeJob]);
  return unplaced === group.Count ? JSON.stringify([unplaced, rules]) : jobKey(version);
}
