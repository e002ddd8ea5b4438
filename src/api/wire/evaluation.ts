import type { Allocation } from "../../model/allocation.ts";
import type { Evaluation, PlacementFailure, PlacementMetrics, PlanCounts } from "../../model/evaluation.ts";
import { causeOf } from "../../model/evaluation.ts";
import { toNs } from "../../model/job/duration.ts";
import type { Job, Task } from "../../model/job/job.ts";
import { claimedMemoryMb } from "../../model/job/memory.ts";
import { inWords } from "../../model/reasons.ts";
import type { EvaluationOrFollowup, EvaluationReply, EvaluationStub } from "../../model/replies/evaluation.ts";
import type {
  DesiredUpdates,
  PlacementFailureReply,
  PlacementFailures,
  PlacementMetricsReply,
} from "../../model/replies/placement.ts";
import { mapValues, nullIfEmpty, timestamp } from "./values.ts";

export function evaluationStub(evaluation: Evaluation): EvaluationStub {
  return {
    ID: evaluation.id,
    Namespace: evaluation.namespace,
    Priority: evaluation.priority,
    Type: evaluation.jobType,
    TriggeredBy: evaluation.trigger,
    JobID: evaluation.jobId,
    NodeID: evaluation.nodeId ?? "",
    DeploymentID: evaluation.deploymentId ?? "",
    Status: evaluation.status,
    StatusDescription: evaluation.description,
    NextEval: "",
    PreviousEval: evaluation.previousId ?? "",
    BlockedEval: evaluation.blockedId ?? "",
    CreateIndex: evaluation.createIndex,
    ModifyIndex: evaluation.modifyIndex,
    CreateTime: toNs(evaluation.createdAtMs),
    ModifyTime: toNs(evaluation.modifiedAtMs),
  };
}

/** `job` is the version that was evaluated. Only failures need it, and it may have been collected. */
export function evaluationToWire(evaluation: Evaluation, job: Job | undefined): EvaluationReply {
  const { failures = {}, metrics = {}, counts } = evaluation;
  const [quota = ""] = Object.values(failures).flatMap(({ cause }) => (cause?.code === "quota" ? cause.name : []));
  return {
    ...evaluationStub(evaluation),
    JobModifyIndex: evaluation.versionId,
    FailedTGAllocs: failuresToWire(failures, job),
    QuotaLimitReached: quota,
    QueuedAllocations: { ...mapValues(metrics, () => 0), ...mapValues(failures, (failure) => failure.unplaced) },
    PlanAnnotations: counts ? { DesiredTGUpdates: mapValues(counts, updatesToWire), PreemptedAllocs: null } : null,
    SnapshotIndex: evaluation.modifyIndex,
  };
}

/**
 * Nomad's CLI learns when a failed allocation will be replaced from a waiting evaluation. Drover stores none, so the
 * allocation stands in for it, under its own id.
 */
export function followupToWire(alloc: Allocation): EvaluationOrFollowup {
  return {
    ID: alloc.id,
    Namespace: alloc.namespace,
    Type: alloc.jobType,
    TriggeredBy: "alloc-reschedule",
    JobID: alloc.jobId,
    Status: alloc.rescheduleAtMs === undefined ? "complete" : "pending",
    StatusDescription: "created for delayed rescheduling",
    WaitUntil: timestamp(alloc.rescheduleAtMs),
    CreateIndex: alloc.modifyIndex,
    ModifyIndex: alloc.modifyIndex,
    CreateTime: toNs(alloc.modifiedAtMs),
    ModifyTime: toNs(alloc.modifiedAtMs),
  };
}

export function failuresToWire(
  failures: Readonly<Record<string, PlacementFailure>>,
  job: Job | undefined,
): PlacementFailures {
  const byGroup = mapValues(failures, (failure, group) => ({
    ...metricsToWire(failure),
    QuotaExhausted: failure.cause?.code === "quota" ? [inWords(failure.cause)] : null,
    ResourcesExhausted: resourcesExhausted(failure, job?.TaskGroups.find(({ Name }) => Name === group)?.Tasks ?? []),
    CoalescedFailures: Math.max(0, failure.unplaced - 1),
    Summary: inWords(causeOf(failure)),
  }));
  return nullIfEmpty(byGroup);
}

/** For each task, how much of what ran out the unplaced allocations ask for together. */
function resourcesExhausted(
  { dimensionExhausted, unplaced }: PlacementFailure,
  tasks: readonly Task[],
): PlacementFailureReply["ResourcesExhausted"] {
  if (Object.keys(dimensionExhausted).length === 0) return null;
  const wanted = (dimension: string, amount: number): number => (dimensionExhausted[dimension] ? amount * unplaced : 0);
  const entries = tasks.map(
    ({ Name, Resources }) =>
      [
        Name,
        {
          CPU: wanted("cpu", Resources.CPU),
          Cores: wanted("cores", Resources.Cores),
          MemoryMB: wanted("memory", claimedMemoryMb(Resources)),
        },
      ] as const,
  );
  return nullIfEmpty(Object.fromEntries(entries));
}

/** Without metrics, as after their evaluation has been collected, every count is zero. */
export function metricsToWire(metrics: PlacementMetrics | undefined): PlacementMetricsReply {
  return {
    NodePool: metrics?.pool ?? "",
    NodesEvaluated: metrics?.nodesEvaluated ?? 0,
    NodesInPool: metrics?.nodesInPool ?? 0,
    NodesAvailable: nullIfEmpty(metrics?.nodesAvailable),
    NodesFiltered: metrics?.nodesFiltered ?? 0,
    ClassFiltered: null,
    ConstraintFiltered: nullIfEmpty(metrics?.constraintFiltered),
    NodesExhausted: metrics?.nodesExhausted ?? 0,
    ClassExhausted: null,
    DimensionExhausted: nullIfEmpty(metrics?.dimensionExhausted),
    QuotaExhausted: null,
    ResourcesExhausted: null,
    Scores: null,
    ScoreMetaData: null,
    AllocationTime: 0,
    CoalescedFailures: 0,
  };
}

export function updatesToWire(updates: PlanCounts): DesiredUpdates {
  return {
    Ignore: updates.ignore ?? 0,
    Place: updates.place ?? 0,
    Migrate: updates.migrate ?? 0,
    Stop: updates.stop ?? 0,
    InPlaceUpdate: updates.inPlace ?? 0,
    DestructiveUpdate: updates.destructive ?? 0,
    Canary: updates.canary ?? 0,
    Preemptions: updates.preemptions ?? 0,
    Disconnect: 0,
    Reconnect: 0,
    RescheduleNow: 0,
    RescheduleLater: 0,
  };
}
