// The nomad CLI reads a JSON job file into its own types, which silently lose the settings that are Drover's own.
import { checkJob } from "../../model/job/admit.ts";
import type { Job } from "../../model/job/job.ts";
import { Refusal } from "../../model/refusal.ts";

const OWN_SETTINGS: Record<string, (job: Job) => boolean> = {
  After: (job) => Boolean(job.After?.length),
  "ParameterizedJob.MaxRunning": (job) => Boolean(job.ParameterizedJob?.MaxRunning),
};
const MAY_HAVE_ONE = /"(After|MaxRunning)"/i;

/** Refuses a job that lacks one which the file that came with it has, as it would run too soon or with no cap. */
export function checkNothingDropped(job: Job, submission: { Format: string; Source: string } | null): void {
  const mayHaveOne = submission?.Format === "json" && MAY_HAVE_ONE.test(submission.Source);
  const written = mayHaveOne ? jobIn(submission.Source) : undefined;
  for (const [name, isSet] of Object.entries(OWN_SETTINGS)) {
    if (!written || !isSet(written) || isSet(job)) continue;
    throw new Refusal(
      400,
      `invalid job: ${name}: is in the job's file, but was not sent. The nomad CLI drops it, so use drover`,
    );
  }
}

/** The source is only a note beside the job, and need not be one itself. */
function jobIn(source: string): Job | undefined {
  try {
    const file = JSON.parse(source);
    return checkJob(file.Job ?? file).job ?? undefined;
  } catch {
    return undefined;
  }
}
