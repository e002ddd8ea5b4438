import { addCount } from "../../model/counts.ts";
import type { Context } from "../core/context.ts";
import type { Census } from "../questions.ts";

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
