import { isActive } from "../../model/allocation.ts";
import { isUnderWay } from "../../model/deployment.ts";
import type { Evaluation, PlacementFailure, PlacementMetrics, Trigger, Want } from "../../model/evaluation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { JobRecord, JobRef } from "../../model/job-record.ts";
import { keyOf } from "../../model/records.ts";
import { sameData } from "../../model/same-data.ts";
import { awaitsFirstPlace } from "../../model/shelf.ts";
import type { State } from "../state/state.ts";
import type { DirtyJob } from "./agenda.ts";
import type { Context } from "./context.ts";

function newEvaluation({ nowMs }: Context, id: string, job: JobRecord, trigger: Trigger): Evaluation {
  return {
    id,
    namespace: job.namespace,
    jobId: job.jobId,
    jobType: job.type,
    priority: job.priority,
    trigger,
    status: "pending",
    description: "",
    versionId: job.versionId,
    createdAtMs: nowMs,
    modifiedAtMs: nowMs,
    createIndex: 0,
    modifyIndex: 0,
  };
}

type Extras = Partial<Pick<Evaluation, "priority" | "nodeId" | "deploymentId">>;

/** Asks for an evaluation that a client can follow. A job has one pending at most, which later requests share. */
export function requestEvaluation(context: Context, job: JobRecord, trigger: Trigger, extras: Extras = {}): string {
  const { state, agenda } = context;
  const id = state.pendingEvaluation(job)?.id ?? context.newId();
  const priority = extras.priority || job.priority;
  state.put("evaluation", { ...newEvaluation(context, id, job, trigger), ...extras, priority });
  agenda.markDirty({ namespace: job.namespace, jobId: job.jobId, priority, trigger });
  return id;
}

/**
 * Children come by the million, so one that has waited is placed by the blocked evaluation that it has, and not by a new
 * one. Its place in the queue does not rest on that record.
 */
export function evaluationToResume(state: State, ref: JobRef): Evaluation | undefined {
  const job = state.job(ref);
  return job && awaitsFirstPlace(job) ? state.queue.blockedEvaluation(job) : undefined;
}

const NOT_WAITING = { failures: undefined, wants: undefined, arrival: undefined } as const;

export interface EvaluationResult {
  readonly id: string;
  /** It placed, stopped or updated something. */
  readonly acted: boolean;
  readonly touchedDeployment: boolean;
  /** The job came to rest. If not, the rest of the work follows in a later slice. */
  readonly finished: boolean;
  readonly failures: ReadonlyMap<string, PlacementFailure>;
  readonly wants: readonly Want[];
  readonly metrics: ReadonlyMap<string, PlacementMetrics>;
  readonly counts: Evaluation["counts"];
  /** Why its plan was not applied, if it was not. */
  readonly fault?: string;
}

/** Records an evaluation if anybody asked for it or it did something. The many others leave no trace. */
export function recordEvaluation(context: Context, dirty: DirtyJob, result: EvaluationResult): void {
  const { state, nowMs } = context;
  const job = state.job(dirty);
  const resumed = state.queue.blockedEvaluation(dirty);
  if (resumed?.id === result.id && result.acted) {
    state.put("evaluation", { ...resumed, ...NOT_WAITING, status: "pending", description: "" });
  }
  const requested = state.pendingEvaluation(dirty);
  const blocked = state.queue.blockedEvaluation(dirty);
  const failures = result.failures.size > 0 ? Object.fromEntries(result.failures) : undefined;

  // That a child from a tail has to wait is no news, and its blocked evaluation says why.
  const beginsToWait = failures !== undefined && blocked === undefined && !(job && awaitsFirstPlace(job));
  const isNews = result.acted || beginsToWait;
  const unasked =
    job && isNews ? { ...newEvaluation(context, result.id, job, dirty.trigger), nodeId: dirty.nodeId } : undefined;
  const evaluation = requested ?? unasked;
  const metrics =
    result.metrics.size > 0 ? { ...evaluation?.metrics, ...Object.fromEntries(result.metrics) } : evaluation?.metrics;
  if (!result.finished) {
    if (evaluation) state.put("evaluation", { ...evaluation, metrics, counts: result.counts, modifiedAtMs: nowMs });
    return;
  }

  const blockedId = updateBlocked(context, job, {
    blocked,
    failures,
    wants: result.wants,
    asked: requested !== undefined,
    id: evaluation?.id,
  });
  if (!evaluation) return;
  const deployment = state.latestDeployment(job);
  // A system job that runs wherever it can is submitted again with the result that it had the first time.
  const runsInPart =
    failures &&
    job !== undefined &&
    JOB_TYPES[job.type].onEveryNode &&
    deployment?.status === "successful" &&
    [...state.allocationsOfJob(job)].some(isActive);
  const isCurrent = deployment !== undefined && deployment.versionId === job?.versionId;
  const follows = isCurrent && (result.touchedDeployment || isUnderWay(deployment) || runsInPart);
  const deploymentId = evaluation.deploymentId ?? (follows ? deployment.id : undefined);
  state.put("evaluation", {
    ...evaluation,
    status: result.fault === undefined ? "complete" : "failed",
    description: result.fault ?? evaluation.description,
    failures,
    metrics,
    counts: result.counts,
    blockedId,
    deploymentId,
    modifiedAtMs: nowMs,
  });
}

