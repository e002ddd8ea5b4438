import type { PlacementFailure, PlacementMetrics, Want } from "../../model/evaluation.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Verdict } from "../../scheduler/index.ts";
import { type Plan, planJob, portCount } from "../../scheduler/index.ts";
import { watchLoad } from "../autoscaler/autoscaler.ts";
import type { State } from "../state/state.ts";
import { reviewConditions } from "./after.ts";
import type { DirtyJob } from "./agenda.ts";
import { saveChanges } from "./allocations.ts";
import { obeyChildStop } from "./child-stops.ts";
import type { Context } from "./context.ts";
import { evaluationToResume, recordEvaluation, recordFault } from "./evaluations.ts";
import { keepSchedule } from "./periodic.ts";
import { PlanCounter } from "./plan-counts.ts";
import { propagate } from "./propagate.ts";
import { summarize } from "./summary.ts";
import { saveDeployment } from "./versions.ts";

/** Each pass takes up what the last made possible, such as a promotion. More than this continue in a later slice. */
const MAX_PASSES = 8;
/** About how many ports and ids the allocations that one slice writes may list. They make a few megabytes. */
const MAX_LISTED_PER_SLICE = 50_000;
/** About how many values of nodes one slice may compare. Spreads and distinct properties can read every node's for each placement. */
const MAX_COMPARED_PER_SLICE = 20_000_000;
const REFUSED_RETRY_MS = 60_000;

export interface EvaluateOptions {
  /** About how many allocations the evaluation may change before it has to continue in a later slice. */
  readonly maxChanges: number;
  readonly maxStarts: number;
  readonly ignoreBudgets: boolean;
  readonly observe?: (plan: Plan) => void;
}

function isAction({ kind }: Verdict): boolean {
  return kind !== "keep" && kind !== "wait" && kind !== "blocked" && kind !== "unplaced";
}

/** One slice of a job's evaluation. If it writes a record that is refused, it is taken back, and says why. */
export function evaluate(context: Context, dirty: DirtyJob, options: EvaluateOptions): void {
  const { state, agenda, nowMs, propagated } = context;
  const savepoint = state.savepoint();
  const noted = context.notes.length;
  const maxChanges = Math.min(options.maxChanges, affordableChanges(state, dirty));
  try {
    const job = state.job(dirty);
    if (job) obeyChildStop(context, job);
    applyPlans(context, dirty, { ...options, maxChanges });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    state.rollBack(savepoint);
    context.propagated = propagated;
    context.notes.length = noted;
    recordFault(context, dirty, error.message);
    agenda.markClean(dirty);
    agenda.deadlines.set(`job:${jobKey(dirty)}`, nowMs + REFUSED_RETRY_MS);
  }
}

/** Fewer for a job whose allocations are large, or costly to place. */
function affordableChanges(state: State, ref: JobRef): number {
  const job = state.job(ref);
  const demands = job ? [...state.demandsOf(job.versionId).values()] : [];
  let listed = Math.max(1, ...demands.map(portCount));
  for (const { ports, waitsFor, preempted, retries } of state.allocationsOfJob(ref)) {
    listed = Math.max(
      listed,
      (ports?.length ?? 0) + (waitsFor?.length ?? 0) + (preempted?.length ?? 0) + (retries?.length ?? 0),
    );
  }
  const compared =
    state.count("node") * Math.max(0, ...demands.map((demand) => demand.spreads.length + demand.distinct.length));
  return Math.ceil(Math.min(MAX_LISTED_PER_SLICE / listed, MAX_COMPARED_PER_SLICE / compared));
}

/** Plans a job and applies the plan, until a plan is final. */
export function applyPlans(context: Context, dirty: DirtyJob, options: EvaluateOptions): void {
  const { state, agenda, nowMs, newId } = context;
  const subject = state.job(dirty);
  const reviewAtMs = subject ? reviewConditions(context, subject) : null;
  const pending = state.pendingEvaluation(dirty);
  const id = pending?.id ?? evaluationToResume(state, dirty)?.id ?? newId();
  const counter = new PlanCounter(pending?.counts);
  const metrics = new Map<string, PlacementMetrics>();
  let failures: ReadonlyMap<string, PlacementFailure> = new Map();
  let wants: readonly Want[] = [];
  let wakeAtMs: number | null = null;
  let [acted, touchedDeployment, finished, hadItsTurn, givesWay] = [false, false, false, false, false];
  let maxChanges = options.maxChanges;

  for (let pass = 0; pass < MAX_PASSES && !finished && !givesWay && maxChanges > 0; pass++) {
    const plan = planJob(state, {
      job: dirty,
      index: state.nextIndex,
      wasWoken: dirty.trigger === "queued-allocs",
      hadItsTurn,
      evalId: id,
      nowMs,
      newId,
      maxChanges,
      maxStarts: options.maxStarts,
      ignoreBudgets: options.ignoreBudgets,
    });
    options.observe?.(plan);
    saveChanges(context, plan);
    if (plan.deployment) saveDeployment(context, plan.deployment, plan.revert);
    propagate(context);

    for (const [group, measured] of plan.metrics) metrics.set(group, measured);
    ({ failures, wants, wakeAtMs, hadItsTurn, givesWay } = plan);
    counter.addPass(plan.verdicts);
    acted ||= plan.verdicts.some(isAction);
    touchedDeployment ||= plan.deployment !== null;
    finished = plan.isFinal;
    maxChanges -= plan.allocations.length + plan.reserved.length + plan.released.length;
  }

  recordEvaluation(context, dirty, {
    id,
    acted,
    touchedDeployment,
    finished,
    failures,
    wants,
    metrics,
    counts: counter.byGroup(),
  });
  if (!finished) {
    if (givesWay) agenda.giveWay(dirty);
    else agenda.markDirty(dirty);
    return;
  }
  agenda.markClean(dirty);
  const job = state.job(dirty);
  if (job) summarize(context, job, failures);
  if (job) watchLoad(context, job);
  const summarized = state.job(dirty);
  const launchAtMs = summarized ? keepSchedule(context, summarized) : null;
  agenda.deadlines.set(`job:${jobKey(dirty)}`, launchAtMs ?? reviewAtMs ?? wakeAtMs);
}
