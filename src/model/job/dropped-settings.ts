// The nomad CLI reads a job's JSON into its own types, which silently lose the settings that it does not know. Without
// them the job would run too soon, or with no cap or time limit.

import { Refusal } from "../refusal.ts";
import { checkJob } from "./admit.ts";
import type { ParameterizedConfig } from "./blocks/launch.ts";
import { sameSpec } from "./field-classes.ts";
import type { Job } from "./job.ts";

const DROPPED_SETTINGS: Record<string, (job: Job) => boolean> = {
  After: (job) => Boolean(job.After?.length),
  "ParameterizedJob.MaxRunning": (job) => Boolean(job.ParameterizedJob?.MaxRunning),
  MaxRunDuration: (job) => job.TaskGroups.some((group) => group.MaxRunDuration),
};
const MAY_HAVE_ONE = /"(After|MaxRunning|MaxRunDuration)"/i;

/** `nomad job run -json` sends the file beside the job. */
export function checkAgainstFile(job: Job, submission: { Format: string; Source: string } | null): void {
  const mayHaveOne = submission?.Format === "json" && MAY_HAVE_ONE.test(submission.Source);
  const written = mayHaveOne ? jobIn(submission.Source) : undefined;
  for (const [name, isSet] of Object.entries(DROPPED_SETTINGS)) {
    if (!written || !isSet(written) || isSet(job)) continue;
    const fault = "is in the job's file, but was not sent. The nomad CLI drops it, so use drover";
    throw new Refusal(400, `invalid job: ${name}: ${fault}`);
  }
}

/** `nomad job start` sends the stopped job back with no file, and crashes if that is refused. So it gets them again. */
export function asItWasStopped(job: Job, stopped: Job): Job {
  if (Object.values(DROPPED_SETTINGS).some((isSet) => isSet(job))) return job;
  const started = { ...stopped, Stop: job.Stop };
  return sameSpec(job, withoutThem(started)) ? started : job;
}

function withoutThem({ After: _, ParameterizedJob, TaskGroups, ...job }: Job): Job {
  const { MaxRunning: _cap, ...uncapped } = ParameterizedJob ?? {};
  return {
    ...job,
    ParameterizedJob: ParameterizedJob && (uncapped as ParameterizedConfig),
    TaskGroups: TaskGroups.map(({ MaxRunDuration: _limit, ...group }) => group),
  };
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
