import { asReverted, autoscaledGroups, isFromOutsideAutoscaler, withAutoscaling } from "../../model/autoscaling.ts";
import { awaitsPromotion, isUnderWay } from "../../model/deployment.ts";
import { withSpec } from "../../model/derived-version.ts";
import type { Evaluation } from "../../model/evaluation.ts";
import { asItWasStopped } from "../../model/job/dropped-settings.ts";
import { sameSpec } from "../../model/job/field-classes.ts";
import type { Job, TaskGroup } from "../../model/job/job.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { MAX_SUBMISSION_BYTES } from "../../model/job/limits.ts";
import {
  type JobRecord,
  type JobSubmission,
  type JobVersion,
  jobKey,
  ownsVersion,
  type ScalingEvent,
} from "../../model/job-record.ts";
import { recordBytes, textBytes } from "../../model/record-bytes.ts";
import { Refusal } from "../../model/refusal.ts";
import { conditionOf, dismissed } from "../../scheduler/index.ts";
import type { JobWritten, Nothing } from "../commands.ts";
import { saveAllocation } from "../core/allocations.ts";
import { stopChildren } from "../core/child-stops.ts";
import { type Context, markDirty, requireJob } from "../core/context.ts";
import { rememberPurge } from "../core/ended-jobs.ts";
import { requestEvaluation } from "../core/evaluations.ts";
import { disownDisks } from "../core/kept-disks.ts";
import { joinTail } from "../core/tails.ts";
import { addVersion, cancelDeployment, skipShutdownDelays, stopWork } from "../core/versions.ts";
import { releaseClaims } from "../core/volume-claims.ts";
import { checkAcceptsJobs, checkAgainstState, checkIndex } from "./admission.ts";
import type { Handler } from "./handler.ts";
import { checkedCounts, withKeptSettings } from "./kept-settings.ts";

const MAX_SCALING_EVENTS = 20;
/** The job's record holds them, and must have room to grow when its allocations report. */
const MAX_SCALING_EVENTS_BYTES = 1_000_000;

/** Periodic and parameterized jobs place nothing themselves, so there is no evaluation to follow. */
export function written(
  context: Context,
  job: JobRecord,
  trigger: Evaluation["trigger"],
  priority?: number,
): JobWritten {
  const launchesChildren = job.periodic || job.parameterized;
  if (launchesChildren) markDirty(context, job, trigger);
  const evalId = launchesChildren ? "" : requestEvaluation(context, job, trigger, { priority });
  return { evalId, jobModifyIndex: job.versionId };
}

/** For a dispatch or a retry. A child that joins a tail is evaluated only once it reaches the head. */
export function childWritten(context: Context, child: JobRecord): JobWritten {
  if (joinTail(context, child)) return { evalId: "", jobModifyIndex: child.versionId };
  return written(context, child, "job-register");
}

/** Makes `submitted` the job's current version, unless it is that already. */
export function storeJob(context: Context, submitted: Job, submission?: JobSubmission): JobRecord {
  const { state } = context;
  const existing = state.job({ namespace: submitted.Namespace, jobId: submitted.ID });
  checkAgainstState(state, submitted, existing);
  const previous = existing && state.version(existing.versionId).spec;
  // A job's lineage is the region's to record.
  const spec = { ...submitted, ParentID: previous?.ParentID ?? "" };
  if (existing && previous && sameSpec(previous, spec)) return reopened(context, existing);

  // A new version of work that has run its course, or was stopped, is a new run.
  if (existing?.status === "dead" && (existing.stop || JOB_TYPES[existing.type].runsToCompletion))
    vacateSlots(context, existing);
  return addVersion(context, spec, { submission: submission && submissionText(submission) });
}

/** A finished sysbatch job that is run again goes to the nodes that have not had it. */
function reopened({ state, nowMs }: Context, job: JobRecord): JobRecord {
  if (!JOB_TYPES[job.type].oncePerNode || job.status !== "dead" || job.stop) return job;
  return state.put("job", { ...job, status: "pending", statusUpdatedAtMs: nowMs, outcome: undefined });
}

