// Each autoscaled job has one deadline, at which the groups that are due get a look, and perhaps a step.

import { type AutoscaledGroup, autoscaledGroups, OWN_STEP, recountOf, withOwnStep } from "../../model/autoscaling.ts";
import { formatDuration, toNs } from "../../model/job/duration.ts";
import type { TaskGroup } from "../../model/job/job.ts";
import { type LoadPolicy, SHORTEST_INTERVAL_MS } from "../../model/job/scaling-policy.ts";
import { type JobRecord, jobKey } from "../../model/job-record.ts";
import { Refusal } from "../../model/refusal.ts";
import { type Context, requireJob } from "../core/context.ts";
import { checkGrowth } from "../core/growth.ts";
import { scaleJob } from "../handlers/jobs.ts";
import { measure } from "./figures.ts";
import { cooldownEndMs, obstacleFor, obstacleToStepDown } from "./obstacles.ts";
import { failStepWithoutRoom } from "./step-without-room.ts";
import { type Size, type Wish, wishFor } from "./target-value.ts";
import type { GroupWatch, Trend } from "./watch.ts";

/** Nodes go on reporting for this long past the next look, in case that is late. */
const REPORTS_MARGIN_MS = 60_000;

/** Call after each evaluation. Every job has one after a change and after a reload, so no policy is missed. */
export function watchLoad({ agenda, nowMs }: Context, job: JobRecord): void {
  if (!job.autoscaling || job.stop) return;
  const key = jobKey(job);
  if (agenda.loads.get(key)?.specId !== job.currentSinceId) agenda.deadlines.set(`load:${key}`, nowMs);
}

export function reviewLoad(context: Context, key: string): void {
  const { state, agenda, usage, nowMs } = context;
  const job = state.get("job", key);
  const subjects = job && !job.stop ? autoscaledGroups(job, state.version(job.versionId).spec) : [];
  if (!job || subjects.length === 0) {
    agenda.loads.delete(key);
    return;
  }

  failStepWithoutRoom(context, job, subjects);
  const known = agenda.loads.get(key);
  const groups = new Map(known?.specId === job.currentSinceId ? known.groups : []);
  for (const subject of subjects) {
    const before = groups.get(subject.group.Name);
    if (before && before.nextLookMs > nowMs) continue;
    // Another group may just have had a step.
    groups.set(subject.group.Name, look(context, requireJob(context, job), subject, before));
  }
  const nextLookMs = Math.min(...[...groups.values()].map((watch) => watch.nextLookMs));
  agenda.loads.set(key, { specId: job.currentSinceId, groups });
  agenda.deadlines.set(`load:${key}`, nextLookMs);
  usage.watchJob(job, nowMs, nextLookMs - nowMs + REPORTS_MARGIN_MS);
}

function look(context: Context, job: JobRecord, subject: AutoscaledGroup, before: GroupWatch | undefined): GroupWatch {
  const { state, usage, nowMs } = context;
  const { group, policy } = subject;
  const { Count: count, Scaling } = group;
  const intervalMs = Math.max(SHORTEST_INTERVAL_MS, policy.intervalMs);
  const seen = measure(context, job, subject);
  if ("why" in seen) {
    const nextLookMs = nowMs + Math.min(intervalMs, usage.everyMs);
    const trend = seen.isCrash && before?.trend?.isUp ? before.trend : undefined;
    return { nextLookMs, count, seen: before?.seen, trend, verdict: `Waiting: ${seen.why}` };
  }

  const watch = { nextLookMs: nowMs + intervalMs, count, seen };
  const size = { ...seen, count, min: Scaling?.Min ?? count, max: Scaling?.Max ?? count };
  const wish = withAbsentees(wishFor(seen.values, size), size);
  if (wish.count === count) {
    const rest = seen.unplaced > 0 ? `Waiting for room for ${seen.unplaced} more` : `Staying at ${count}`;
    return { ...watch, verdict: `${rest}: ${wish.reason}` };
  }

  const recountedAtMs = recountOf(job, group.Name)?.atMs ?? 0;
  const earlier = before?.trend && before.trend.sinceMs > recountedAtMs ? before.trend : undefined;
  const trend = followed(earlier, wish.count > count, wish.count, nowMs);
  const next = trend.isUp ? wish : downTo(trend, wish);
  const coolsDown = cooldownEndMs(job, subject, nowMs) === null ? null : "the cooldown has not ended";
  const obstacle = obstacleFor(state, job) ?? (trend.isUp ? null : obstacleToStepDown(state, job, subject));
  const delay = obstacle ?? coolsDown ?? doubtAbout(trend, policy, seen.atMs, nowMs);
  const hindrance = delay ?? step(context, job, group, next);
  if (hindrance === null) {
    return { ...watch, count: next.count, verdict: `Scaled from ${count} to ${next.count}: ${next.reason}` };
  }
  return { ...watch, trend, verdict: `Not yet scaling to ${next.count} (${wish.reason}): ${hindrance}` };
}

function withAbsentees(wish: Wish, { count, measured, unplaced }: Size): Wish {
  if (measured + unplaced >= count) return wish;
  return { ...wish, reason: `${wish.reason}, while only ${measured} of ${count} allocations run` };
}

function followed(trend: Trend | undefined, isUp: boolean, count: number, nowMs: number): Trend {
  if (trend?.isUp !== isUp) return { isUp, sinceMs: nowMs, highest: count };
  return { ...trend, highest: Math.max(trend.highest, count) };
}

/** A step down leaves enough for the busiest moment of the wait. */
function downTo({ highest }: Trend, wish: Wish): Wish {
  if (highest === wish.count) return wish;
  return { count: highest, reason: `${wish.reason}, but the load called for ${highest} a short while ago` };
}

/** One report may be a spike. And to go down too soon costs more than to go up too soon, so that takes a whole cooldown. */
function doubtAbout({ isUp, sinceMs }: Trend, policy: LoadPolicy, reportedAtMs: number, nowMs: number): string | null {
  const windowMs = Math.max(isUp ? 0 : policy.cooldownMs, ...policy.checks.map((check) => check.windowMs));
  if (nowMs - sinceMs < windowMs) {
    return `the load must stay that ${isUp ? "high" : "low"} for ${formatDuration(toNs(windowMs))}`;
  }
  return reportedAtMs > sinceMs ? null : "the next figures must agree";
}

/** Under the rules for a person's scaling. Gives the reason if it is refused. */
function step(
  context: Context,
  job: JobRecord,
  { Name: group, Count }: TaskGroup,
  { count, reason }: Wish,
): string | null {
  const { state } = context;
  const { namespace, jobId } = job;
  const savepoint = state.savepoint();
  const bytesBefore = state.memory.recordBytes;
  try {
    scaleJob(context, { namespace, jobId, group, count, message: reason, error: false, meta: { [OWN_STEP]: true } });
    checkGrowth(state, "scaleJob", bytesBefore);
    const message = `Scaled group ${group} from ${Count} to ${count}`;
    const { version } = state.put("job", withOwnStep(requireJob(context, job), group));
    context.notes.push({ type: "scaling", namespace, jobId, version, name: group, message, reason });
    return null;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    state.rollBack(savepoint);
    return error.message;
  }
}
