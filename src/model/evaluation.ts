import type { JobType } from "./job/job.ts";
import type { JobRef } from "./job-record.ts";
import type { Reason } from "./reasons.ts";
import type { Stamped } from "./stamped.ts";

export type Trigger =
  | "job-register"
  | "job-deregister"
  | "job-scaling"
  | "periodic-job"
  | "node-update"
  | "node-drain"
  | "alloc-stop"
  | "alloc-failure"
  | "deployment-watcher"
  | "queued-allocs"
  | "preemption"
  | "max-disconnect-timeout"
  | "rebalance"
  | "scheduled";

/** How the nodes were narrowed down for one group. Counts are of nodes. */
export interface PlacementMetrics {
  readonly pool: string;
  /** Ready and eligible, in the job's pool and datacenters. */
  readonly nodesEvaluated: number;
  readonly nodesInPool: number;
  /** `nodesEvaluated` by datacenter; a datacenter that the job names and that has none is listed with 0. */
  readonly nodesAvailable: Readonly<Record<string, number>>;
  readonly nodesFiltered: number;
  readonly constraintFiltered: Readonly<Record<string, number>>;
  readonly nodesExhausted: number;
  readonly dimensionExhausted: Readonly<Record<string, number>>;
}

export interface PlacementFailure extends PlacementMetrics {
  /** How many allocations found no place. */
  readonly unplaced: number;
  /** Set where the counts do not tell it. */
  readonly cause?: Reason;
}

/** What a blocked job waits for: a place for one group of one version. */
export interface Want {
  readonly versionId: number;
  readonly group: string;
  /**
   * A `replacement` may use what its own job holds, and a `move` only what other moves leave. With `anything`, it was
   * not a node's room that it lacked, and any room that comes free may end its wait.
   */
  readonly kind: "new" | "replacement" | "move" | "anything";
  /** When the job was last evaluated, a cap held this back, and no room was looked for. */
  readonly capped?: true;
}

/** How many of a group's allocations an evaluation treated in each way. A count of zero is left out. */
export type PlanCounts = {
  readonly [Column in
    | "ignore"
    | "place"
    | "migrate"
    | "stop"
    | "inPlace"
    | "destructive"
    | "canary"
    | "preemptions"]?: number;
};

export interface Evaluation extends Stamped, JobRef {
  readonly id: string;
  readonly jobType: JobType;
  readonly priority: number;
  readonly trigger: Trigger;
  readonly status: "pending" | "blocked" | "complete" | "failed" | "canceled";
  readonly description: string;
  readonly versionId: number;
  readonly createdAtMs: number;
  readonly modifiedAtMs: number;
  readonly nodeId?: string;
  readonly deploymentId?: string;
  readonly previousId?: string;
  readonly blockedId?: string;
  /** By group name. */
  readonly failures?: Readonly<Record<string, PlacementFailure>>;
  /** Of a blocked one: the index at which its job began to wait. The queue is ordered by priority, and then by this. */
  readonly arrival?: number;
  readonly wants?: readonly Want[];
  /** By group name, for the allocations that it placed. */
  readonly metrics?: Readonly<Record<string, PlacementMetrics>>;
  /** By group name. */
  readonly counts?: Readonly<Record<string, PlanCounts>>;
}

/** Open evaluations are held in memory; the others are retired. */
export function isOpen(evaluation: Evaluation): boolean {
  return evaluation.status === "pending" || evaluation.status === "blocked";
}

export function causeOf({
  cause,
  pool,
  nodesInPool,
  constraintFiltered,
  dimensionExhausted,
}: PlacementFailure): Reason {
  if (cause) return cause;
  if (nodesInPool === 0) return { code: "empty-pool", name: pool };
  return { code: "nodes-ruled-out", filtered: constraintFiltered, exhausted: dimensionExhausted };
}