function vacateSlots(context: Context, job: JobRecord): void {
  for (const alloc of [...context.state.allocationsOfJob(job)]) {
    if (alloc.role) saveAllocation(context, dismissed(alloc, { stopReason: { code: "job-stopped" } }));
  }
}

function submissionText(submission: JobSubmission): string {
  const text = JSON.stringify(submission);
  if (textBytes(text) <= MAX_SUBMISSION_BYTES) return text;
  throw new Refusal(
    413,
    `Submission: the job's source and variables are over the limit of ${MAX_SUBMISSION_BYTES} bytes`,
  );
}

export const registerJob: Handler<"registerJob"> = (context, input): JobWritten => {
  const { state } = context;
  const { enforcePriorVersion } = input;
  const isRevert = input.revertsTo !== undefined;
  const existing = state.job({ namespace: input.job.Namespace, jobId: input.job.ID });
  checkAcceptsJobs(state);
  checkIndex(existing, input.enforceIndex);
  if (enforcePriorVersion !== undefined && enforcePriorVersion !== existing?.version) {
    throw new Refusal(409, `Current job has version ${existing?.version}; enforcing version ${enforcePriorVersion}`);
  }

  const present = existing && state.version(existing.versionId).spec;
  const job = present?.Stop && !input.submission ? asItWasStopped(input.job, present) : input.job;
  const spec =
    present && isRevert
      ? checkedCounts(asReverted(existing, present, job))
      : withKeptSettings({ ...input, job }, present);
  const stored = storeJob(context, spec, input.submission);
  // Only its file switches the autoscaler on, so that an upgrade leaves a job with the autoscaler that it had.
  const isStartOrStop = present && sameSpec({ ...present, Stop: !present.Stop }, spec);
  const switched = isRevert || isStartOrStop ? stored : withAutoscaling(stored, spec);
  return written(
    context,
    switched === stored ? stored : state.put("job", switched),
    "job-register",
    input.evalPriority,
  );
};

export const stopJob: Handler<"stopJob"> = (context, input): JobWritten => {
  const { state } = context;
  const job = state.job(input);
  if (input.purge) {
    disownDisks(context, input);
    releaseClaims(context, input);
    rememberPurge(state, input);
  }
  if (!job) return { evalId: "", jobModifyIndex: 0 };

  if (input.purge) {
    checkNoChildrenToStop(job, input.children ?? false);
    if (input.skipShutdownDelay) skipShutdownDelays(context, job);
    cancelDeployment(context, job, "Cancelled because job is stopped");
    const result = written(context, job, "job-deregister", input.evalPriority);
    state.delete("job", jobKey(job));
    return result;
  }
  const stopped = stopWork(context, job, input.skipShutdownDelay);
  if (input.children) stopChildren(context, stopped, input.skipShutdownDelay);
  return written(context, stopped, "job-deregister", input.evalPriority);
};

/** The order to stop them is kept on the job, and would go with it. */
function checkNoChildrenToStop({ jobId, children, childStop }: JobRecord, stopsChildren: boolean): void {
  const left = childStop?.remaining ?? (stopsChildren ? children.pending + children.running : 0);
  if (left > 0) throw new Refusal(409, `job "${jobId}" cannot be purged until its children have stopped: ${left} left`);
}

export const evaluateJob: Handler<"evaluateJob"> = (context, input): JobWritten => {
  const job = requireJob(context, input);
  if (job.periodic || job.parameterized) {
    throw new Refusal(400, `can't evaluate ${job.parameterized ? "parameterized" : "periodic"} job`);
  }
  for (const alloc of input.forceReschedule ? [...context.state.allocationsOfJob(job)] : []) {
    if (alloc.role && conditionOf(alloc) === "failed") saveAllocation(context, { ...alloc, forceReschedule: true });
  }
  return written(context, reopened(context, job), "job-register");
};

