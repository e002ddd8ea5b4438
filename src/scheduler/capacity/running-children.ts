import { type Allocation, hasExited } from "../../model/allocation.ts";
import { addCount } from "../../model/counts.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import type { LedgerSource } from "./ledger.ts";

/**
 * Whether a cap counts it as running. One on a silent node counts until it is given up, so that its repair is never
 * held, and no longer, as word of its exit may never come.
 */
export function countsAsRunning(alloc: Allocation | undefined): boolean {
  if (!alloc || hasExited(alloc)) return false;
  if (alloc.absence !== "lost" || alloc.stopsByMs !== undefined) return true;
  return alloc.desired === "run" && !JOB_TYPES[alloc.jobType].onEveryNode;
}

interface RunningChild {
  readonly parentKey: string;
  allocations: number;
}

/** Which dispatched jobs have an allocation that counts as running. The region tells it of each one that changes. */
export class RunningChildren {
  readonly #source: LedgerSource;
  /** By job key, like the counts. */
  readonly #children = new Map<string, RunningChild>();
  readonly #countOfParent = new Map<string, number>();
  /** By id, those that run and have yet to be counted, as that needs their versions to be loaded. */
  readonly #uncounted = new Map<string, Allocation>();

  constructor(source: LedgerSource) {
    this.#source = source;
  }

  has(child: JobRef): boolean {
    this.#catchUp();
    return this.#children.has(jobKey(child));
  }

  countOf(parent: JobRef): number {
    this.#catchUp();
    return this.#countOfParent.get(jobKey(parent)) ?? 0;
  }

  noteAllocation(before: Allocation | undefined, after: Allocation | undefined): void {
    const alloc = after ?? before;
    if (!alloc || !JOB_TYPES[alloc.jobType].runsToCompletion) return;
    const wasCounted = !this.#uncounted.delete(alloc.id) && countsAsRunning(before);
    if (wasCounted === countsAsRunning(after)) return;
    if (wasCounted) this.#remove(alloc);
    else this.#uncounted.set(alloc.id, alloc);
  }

  #catchUp(): void {
    for (const alloc of this.#uncounted.values()) this.#add(alloc);
    this.#uncounted.clear();
  }

  /** Its version names the parent, even once the child has been purged. */
  #add(alloc: Allocation): void {
    const child = this.#children.get(jobKey(alloc));
    if (child) {
      child.allocations++;
      return;
    }
    const { spec } = this.#source.demandOf(alloc).version;
    if (!spec.Dispatched) return;
    const parentKey = jobKey({ namespace: alloc.namespace, jobId: spec.ParentID });
    this.#children.set(jobKey(alloc), { parentKey, allocations: 1 });
    addCount(this.#countOfParent, parentKey, 1);
  }

  #remove(alloc: Allocation): void {
    const child = this.#children.get(jobKey(alloc));
    if (!child || --child.allocations > 0) return;
    this.#children.delete(jobKey(alloc));
    addCount(this.#countOfParent, child.parentKey, -1);
  }
}
