import type { Job, JobType } from "./job.ts";

interface Behaviour {
  /** It has a slot on each matching node, instead of a count. */
  readonly onEveryNode: boolean;
  /** Its work ends by itself. So it has no health, and its room will come free. */
  readonly runsToCompletion: boolean;
  /** It runs once on a node, however that ends, and once it is dead it does not go to nodes that join. */
  readonly oncePerNode: boolean;
  /** It counts as running until it is stopped, and a failed allocation is tried again without a `reschedule` block. */
  readonly neverGivesUp: boolean;
  /** It reserves room when it is first in the queue, and its new work keeps off what those ahead have reserved. */
  readonly takesTurns: boolean;
  /** Other work may rely on what stops last. */
  readonly onDrain: "move" | "finish" | "stop-last";
}

/** Every way in which the scheduler treats the types of job differently. */
export const JOB_TYPES: Readonly<Record<JobType, Behaviour>> = {
  service: {
    onEveryNode: false,
    runsToCompletion: false,
    oncePerNode: false,
    neverGivesUp: false,
    takesTurns: false,
    onDrain: "move",
  },
  batch: {
    onEveryNode: false,
    runsToCompletion: true,
    oncePerNode: false,
    neverGivesUp: false,
    takesTurns: true,
    onDrain: "finish",
  },
  system: {
    onEveryNode: true,
    runsToCompletion: false,
    oncePerNode: false,
    neverGivesUp: true,
    takesTurns: false,
    onDrain: "stop-last",
  },
  sysbatch: {
    onEveryNode: true,
    runsToCompletion: true,
    oncePerNode: true,
    neverGivesUp: false,
    takesTurns: false,
    onDrain: "finish",
  },
};

/** Such a job runs nothing itself. */
export function launchesChildren(job: Pick<Job, "Periodic" | "ParameterizedJob" | "Dispatched">): boolean {
  return job.Periodic !== null || (job.ParameterizedJob !== null && !job.Dispatched);
}
