// Which autoscaler has a group, and what a job's record keeps for Drover's.

import type { Job, TaskGroup } from "./job/job.ts";
import { type LoadPolicy, type PolicyReading, readScalingPolicy } from "./job/scaling-policy.ts";
import type { JobRecord, Recount, ScalingEvent } from "./job-record.ts";

export interface AutoscaledGroup {
  readonly group: TaskGroup;
  readonly policy: LoadPolicy;
}

/** Marks the scaling events of Drover's autoscaler, in their metadata. */
export const OWN_STEP = "drover.autoscaler";

/** Null if the group has no policy. With a `whyNot`, it is an outside autoscaler's. */
export function policyOf(job: JobRecord, spec: Job, group: TaskGroup): PolicyReading | null {
  const reading = readScalingPolicy(spec, group);
  if (!reading?.policy || job.autoscaling) return reading;
  return { whyNot: "the job was stored before Drover had an autoscaler, and has not been submitted since" };
}

/** The groups that Drover's autoscaler acts on while the job runs, and that no other may. */
export function autoscaledGroups(job: JobRecord, spec: Job): AutoscaledGroup[] {
  return spec.TaskGroups.flatMap((group) => {
    const policy = group.Scaling?.Enabled ? policyOf(job, spec, group)?.policy : undefined;
    return policy ? { group, policy } : [];
  });
}

/** For a job that has been submitted. What was scaled just before still has its cooldown. */
export function withAutoscaling(job: JobRecord, spec: Job): JobRecord {
  if (job.autoscaling || !spec.TaskGroups.some((group) => readScalingPolicy(spec, group)?.policy)) return job;
  const latest = new Map<string, Recount>();
  for (const { group, atMs, count, previousCount } of job.scalingEvents.toReversed()) {
    if (count !== null && count !== previousCount) latest.set(group, { group, atMs, rose: count > previousCount });
  }
  return { ...job, autoscaling: { recounts: [...latest.values()] } };
}

/** What the job's record keeps once `next` has followed `previous`. */
export function autoscalingAfter(job: JobRecord, previous: Job, next: Job, nowMs: number): JobRecord["autoscaling"] {
  if (!job.autoscaling) return undefined;
  const counts = new Map(previous.TaskGroups.map(({ Name, Count }) => [Name, Count]));
  const known = new Map(job.autoscaling.recounts.map((recount) => [recount.group, recount]));
  const recounts = next.TaskGroups.flatMap(({ Name, Count }) => {
    const before = counts.get(Name) ?? Count;
    return Count === before ? (known.get(Name) ?? []) : { group: Name, atMs: nowMs, rose: Count > before };
  });
  return { recounts };
}

export function recountOf(job: JobRecord, group: string): Recount | undefined {
  return job.autoscaling?.recounts.find((recount) => recount.group === group);
}

/** For a job whose group Drover's autoscaler has just scaled. */
export function withOwnStep(job: JobRecord, group: string): JobRecord {
  const marked = (recount: Recount): Recount => (recount.group === group ? { ...recount, isOwnStep: true } : recount);
  return { ...job, autoscaling: { recounts: job.autoscaling?.recounts.map(marked) ?? [] } };
}

export function withinBounds(count: number, { Scaling }: TaskGroup): number {
  return Scaling ? Math.min(Scaling.Max, Math.max(Scaling.Min, count)) : count;
}

/** What a revert to `earlier` gives. Its autoscaled groups keep their counts, as its own were for the load of its time. */
export function asReverted(job: JobRecord, present: Job, earlier: Job): Job {
  const autoscaled = new Set(autoscaledGroups(job, earlier).map(({ group }) => group));
  if (autoscaled.size === 0) return earlier;
  const counts = new Map(present.TaskGroups.map(({ Name, Count }) => [Name, Count]));
  const TaskGroups = earlier.TaskGroups.map((group) => {
    const count = counts.get(group.Name) ?? group.Count;
    return autoscaled.has(group) ? { ...group, Count: withinBounds(count, group) } : group;
  });
  return { ...earlier, TaskGroups };
}

/** nomad-autoscaler names its policy in all that it posts, also when that policy is a file of its own. */
export function isFromOutsideAutoscaler({ meta }: Pick<ScalingEvent, "meta">): boolean {
  return Object.keys(meta ?? {}).some((key) => key === "nomad_policy_id" || key.startsWith("nomad_autoscaler."));
}
