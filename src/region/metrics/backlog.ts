import { sum } from "../../model/counts.ts";
import { type JobRecord, jobKey } from "../../model/job-record.ts";
import type { Context } from "../core/context.ts";
import { hasKeptDisk } from "../core/kept-disks.ts";
import { tailsOf } from "../core/shelves.ts";
import type { State } from "../state/state.ts";
import { isIn, type Namespaces } from "./scrape.ts";

/** What waits in one namespace, for room or for an operator. */
export interface NamespaceBacklog {
  readonly namespace: string;
  /** Those in tails included. */
  queuedJobs: number;
  queuedAllocations: number;
  oldestQueuedAtMs: number | null;
  keptDisks: number;
  keptDiskBytes: number;
}

/** What the queue asks of one pool in one datacenter. Work that may go to several counts in each. */
export interface UnmetDemand {
  readonly datacenter: string;
  readonly pool: string;
  cpuMhz: number;
  memoryMb: number;
}

export interface Backlog {
  readonly namespaces: readonly NamespaceBacklog[];
  readonly unmet: readonly UnmetDemand[];
}

export function waitingSinceMs(state: State, job: JobRecord): number {
  const hasRun = state.indexes.allocationsOfJob.get(jobKey(job)).size > 0;
  return (hasRun ? state.queue.blockedEvaluation(job)?.createdAtMs : undefined) ?? job.submittedAtMs;
}

function unmetDemand(state: State): UnmetDemand[] {
  const unmet = new Map<string, UnmetDemand>();
  for (const evaluation of state.queue.blockedEvaluations()) {
    const demands = state.demandsOf(state.job(evaluation)?.versionId ?? evaluation.versionId);
    for (const [group, { pool, nodesAvailable, unplaced }] of Object.entries(evaluation.failures ?? {})) {
      const amounts = demands.get(group)?.amounts;
      for (const datacenter of Object.keys(nodesAvailable)) {
        const key = `${pool}/${datacenter}`;
        const total = unmet.get(key) ?? { datacenter, pool, cpuMhz: 0, memoryMb: 0 };
        total.cpuMhz += unplaced * (amounts?.cpu ?? 0);
        total.memoryMb += unplaced * (amounts?.memory ?? 0);
        unmet.set(key, total);
      }
    }
  }
  return [...unmet.values()];
}

export function backlog({ state }: Context, scope: Namespaces): Backlog {
  const nothing = { queuedJobs: 0, queuedAllocations: 0, oldestQueuedAtMs: null, keptDisks: 0, keptDiskBytes: 0 };
  const all = Array.from(state.all("namespace"), ({ name }): NamespaceBacklog => ({ namespace: name, ...nothing }));
  const shown = new Map(all.filter(isIn(scope)).map((entry) => [entry.namespace, entry]));
  for (const evaluation of state.queue.blockedEvaluations()) {
    const [entry, job] = [shown.get(evaluation.namespace), state.job(evaluation)];
    if (!entry || !job) continue;
    entry.queuedJobs++;
    entry.queuedAllocations += sum(Object.values(job.summary).map(({ queued }) => queued));
    entry.oldestQueuedAtMs = Math.min(entry.oldestQueuedAtMs ?? Infinity, waitingSinceMs(state, job));
  }
  for (const { namespace, count } of tailsOf(state)) {
    const entry = shown.get(namespace);
    if (entry) entry.queuedJobs += count;
  }
  for (const alloc of state.allocations()) {
    const entry = hasKeptDisk(state, alloc) && shown.get(alloc.namespace);
    if (!entry) continue;
    entry.keptDisks++;
    entry.keptDiskBytes += alloc.diskBytes ?? 0;
  }
  return { namespaces: [...shown.values()], unmet: scope.namespaces === null ? unmetDemand(state) : [] };
}
