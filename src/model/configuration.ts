import type { JobType } from "./job/job.ts";
import type { Stamped } from "./stamped.ts";

export type SchedulerAlgorithm = "binpack" | "spread";

export const DEFAULT_NAMESPACE = "default";
export const DEFAULT_WEIGHT = 1;
export const DEFAULT_POOL = "default";
/** The built-in pool that stands for every node. No node is a member of it. */
export const ALL_POOLS = "all";

export interface Namespace extends Stamped {
  readonly name: string;
  readonly description: string;
  readonly meta: Readonly<Record<string, string>>;
  /** If not empty, its jobs may use only these drivers. */
  readonly enabledDrivers: readonly string[];
  readonly disabledDrivers: readonly string[];
  /** The name of the quota that caps it. */
  readonly quota?: string;
  /** Its part of a full cluster, against other namespaces' weights. Absent means `DEFAULT_WEIGHT`. */
  readonly weight?: number;
}

export interface NodePool extends Stamped {
  readonly name: string;
  readonly description: string;
  readonly meta: Readonly<Record<string, string>>;
  /** Null follows the region's configuration. */
  readonly algorithm: SchedulerAlgorithm | null;
  readonly memoryOversubscription: boolean | null;
}

export interface SchedulerConfig extends Stamped {
  readonly algorithm: SchedulerAlgorithm;
  readonly preemption: Readonly<Record<JobType, boolean>>;
  readonly memoryOversubscription: boolean;
  readonly rejectJobRegistration: boolean;
  readonly pauseEvaluations: boolean;
}

/** When history is next collected. It is stored so that an idle region writes nothing and a restart forgets nothing. */
export interface CollectionSchedule extends Stamped {
  readonly dueAtMs: number | null;
  /** Records were retired after this collection was scheduled, so another must follow it. */
  readonly again: boolean;
  /** A collection that was asked for, and takes records of any age, has further steps to go. */
  readonly forced?: true;
  /** What was retired up to this time has yet to be deleted. */
  readonly deleteThroughMs?: number;
  /** The same, for the allocations and evaluations of batch jobs that still exist. */
  readonly deleteBatchThroughMs?: number;
}
