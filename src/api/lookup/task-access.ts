import type { JobRef } from "../../model/job-record.ts";
import type { Variable } from "../../model/variable.ts";

/** The task on whose behalf a node asks. */
export interface TaskIdentity extends JobRef {
  readonly group: string;
  readonly task: string;
}

/** The one place that decides which variables a task's templates may read or see listed. */
export function mayReadVariable(task: TaskIdentity, variable: Pick<Variable, "namespace" | "path">): boolean {
  return variable.namespace === task.namespace;
}
