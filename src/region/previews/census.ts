import { clientStatus } from "../../model/allocation.ts";
import type { Context } from "../core/context.ts";
import type { Census } from "../questions.ts";

function countBy<T>(records: Iterable<T>, label: (record: T) => string): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const record of records) counts[label(record)] = (counts[label(record)] ?? 0) + 1;
  return counts;
}

function countWhere<T>(records: Iterable<T>, test: (record: T) => boolean): number {
  let count = 0;
  for (const record of records) count += Number(test(record));
  return count;
}

export function census({ state }: Context): Census {
  return {
    nodes: countBy(state.all("node"), (node) => node.status),
    ineligibleNodes: countWhere(state.all("node"), (node) => !node.eligible),
    drainingNodes: countWhere(state.all("node"), (node) => node.drain !== null),
    jobs: countBy(state.all("job"), (job) => job.status),
    allocations: countBy(state.all("allocation"), clientStatus),
    misplacedAllocations: countWhere(state.all("allocation"), (alloc) => alloc.misplaced !== undefined),
    evaluations: countBy(state.all("evaluation"), (evaluation) => evaluation.status),
    deployments: countBy(state.all("deployment"), (deployment) => deployment.status),
  };
}
