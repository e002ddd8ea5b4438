// A run of a job with `after` blocks begins with `awaits` set, and the scheduler places nothing for it until that is
// cleared. Until then, whether it waits or is skipped follows from the earlier jobs as they are now. So a skipped job
// waits again when the one that failed is retried.

import { accepts, isEnding, standingOf } from "../../model/after.ts";
import type { AfterReason, Ending, Unended, Unmet } from "../../model/after-reasons.ts";
import { type Allocation, hasExited } from "../../model/allocation.ts";
import { isDispatchedId, launchOf, nextLaunchMs } from "../../model/job/schedule.ts";
import { type JobRecord, type JobRef, type JobVersion, jobKey } from "../../model/job-record.ts";
import { sameData } from "../../model/same-data.ts";
import { type Context, markDirty } from "./context.ts";

/** A parent that was dispatched this recently is not finished, as a script may be about to dispatch it again. */
const DISPATCH_QUIET_MS = 5000;
/** How often a job looks for a launch that its parent is late with. */
const LATE_LAUNCH_MS = 60_000;
const MAX_UNMET_NAMED = 5;

interface Earlier {
  readonly standing: Ending | Unended | "gone";
  readonly purged?: true;
  readonly endsAtMs?: number;
}

interface Judgement {
  /** Absent if every condition holds. */
  readonly awaits?: AfterReason;
  /** When it may be another, although nothing has changed. */
  readonly wakeAtMs: number | null;
}

/** A stopped job has its outcome at once, but its tasks take a while to end. */
function mayStillRun(alloc: Allocation): boolean {
  return !hasExited(alloc) && !alloc.absence;
}

/** Any job may yet be submitted, but a child comes only once, and its outcome is kept only for the jobs that name it. */
function lookUpAbsent({ state, nowMs }: Context, { namespace, jobId }: JobRef): Earlier {
  const launch = launchOf(jobId);
  if (!launch) return { standing: isDispatchedId(jobId) ? "gone" : "unknown" };
  // A launch is named after its second.
  const endsAtMs = launch.atMs + 1000;
  if (nowMs < endsAtMs) return { standing: "unknown", endsAtMs };
  const parent = state.job({ namespace, jobId: launch.parentId });
  const periodic =
    parent && !parent.stop && !parent.parameterized ? state.version(parent.versionId).spec.Periodic : null;
  const dueAtMs = parent && periodic?.Enabled ? nextLaunchMs(periodic, parent.launchedThroughMs) : null;
  const isLate = dueAtMs !== null && dueAtMs <= launch.atMs;
  return isLate ? { standing: "unknown", endsAtMs: nowMs + LATE_LAUNCH_MS } : { standing: "gone" };
}

function lookUp(context: Context, ref: JobRef, followerVersionId: number): Earlier {
  const { state, nowMs } = context;
  const job = state.job(ref);
  const ended = job ? undefined : state.get("endedJob", jobKey(ref));
  const isForgotten = ended?.purged && ended.modifyIndex < followerVersionId;
  const standing = job ? standingOf(job) : (!isForgotten && ended?.ending) || "unknown";
  if (standing === "unknown") return lookUpAbsent(context, ref);
  if (!isEnding(standing) || standing === "endless") return { standing };

  const endsAtMs = job?.dispatchedAtMs === undefined ? 0 : job.dispatchedAtMs + DISPATCH_QUIET_MS;
  if (nowMs < endsAtMs) return { standing: "unfinished", endsAtMs };
  if ([...state.allocationsOfJob(ref)].some(mayStillRun)) return { standing: "unfinished" };
  return { standing, purged: ended?.purged };
}

/** Whether a run of this version may begin now. */
export function judgeConditions(context: Context, { id, namespace, spec }: JobVersion): Judgement {
  const unmet: Unmet[] = [];
  let wakeAtMs: number | null = null;
  for (const { Job: job, Outcome: wants } of spec.After ?? []) {
    const { standing, purged, endsAtMs } = lookUp(context, { namespace, jobId: job }, id);
    if (standing !== "gone" && !isEnding(standing)) unmet.push({ job, wants, standing });
    else if (standing === "gone" || !accepts(wants, standing)) {
      return { awaits: { code: "after-cannot-hold", job, wants, ending: standing, purged }, wakeAtMs: null };
    }
    if (endsAtMs !== undefined) wakeAtMs = Math.min(wakeAtMs ?? Infinity, endsAtMs);
  }
  if (unmet.length === 0) return { wakeAtMs };
  const named = unmet.slice(0, MAX_UNMET_NAMED);
  return { awaits: { code: "after", unmet: named, more: unmet.length - named.length }, wakeAtMs };
}

/** A child that was skipped stays so until it is retried, or one success would start every launch that was ever missed. */
function isOpenToReview(job: JobRecord): boolean {
  return job.awaits !== undefined && !(job.parentId && job.status === "dead");
}

/** Lets a job through, skips it, or has it wait. Gives the time at which to look again, if any. */
export function reviewConditions(context: Context, job: JobRecord): number | null {
  if (!isOpenToReview(job)) return null;
  const { state, nowMs } = context;
  // After a restore, its nodes can show that it was let through since the snapshot.
  const hasBegun = [...state.allocationsOfJob(job)].some(({ role, versionId }) => role && versionId === job.versionId);
  const { awaits, wakeAtMs }: Judgement = hasBegun
    ? { wakeAtMs: null }
    : judgeConditions(context, state.version(job.versionId));

  const outcome = awaits?.code === "after-cannot-hold" ? ({ kind: "skipped", reason: awaits } as const) : undefined;
  const status = outcome ? "dead" : "pending";
  if (status !== job.status || !sameData(awaits, job.awaits)) {
    const statusUpdatedAtMs = status === job.status ? job.statusUpdatedAtMs : nowMs;
    state.put("job", { ...job, awaits, status, statusUpdatedAtMs, outcome });
  }
  return wakeAtMs;
}

function wakeFollowers(context: Context, earlier: JobRef): void {
  for (const job of context.state.followers.of(earlier)) {
    if (isOpenToReview(job)) markDirty(context, job, "scheduled");
  }
}

/** Call for every change of a job. */
export function noticeJob(context: Context, before: JobRecord | undefined, after: JobRecord | undefined): void {
  const job = after ?? before;
  if (job && (before && standingOf(before)) !== (after && standingOf(after))) wakeFollowers(context, job);
}

/** Call for every change of an allocation. */
export function noticeAllocation(context: Context, before: Allocation, after: Allocation): void {
  const isOver = (context.state.job(after)?.status ?? "dead") === "dead";
  if (isOver && mayStillRun(before) && !mayStillRun(after)) wakeFollowers(context, after);
}
