// What `after` means: how a job has ended, as those that come after it see it, and which endings a condition accepts.
import type { Ending, Unended } from "./after-reasons.ts";
import { isUnfinished } from "./fan-out.ts";
import type { AfterCondition } from "./job/job.ts";
import { JOB_TYPES } from "./job/job-types.ts";
import type { JobRecord, JobRef } from "./job-record.ts";
import type { OutcomeKind } from "./outcome.ts";
import type { Stamped } from "./stamped.ts";

/** How many collected jobs a region remembers, beside those that some job names. */
export const ENDED_JOBS_KEPT = 10_000;

/** What is kept of a job that has left the region's memory, so that its leaving changes no decision. */
export interface EndedJob extends Stamped, JobRef {
  readonly ending: Ending;
  /** It counts only for the jobs that were there at the time. For later ones it never existed. */
  readonly purged?: true;
}

const ACCEPTED: Record<AfterCondition["Outcome"], readonly Ending[]> = {
  success: ["succeeded"],
  failure: ["failed", "timed-out"],
  any: ["succeeded", "failed", "timed-out", "stopped", "skipped"],
};

/** The first of these that any child has is its parent's. */
const WORST_FIRST: readonly OutcomeKind[] = ["failed", "timed-out", "stopped", "skipped"];

export function accepts(wants: AfterCondition["Outcome"], ending: Ending): boolean {
  return ACCEPTED[wants].includes(ending);
}

export function isEnding(standing: Ending | Unended): standing is Ending {
  return standing === "endless" || accepts("any", standing as Ending);
}

export function standingOf(job: JobRecord): Ending | Unended {
  if (!JOB_TYPES[job.type].runsToCompletion) return "endless";
  if (!job.periodic && !job.parameterized) return job.outcome?.kind ?? "unfinished";

  const { pending, running, dead } = job.children;
  if (job.fanOuts?.some(isUnfinished) && !job.stop) return "rows-to-come";
  if (pending + running > 0) return "unfinished";
  if (dead === 0) return job.stop ? "stopped" : "no-children";
  if (job.latestLaunchOutcome) return job.latestLaunchOutcome;
  const worst = WORST_FIRST.find((kind) => job.childOutcomes?.[kind]);
  return worst ?? (job.fanOuts?.some(isUnfinished) ? "stopped" : "succeeded");
}
