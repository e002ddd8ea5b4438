import type { JobType } from "./job/job.ts";
import type { JobRef } from "./job-record.ts";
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
  /** Room that comes free on some node might let one of them be placed. */
  readonly awaitsRoom: boolean;
  /** The same facts in one line. */
  readonly summary: string;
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
  /** By group name, for the allocations that it placed. */
  readonly metrics?: Readonly<Record<string, PlacementMetrics>>;
  /** By group name. */
  readonly counts?: Readonly<Record<string, PlanCounts>>;
}

/** Open evaluations are held in memory; the others are history. */
export function isOpen(evaluation: Evaluation): boolean {
  return evaluation.status === "pending" || evaluation.status === "blocked";
}
