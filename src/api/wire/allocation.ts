import {
  type Allocation,
  type AllocationDetails,
  allocationName,
  clientStatus,
  isActive,
  misplacement,
  preemptedBy,
  type Retry,
} from "../../model/allocation.ts";
import type { Evaluation } from "../../model/evaluation.ts";
import { toNs } from "../../model/job/duration.ts";
import { isCurrentVersion, type JobRecord, type JobVersion } from "../../model/job-record.ts";
import { own } from "../../model/own.ts";
import type { TaskEvent, TaskState } from "../../model/protocol/report.ts";
import { inWords, type Reason } from "../../model/reasons.ts";
import type {
  AllocationReply,
  AllocationStub,
  EventReason,
  RescheduleEvent,
  TaskEventReply,
  TaskStateReply,
} from "../../model/replies/allocation.ts";
import { resourcesToWire } from "./allocation-resources.ts";
import { metricsToWire } from "./evaluation.ts";
import { jobToWire } from "./job.ts";
import { mapValues, nullIfEmpty, timestamp } from "./values.ts";

/** An allocation with the records around it. Any of them may have been collected. */
export interface AllocationFacts {
  readonly alloc: Allocation;
  readonly details: AllocationDetails | null;
  readonly job: JobRecord | null;
  readonly version?: JobVersion;
  readonly evaluation?: Evaluation;
}

const ABSENCE_DESCRIPTIONS = {
  lost: "alloc is lost since its node is down",
  unknown: "alloc is unknown since its node is disconnected",
};

function worded(reason: Reason | undefined): string {
  return reason ? inWords(reason) : "";
}

/** Scaling leaves an allocation's record alone, though it then runs the job's new version as much as any other. */
export function jobVersionOf(alloc: Allocation, job: JobRecord | null): number {
  return job && isActive(alloc) && isCurrentVersion(job, alloc.versionId) ? job.version : alloc.jobVersion;
}

export function allocationStub({ alloc, details, job }: AllocationFacts): AllocationStub {
  return {
    ID: alloc.id,
    EvalID: alloc.evalId,
    Name: allocationName(alloc),
    Namespace: alloc.namespace,
    NodeID: alloc.nodeId,
    NodeName: alloc.nodeName,
    JobID: alloc.jobId,
    JobType: alloc.jobType,
    JobVersion: jobVersionOf(alloc, job),
    TaskGroup: alloc.group,
    DesiredStatus: alloc.desired,
    DesiredDescription: worded(alloc.stopReason),
    DesiredTransition: {
      Migrate: alloc.migrated ?? null,
      Reschedule: null,
      ForceReschedule: alloc.forceReschedule ?? null,
      NoShutdownDelay: alloc.skipShutdownDelay ?? null,
    },
    ClientStatus: clientStatus(alloc),
    ClientDescription: alloc.absence ? ABSENCE_DESCRIPTIONS[alloc.absence] : (details?.description ?? ""),
    TaskStates: details && mapValues(details.tasks, taskStateToWire),
    DeploymentID: alloc.deploymentId ?? "",
    DeploymentStatus: deploymentStatus(alloc),
    FollowupEvalID: alloc.rescheduleAtMs === undefined ? "" : alloc.id,
    PreviousAllocation: alloc.previousId ?? "",
    NextAllocation: alloc.nextId ?? "",
    RescheduleTracker: alloc.retries ? { Events: alloc.retries.map(retryToWire), LastReschedule: "ok" } : null,
    PreemptedAllocations: nullIfEmpty(alloc.preempted),
    PreemptedByAllocation: preemptedBy(alloc) ?? "",
    CreateIndex: alloc.createIndex,
    ModifyIndex: alloc.modifyIndex,
    CreateTime: toNs(alloc.createdAtMs),
    ModifyTime: toNs(alloc.modifiedAtMs),
    // Nomad has none of the fields below.
    Misplaced: worded(misplacement(alloc)),
    Outdated: job !== null && isActive(alloc) && !isCurrentVersion(job, alloc.versionId),
    PlaceReason: worded(alloc.placeReason),
    RescheduleAt: timestamp(alloc.rescheduleAtMs),
  };
}

export function allocationToWire(facts: AllocationFacts): AllocationReply {
  const { alloc, job, version, evaluation } = facts;
  return {
    ...allocationStub(facts),
    ...resourcesToWire(alloc, version),
    Job: version ? jobToWire(version, job) : null,
    Metrics: {
      ...metricsToWire(own(evaluation?.metrics, alloc.group)),
      ScoreMetaData: [{ NodeID: alloc.nodeId, NormScore: alloc.score, Scores: { combined: alloc.score } }],
    },
    NetworkStatus: { InterfaceName: "", Address: "", AddressIPv6: "", DNS: null },
    AllocModifyIndex: alloc.modifyIndex,
  };
}

function deploymentStatus(alloc: Allocation): AllocationStub["DeploymentStatus"] {
  if (alloc.health === undefined && !alloc.canary) return null;
  return {
    Healthy: alloc.health === undefined ? null : alloc.health !== "unhealthy",
    Timestamp: timestamp(alloc.healthAtMs),
    Canary: alloc.canary ?? false,
    ModifyIndex: alloc.modifyIndex,
  };
}

function retryToWire(retry: Retry): RescheduleEvent {
  return {
    RescheduleTime: toNs(retry.atMs),
    PrevAllocID: retry.previousId,
    PrevNodeID: retry.previousNodeId,
    Delay: toNs(retry.delayMs),
  };
}

function taskStateToWire(task: TaskState): TaskStateReply {
  return {
    State: task.state,
    Failed: task.failed,
    Restarts: task.restarts,
    LastRestart: timestamp(task.lastRestartAtMs),
    StartedAt: timestamp(task.startedAtMs),
    FinishedAt: timestamp(task.finishedAtMs),
    Events: task.events.map(taskEventToWire),
  };
}

/** Scripts read these details from fields of their own. */
const DETAIL_FIELDS = new Map<string, EventReason>([
  ["restart_reason", "RestartReason"],
  ["setup_error", "SetupError"],
  ["driver_error", "DriverError"],
  ["download_error", "DownloadError"],
  ["kill_reason", "KillReason"],
  ["failed_sibling", "FailedSibling"],
]);

function taskEventToWire(event: TaskEvent): TaskEventReply {
  const wire: TaskEventReply = {
    Type: event.type,
    Time: toNs(event.atMs),
    DisplayMessage: event.message,
    Message: event.message,
    Details: event.details ?? {},
    FailsTask: event.failsTask ?? false,
    ExitCode: event.exitCode ?? 0,
    Signal: event.signal ?? 0,
  };
  for (const [key, value] of Object.entries(event.details ?? {})) {
    const field = DETAIL_FIELDS.get(key);
    if (field !== undefined) wire[field] = value;
  }
  return wire;
}
