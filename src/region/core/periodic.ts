import { nextLaunchMs, periodicChildId } from "../../model/job/schedule.ts";
import type { JobRecord } from "../../model/job-record.ts";
import { aboutJob } from "../history/notes.ts";
import type { Context } from "./context.ts";
import { requestEvaluation } from "./evaluations.ts";
import { hasRoomForChild } from "./room.ts";
import { addChild } from "./versions.ts";

/** A launch that the region has no room for waits, like one that it was away for. */
const RETRY_WHEN_FULL_MS = 60_000;

export interface Launch {
  readonly child: JobRecord;
  readonly evalId: string;
}

/** A parameterized job's schedule is for the jobs that it dispatches. */
export function hasSchedule(job: JobRecord): boolean {
  return job.periodic && !job.parameterized;
}

/** The child is named after the first second, from `atMs` on, that no other can be. */
export function launchChild(context: Context, parent: JobRecord, atMs: number): Launch {
  const { namespace, jobId, shelvedLaunchMs = -1000 } = parent;
  let seconds = Math.floor(Math.max(atMs, shelvedLaunchMs + 1000) / 1000);
  while (context.state.job({ namespace, jobId: periodicChildId(jobId, seconds) })) seconds++;
  return launchNamed(context, parent, periodicChildId(jobId, seconds));
}

/** No job may have this id, in memory or on a shelf. */
export function launchNamed(context: Context, parent: JobRecord, id: string): Launch {
  const child = addChild(context, parent, id, { Periodic: null });
  return { child, evalId: requestEvaluation(context, child, "periodic-job") };
}

/**
 * Launches a child if one is due, and gives the next time. The child and the record that its time has been dealt with
 * go into one commit, so no restart can double it. Times missed while the region was away make one launch between them.
 */
export function keepSchedule(context: Context, job: JobRecord): number | null {
  const { state, nowMs } = context;
  const periodic = state.version(job.versionId).spec.Periodic;
  if (!hasSchedule(job) || job.stop || !periodic?.Enabled) return null;
  const dueAtMs = nextLaunchMs(periodic, job.launchedThroughMs);
  if (dueAtMs === null || dueAtMs > nowMs) return dueAtMs;
  if (!hasRoomForChild(state, 1)) return nowMs + RETRY_WHEN_FULL_MS;

  const overlaps = job.children.pending + job.children.running > 0;
  const parent = state.put("job", { ...job, launchedThroughMs: nowMs });
  if (periodic.ProhibitOverlap && overlaps) {
    const reason = "the last one has not finished, and prohibit_overlap is set";
    context.notes.push({ type: "job", tally: "launched", ...aboutJob(job), message: "A launch was skipped", reason });
  } else {
    const { child } = launchChild(context, parent, dueAtMs);
    context.notes.push({ type: "job", tally: "launched", ...aboutJob(child), message: "Launched on schedule" });
  }
  return nextLaunchMs(periodic, nowMs);
}