function scaled(job: JobRecord, spec: Job, group: TaskGroup, count: number): Job {
  if (job.stop) throw new Refusal(400, `job "${job.jobId}" is stopped; start it before you scale it`);
  if (JOB_TYPES[job.type].onEveryNode && count > 1)
    throw new Refusal(400, `Count: a ${job.type} job's group has 0 or 1`);
  const { Min = 0, Max = Infinity } = group.Scaling ?? {};
  if (count < Min) throw new Refusal(400, `group count was less than scaling policy minimum: ${count} < ${Min}`);
  if (count > Max) throw new Refusal(400, `group count was greater than scaling policy maximum: ${count} > ${Max}`);
  const TaskGroups = spec.TaskGroups.map((other) => (other === group ? { ...group, Count: count } : other));
  return checkedCounts({ ...spec, TaskGroups });
}

export const scaleJob: Handler<"scaleJob"> = (context, input): JobWritten => {
  const { state, nowMs } = context;
  let job = requireJob(context, input);
  checkAcceptsJobs(state);
  checkIndex(job, input.enforceIndex);
  const { spec } = state.version(job.versionId);
  const group = spec.TaskGroups.find(({ Name }) => Name === input.group);
  if (!group) throw new Refusal(400, `task group "${input.group}" specified for scaling does not exist in job`);

  const { count, message, error, meta } = input;
  let result: JobWritten = { evalId: "", jobModifyIndex: job.versionId };
  if (count !== null) {
    if (isFromOutsideAutoscaler(input)) checkNotAutoscaled(job, spec, group);
    const next = scaled(job, spec, group, count);
    if (count !== group.Count) {
      checkNoGatedRollout(context, job);
      job = addVersion(context, next, { scaled: true });
    }
    result = written(context, job, "job-scaling");
  }
  const event = {
    group: group.Name,
    atMs: nowMs,
    count,
    previousCount: group.Count,
    message,
    error,
    meta,
    evalId: result.evalId,
  };
  state.put("job", { ...job, scalingEvents: newest([event, ...job.scalingEvents]) });
  return result;
};

function checkNotAutoscaled(job: JobRecord, spec: Job, group: TaskGroup): void {
  if (!autoscaledGroups(job, spec).some((each) => each.group === group)) return;
  throw new Refusal(409, `group "${group.Name}" is scaled by Drover's own autoscaler, so no other may scale it`);
}

function newest(events: readonly ScalingEvent[]): ScalingEvent[] {
  let bytes = 0;
  return events.slice(0, MAX_SCALING_EVENTS).filter((event) => {
    bytes += recordBytes(event);
    return bytes <= MAX_SCALING_EVENTS_BYTES;
  });
}

/** A new version would cancel the deployment, and with it an operator's pause or the canaries under review. */
function checkNoGatedRollout({ state }: Context, job: JobRecord): void {
  const deployment = state.latestDeployment(job);
  if (!deployment || !isUnderWay(deployment)) return;
  if (deployment.status === "paused" || Object.values(deployment.groups).some(awaitsPromotion)) {
    throw new Refusal(400, "job scaling blocked due to active deployment: promote, resume or fail it first");
  }
}

/** A version that the Worker read, as memory can hold it: sharing with its base or, if that is history, whole. */
function recalled({ state }: Context, version: JobVersion): JobVersion {
  const held = (id: number): JobVersion | undefined => state.get("version", String(id));
  return held(version.id) ?? withSpec(version, held) ?? { ...version, derivation: undefined };
}

export const setStability: Handler<"setStability"> = (context, { version, stable, otherStable }): Nothing => {
  const { state } = context;
  const job = requireJob(context, version);
  if (!ownsVersion(job, version.id)) throw new Refusal(404, "job version not found");
  state.put("version", { ...recalled(context, version), stable });

  let { stableVersionId } = job;
  if (stable && !version.spec.Stop) stableVersionId = Math.max(stableVersionId ?? 0, version.id);
  if (!stable && stableVersionId === version.id) {
    // Writing it brings it back into memory.
    stableVersionId =
      otherStable && !otherStable.spec.Stop ? state.put("version", recalled(context, otherStable)).id : null;
  }
  state.put("job", { ...job, stableVersionId });
  markDirty(context, job, "scheduled");
  return {};
};
