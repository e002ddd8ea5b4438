import { ENDED_JOBS_KEPT, isEnding, standingOf } from "../../model/after.ts";
import type { Ending } from "../../model/after-reasons.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { type JobRecord, type JobRef, jobKey } from "../../model/job-record.ts";
import type { State } from "../state/state.ts";

function lastEnding(job: JobRecord): Ending {
  const standing = standingOf(job);
  return isEnding(standing) ? standing : "stopped";
}

/** Call when a job is collected. Children are too many, and services of no use, to keep unless a job names them. */
export function rememberEnding(state: State, job: JobRecord): void {
  const mayBeNamed = !job.parentId && JOB_TYPES[job.type].runsToCompletion;
  if (!mayBeNamed && !state.followers.has(job)) return;
  state.put("endedJob", { namespace: job.namespace, jobId: job.jobId, ending: lastEnding(job) });
}

/** Call before a purge, also of a job that has been collected. */
export function rememberPurge(state: State, { namespace, jobId }: JobRef): void {
  const ref = { namespace, jobId };
  const [job, ended] = [state.job(ref), state.get("endedJob", jobKey(ref))];
  const ending = job ? lastEnding(job) : ended?.ending;
  if (!ending || (!job && ended?.purged)) return;
  if (state.followers.has(ref)) state.put("endedJob", { ...ref, ending, purged: true });
  else state.delete("endedJob", jobKey(ref));
}

/** Forgets the oldest of those that no job names, down to the limit. */
export function trimEndedJobs(state: State): void {
  if (state.count("endedJob") <= ENDED_JOBS_KEPT) return;
  const unnamed = [...state.all("endedJob")].filter((ended) => !state.followers.has(ended));
  unnamed.sort((a, b) => b.modifyIndex - a.modifyIndex || (jobKey(a) < jobKey(b) ? -1 : 1));
  for (const ended of unnamed.slice(ENDED_JOBS_KEPT)) state.delete("endedJob", jobKey(ended));
}
