import { type Allocation, hasExited } from "../../model/allocation.ts";
import { addCount } from "../../model/counts.ts";
import { isFinished, type JobRecord, type JobVersion, jobKey } from "../../model/job-record.ts";
import type { Kind, Records } from "../../model/records.ts";
import { awaitsFirstPlace, tokenKey } from "../../model/shelf.ts";
import { MultiIndex } from "./multi-index.ts";

type Upkeep<T> = (key: string, before: T | undefined, after: T | undefined) => void;

/** Whether it has tasks or a disk on its node. */
export function isOnNode(alloc: Allocation | undefined): boolean {
  return alloc !== undefined && (!hasExited(alloc) || alloc.diskBytes !== undefined);
}

export function tokenOf({ spec }: JobVersion): string | undefined {
  const { Namespace, ParentID, DispatchIdempotencyToken } = spec;
  return DispatchIdempotencyToken
    ? tokenKey({ namespace: Namespace, jobId: ParentID }, DispatchIdempotencyToken)
    : undefined;
}

/** Ways to find the dispatched and periodic children in memory without looking at them all. All of it is derived. */
export class Children {
  readonly #jobs: ReadonlyMap<string, JobRecord>;
  /** By job key, like the next. */
  readonly #spent = new Map<string, JobRecord>();
  readonly #allocationsOnNodes = new Map<string, number>();
  /** By the name of the tail. */
  readonly #headSizes = new Map<string, number>();
  readonly #versionsByToken = new MultiIndex<JobVersion>();

  readonly #upkeep: { [K in Kind]?: Upkeep<Records[K]> } = {
    job: (key, before, after) => {
      this.#countInHead(before, -1);
      this.#countInHead(after, 1);
      this.#judge(key);
    },
    allocation: (_key, before, after) => this.#allocation(before, after),
    version: (key, before, after) => this.#version(key, before, after),
  };

  constructor(jobs: ReadonlyMap<string, JobRecord>) {
    this.#jobs = jobs;
  }

  update<K extends Kind>(kind: K, key: string, before: Records[K] | undefined, after: Records[K] | undefined): void {
    this.#upkeep[kind]?.(key, before, after);
  }

  /** Those that have finished, and have no tag, no children of their own and nothing left on a node. */
  spent(): JobRecord[] {
    return [...this.#spent.values()].sort((a, b) => a.createIndex - b.createIndex);
  }

  /** How many wait in memory, ahead of a tail that may be empty. */
  headSize(tail: string): number {
    return this.#headSizes.get(tail) ?? 0;
  }

  /** Takes what `tokenKey` gives. */
  dispatchedWith(token: string): JobRecord | undefined {
    for (const version of this.#versionsByToken.get(token).values()) {
      const child = this.#jobs.get(jobKey(version));
      if (child?.versionId === version.id) return child;
    }
    return undefined;
  }

  #countInHead(job: JobRecord | undefined, change: 1 | -1): void {
    if (job && awaitsFirstPlace(job)) addCount(this.#headSizes, job.tail, change);
  }

  #allocation(before: Allocation | undefined, after: Allocation | undefined): void {
    const alloc = after ?? before;
    const change = Number(isOnNode(after)) - Number(isOnNode(before));
    if (!alloc || change === 0) return;
    const key = jobKey(alloc);
    addCount(this.#allocationsOnNodes, key, change);
    this.#judge(key);
  }

  #version(key: string, before: JobVersion | undefined, after: JobVersion | undefined): void {
    const version = after ?? before;
    const token = version && tokenOf(version);
    if (!token) return;
    if (after) this.#versionsByToken.set(token, key, after);
    else this.#versionsByToken.delete(token, key);
  }

  #judge(key: string): void {
    const job = this.#jobs.get(key);
    const isDone = job?.parentId && isFinished(job) && !job.periodic && !job.versionTags?.length;
    if (isDone && !this.#allocationsOnNodes.has(key)) this.#spent.set(key, job);
    else this.#spent.delete(key);
  }
}
