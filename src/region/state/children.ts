import { type Allocation, hasExited } from "../../model/allocation.ts";
import { addCount } from "../../model/counts.ts";
import { isFinished, type JobRecord, type JobRef, type JobVersion, jobKey } from "../../model/job-record.ts";
import type { Kind, Records } from "../../model/records.ts";
import { MultiIndex } from "./multi-index.ts";

type Upkeep<T> = (key: string, before: T | undefined, after: T | undefined) => void;

/** Whether it has tasks or a disk on its node. */
function isOnNode(alloc: Allocation | undefined): boolean {
  return alloc !== undefined && (!hasExited(alloc) || alloc.diskBytes !== undefined);
}

/** The order comes from the records alone, so that neither a rollback nor a reload changes it. */
function finishedBefore(a: JobRecord, b: JobRecord): boolean {
  if (a.statusUpdatedAtMs !== b.statusUpdatedAtMs) return a.statusUpdatedAtMs < b.statusUpdatedAtMs;
  return a.createIndex === b.createIndex ? jobKey(a) < jobKey(b) : a.createIndex < b.createIndex;
}

/** A namespace's name has no slash, and the length shows where the job's id ends. */
function tokenKey({ namespace, jobId }: JobRef, token: string): string {
  return `${namespace}/${jobId.length}/${jobId}${token}`;
}

/** Ways to find dispatched and periodic children without looking at them all. All of it is derived. */
export class Children {
  readonly #jobs: ReadonlyMap<string, JobRecord>;
  /** The children that may be collected early, in the order in which they finished. */
  readonly #spent: JobRecord[] = [];
  /** By job key. */
  readonly #allocationsOnNodes = new Map<string, number>();
  readonly #versionsByToken = new MultiIndex<JobVersion>();

  readonly #upkeep: { [K in Kind]?: Upkeep<Records[K]> } = {
    job: (_key, before, after) => {
      this.#unlist(before);
      this.#list(after);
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

  /** The child that finished first, of those that have no tag and nothing left on a node. */
  oldestSpent(): JobRecord | undefined {
    return this.#spent[0];
  }

  dispatchedWith(parent: JobRef, idempotencyToken: string): JobRecord | undefined {
    for (const version of this.#versionsByToken.get(tokenKey(parent, idempotencyToken)).values()) {
      const child = this.#jobs.get(jobKey(version));
      if (child?.versionId === version.id) return child;
    }
    return undefined;
  }

  #allocation(before: Allocation | undefined, after: Allocation | undefined): void {
    const alloc = after ?? before;
    const change = Number(isOnNode(after)) - Number(isOnNode(before));
    if (!alloc || change === 0) return;
    const key = jobKey(alloc);
    const job = this.#jobs.get(key);
    this.#unlist(job);
    addCount(this.#allocationsOnNodes, key, change);
    this.#list(job);
  }

  #version(key: string, before: JobVersion | undefined, after: JobVersion | undefined): void {
    const spec = (after ?? before)?.spec;
    if (!spec?.DispatchIdempotencyToken) return;
    const token = tokenKey({ namespace: spec.Namespace, jobId: spec.ParentID }, spec.DispatchIdempotencyToken);
    if (after) this.#versionsByToken.set(token, key, after);
    else this.#versionsByToken.delete(token, key);
  }

  #isSpent(job: JobRecord): boolean {
    if (!job.parentId || !isFinished(job) || job.versionTags?.length) return false;
    return !this.#allocationsOnNodes.has(jobKey(job));
  }

  #list(job: JobRecord | undefined): void {
    if (job && this.#isSpent(job)) this.#spent.splice(this.#positionOf(job), 0, job);
  }

  #unlist(job: JobRecord | undefined): void {
    if (job && this.#isSpent(job)) this.#spent.splice(this.#positionOf(job), 1);
  }

  /** How many of the spent children finished before this one. */
  #positionOf(job: JobRecord): number {
    let [low, high] = [0, this.#spent.length];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      const other = this.#spent[middle];
      if (other && finishedBefore(other, job)) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
