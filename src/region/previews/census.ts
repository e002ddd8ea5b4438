import { clientStatus, isActive } from "../../model/allocation.ts";
import { addCount } from "../../model/counts.ts";
import type { JobRef } from "../../model/job-record.ts";
import { autoscalerStatuses } from "../autoscaler/status.ts";
import type { Context } from "../core/context.ts";
import type { Census, LiveScale } from "../questions.ts";

function countBy<T>(records: Iterable<T>, label: (record: T) => string): Record<string, number> {
  const counts = new Map<string, number>();
  for (const record of records) addCount(counts, label(record), 1);
  return Object.fromEntries(counts);
}

function countWhere<T>(records: Iterable<T>, test: (record: T) => boolean): number {
  let count = 0;
  for (const record of records) count += Number(test(record));
  return count;
}

export function census({ state }: Context): Census {
  const jobs = countBy(state.all("job"), (job) => job.status);
  for (const { holds, count } of state.all("shelf")) {
    const status = holds === "waiting" ? "pending" : "dead";
    jobs[status] = (jobs[status] ?? 0) + count;
  }
  return {
    nodes: countBy(state.all("node"), (node) => node.status),
    ineligibleNodes: countWhere(state.all("node"), (node) => !node.eligible),
    drainingNodes: state.indexes.drains.size,
    jobs,
    allocations: Object.fromEntries(state.indexes.allocationsByStatus),
    misplacedAllocations: state.indexes.misplacedAllocations,
    evaluations: countBy(state.all("evaluation"), (evaluation) => evaluation.status),
    deployments: countBy(state.all("deployment"), (deployment) => deployment.status),
  };
}

export const NO_ALLOCATIONS: LiveScale = { Placed: 0, Running: 0, Healthy: 0, Unhealthy: 0 };

export function groupScales(context: Context, { job }: { job: JobRef }): [string, LiveScale][] {
  const groups = new Map<string, LiveScale>();
  for (const [name, Autoscaler] of autoscalerStatuses(context, job))
    groups.set(name, { ...NO_ALLOCATIONS, Autoscaler });
  for (const alloc of context.state.allocationsOfJob(job)) {
    if (!isActive(alloc)) continue;
    const counts = groups.get(alloc.group) ?? { ...NO_ALLOCATIONS };
    groups.set(alloc.group, counts);
    counts.Placed++;
    if (clientStatus(alloc) === "running") counts.Running++;
    if (alloc.health !== undefined) counts[alloc.health === "unhealthy" ? "Unhealthy" : "Healthy"]++;
  }
  return [...groups];
}
