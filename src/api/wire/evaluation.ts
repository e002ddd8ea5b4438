import type { Evaluation, PlacementFailure, PlacementMetrics } from "../../model/evaluation.ts";
import { toNs } from "../../model/job/duration.ts";
import { mapValues, nullIfEmpty, type Wire } from "./values.ts";

export function evaluationStub(evaluation: Evaluation): Wire {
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

export function evaluationToWire(evaluation: Evaluation): Wire {
  const { failures = {}, metrics = {} } = evaluation;
  return {
    ...evaluationStub(evaluation),
    JobModifyIndex: evaluation.versionId,
    FailedTGAllocs: failuresToWire(failures),
    QueuedAllocations: { ...mapValues(metrics, () => 0), ...mapValues(failures, (failure) => failure.unplaced) },
    SnapshotIndex: evaluation.modifyIndex,
  };
}

export function failuresToWire(failures: Readonly<Record<string, PlacementFailure>>): Wire | null {
  return nullIfEmpty(
    mapValues(failures, (failure) => ({
      ...metricsToWire(failure),
      CoalescedFailures: Math.max(0, failure.unplaced - 1),
      Summary: failure.summary,
    })),
  );
}

/** Without metrics, as after their evaluation has been collected, every count is zero. */
export function metricsToWire(metrics: PlacementMetrics | undefined): Wire {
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