/**
 * Records an evaluation whose plan could not be applied. The cause is also given as a placement failure, which is what
 * clients show and set their exit code by, and the job keeps a blocked evaluation until a plan of it succeeds.
 */
export function recordFault(context: Context, dirty: DirtyJob, fault: string): void {
  const { state } = context;
  const job = state.job(dirty);
  const [group] = job ? state.version(job.versionId).spec.TaskGroups : [];
  const nodes = state.indexes.readyNodes;
  const failure: PlacementFailure = {
    pool: job?.pool ?? "",
    nodesEvaluated: nodes,
    nodesInPool: nodes,
    nodesAvailable: {},
    nodesFiltered: 0,
    constraintFiltered: {},
    nodesExhausted: nodes,
    dimensionExhausted: { [fault]: nodes },
    unplaced: 0,
    cause: { code: "message", text: fault },
  };
  // It might never be able to use them.
  for (const reservation of state.ledger.reservations.ofJob(dirty)) {
    if (reservation.purpose === "queue") state.delete("reservation", keyOf("reservation", reservation));
  }
  const pending = state.pendingEvaluation(dirty);
  recordEvaluation(context, dirty, {
    id: pending?.id ?? context.newId(),
    acted: false,
    touchedDeployment: false,
    finished: true,
    failures: new Map(group ? [[group.Name, failure]] : []),
    wants: [],
    metrics: new Map(),
    counts: pending?.counts,
    fault,
  });
}

interface Blockage {
  /** Of the evaluation that found it, if that leaves a record. */
  readonly id: string | undefined;
  readonly asked: boolean;
  readonly blocked: Evaluation | undefined;
  readonly failures: Evaluation["failures"];
  readonly wants: readonly Want[];
}

/** A job has one blocked evaluation for as long as it has unplaced work, and keeps its place when that is renewed. Gives its id. */
function updateBlocked(
  context: Context,
  job: JobRecord | undefined,
  { id, asked, blocked, failures, wants }: Blockage,
): string | undefined {
  const { state, nowMs } = context;
  const waiting = job &&
    failures && { priority: job.priority, arrival: state.arrivalOf(job) ?? state.nextIndex, failures, wants };
  if (blocked && waiting && !asked) {
    const updated = { ...blocked, ...waiting };
    if (!sameData(updated, blocked)) state.put("evaluation", { ...updated, modifiedAtMs: nowMs });
    return blocked.id;
  }
  if (blocked) {
    const ending = asked
      ? ({ status: "canceled", description: "a newer evaluation of the job took its place" } as const)
      : ({ status: "complete", description: "nothing is left to place" } as const);
    state.put("evaluation", { ...blocked, ...ending, ...NOT_WAITING, modifiedAtMs: nowMs });
  }
  if (!waiting) return undefined;

  const fresh = newEvaluation(context, context.newId(), job, "queued-allocs");
  const description = "created to place remaining allocations";
  return state.put("evaluation", { ...fresh, status: "blocked", description, previousId: id, ...waiting }).id;
}
