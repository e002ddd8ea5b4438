import { policyOf } from "../../model/autoscaling.ts";
import { toNs } from "../../model/job/duration.ts";
import type { Scaling, TaskGroup } from "../../model/job/job.ts";
import { type LoadPolicy, queryOf } from "../../model/job/scaling-policy.ts";
import { type JobRecord, type JobRef, jobKey } from "../../model/job-record.ts";
import type { AutoscalerStatus } from "../../model/replies/scaling.ts";
import type { Context } from "../core/context.ts";
import { cooldownEndMs, obstacleFor } from "./obstacles.ts";

/** Of each group that has a policy. */
export function autoscalerStatuses(context: Context, ref: JobRef): Map<string, AutoscalerStatus> {
  const statuses = new Map<string, AutoscalerStatus>();
  const job = context.state.job(ref);
  if (!job) return statuses;
  const { spec } = context.state.version(job.versionId);
  for (const group of spec.TaskGroups) {
    const reading = policyOf(job, spec, group);
    if (!reading || !group.Scaling) continue;
    const { Min, Max } = group.Scaling;
    const status = reading.policy ? ownStatus(context, job, group, reading.policy) : outsideStatus(reading.whyNot);
    statuses.set(group.Name, { Min, Max, ...status });
  }
  return statuses;
}

type Findings = Omit<AutoscalerStatus, keyof Scaling>;

function outsideStatus(whyNot: string): Findings {
  const Reason = `Left to an outside autoscaler: ${whyNot}`;
  return { EvaluatedBy: "outside", Reason, SeenAt: null, Checks: [], CooldownUntil: null };
}

function ownStatus({ state, agenda, nowMs }: Context, job: JobRecord, group: TaskGroup, policy: LoadPolicy): Findings {
  const watched = agenda.loads.get(jobKey(job));
  const watch = watched?.specId === job.currentSinceId ? watched.groups.get(group.Name) : undefined;
  const obstacle = obstacleFor(state, job);
  const verdict = watch?.count === group.Count ? watch.verdict : "Waiting: there are no figures for this count yet";
  const reason = obstacle ? `Waiting: ${obstacle}` : verdict;
  const endMs = cooldownEndMs(job, { group, policy }, nowMs);
  return {
    EvaluatedBy: "drover",
    Reason: group.Scaling?.Enabled ? reason : "Switched off: the scaling block has enabled = false",
    SeenAt: watch?.seen ? toNs(watch.seen.atMs) : null,
    Checks: policy.checks.map((check, position) => ({
      Name: check.name,
      Query: queryOf(check),
      Unit: check.metric === "memory" ? "bytes" : "%",
      Target: check.target,
      Value: watch?.seen?.values[position]?.value ?? null,
    })),
    CooldownUntil: endMs === null ? null : toNs(endMs),
  };
}
