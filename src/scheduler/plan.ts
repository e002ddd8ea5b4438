import type { Allocation } from "../model/allocation.ts";
import { type Deployment, isUnderWay } from "../model/deployment.ts";
import type { PlacementFailure, PlacementMetrics } from "../model/evaluation.ts";
import type { JobRecord } from "../model/job-record.ts";
import { expireAbsence } from "./reconcile/absence.ts";
import { limitPoststop } from "./reconcile/departure.ts";
import { GroupReconciler } from "./reconcile/group.ts";
import { settleSlot } from "./reconcile/handover.ts";
import { Pass, type PlanRequest } from "./reconcile/pass.ts";
import { type Progress, trackProgress } from "./reconcile/progress.ts";
import { gateFor, newDeployment, withReachableCanaries } from "./reconcile/rollout.ts";
import { judgeHolders } from "./reconcile/standing.ts";
import { wantedSlots } from "./reconcile/wanted.ts";
import type { Verdict } from "./verdict.ts";
import type { ClusterView } from "./view.ts";

export interface Plan {
  /** New and changed allocations, other jobs' preempted ones included. */
  readonly allocations: readonly Allocation[];
  /** The current version's deployment, if the plan makes or changes it. */
  readonly deployment: Deployment | null;
  /** That deployment has failed, and asks for the last stable version back. */
  readonly revert: boolean;
  /** One for each allocation that has a role, and for each slot that is filled or cannot be. */
  readonly verdicts: readonly Verdict[];
  readonly failures: ReadonlyMap<string, PlacementFailure>;
  readonly metrics: ReadonlyMap<string, PlacementMetrics>;
  /** When the plan would be different although nothing else has changed. */
  readonly wakeAtMs: number | null;
  /** Once it is applied, another plan would change nothing. */
  readonly isFinal: boolean;
}

/**
 * The next step for one job, as a function of the cluster's state alone. Apply it and plan again until a plan is
 * final: the job is then at rest, or waits for an agent, an operator or the clock.
 */
export function planJob(view: ClusterView, request: PlanRequest): Plan {
  const pass = new Pass(view, request);
  const job = view.job(request.job);
  for (const alloc of view.allocationsOfJob(request.job)) {
    if (pass.isFull) break;
    if (alloc.absence) expireAbsence(pass, alloc);
    limitPoststop(pass, alloc);
  }
  const runsItself = job && !job.stop && !job.periodic && !job.parameterized;
  const progress = runsItself
    ? reconcile(pass, job)
    : dismissAll(pass, job ? "its job was stopped" : "its job was purged");

  for (const alloc of view.allocationsOfJob(request.job)) {
    if (!alloc.role || pass.verdictOn(alloc)) continue;
    const { misplaced } = pass.draft.change(alloc.id) ?? alloc;
    pass.decide({ kind: "keep", alloc, reason: misplaced ? `misplaced: ${misplaced}` : "it is as its job wants it" });
  }

  const stored = progress && view.deployment(progress.deployment.id);
  const isChanged = progress !== null && JSON.stringify(stored) !== JSON.stringify(progress.deployment);
  const verdicts = pass.verdicts();
  const isDeployed = isChanged || (progress !== null && isUnderWay(progress.deployment));
  const changesNothing = pass.draft.changeCount === 0 && !isChanged;
  return {
    allocations: pass.draft.changes(),
    deployment: isChanged ? progress.deployment : null,
    revert: progress?.revert ?? false,
    verdicts,
    failures: pass.failures,
    metrics: pass.metrics,
    wakeAtMs: pass.wakeAtMs,
    isFinal: changesNothing || (!isDeployed && onlyFillsSlots(pass, verdicts)),
  };
}

/** Every slot that lacked a holder has one, and nothing else has changed or waits. That makes no further step possible. */
function onlyFillsSlots(pass: Pass, verdicts: readonly Verdict[]): boolean {
  if (pass.isFull || pass.failures.size > 0) return false;
  let changes = 0;
  for (const verdict of verdicts) {
    if (verdict.kind === "place") changes += 1;
    else if (verdict.kind === "repair" && isThereToStay(verdict.next)) changes += 2;
    else if (verdict.kind !== "keep") return false;
  }
  return changes === pass.draft.changeCount;
}

/** A successor has a handover ahead of it, and a traveller another move. */
function isThereToStay({ role, itinerary }: Allocation): boolean {
  return role === "holder" && itinerary === undefined;
}

function dismissAll(pass: Pass, reason: string): null {
  for (const alloc of pass.view.allocationsOfJob(pass.request.job)) {
    if (alloc.role && !pass.isFull) pass.dismiss(alloc, reason);
  }
  return null;
}

function reconcile(pass: Pass, job: JobRecord): Progress | null {
  const latest = job.deploymentId === null ? undefined : pass.view.deployment(job.deploymentId);
  const existing = latest?.versionId === job.versionId ? latest : undefined;

  const groups = wantedSlots(pass, pass.view.version(job.versionId));
  const target = { versionId: job.versionId, deployment: existing };
  for (const slot of groups.flatMap(({ slots }) => slots)) {
    if (slot.members.length > 0 && !pass.isFull) settleSlot(pass, slot, target);
  }
  // Slots that are not settled yet would be misjudged.
  if (pass.isFull) return null;

  const standings = judgeHolders(pass, groups);
  let deployment = existing ?? newDeployment(pass, job, groups, standings);
  if (deployment && isUnderWay(deployment)) deployment = withReachableCanaries(pass, deployment, groups, standings);

  for (const group of groups) {
    new GroupReconciler(pass, group, standings, gateFor(pass, job, group, deployment)).run();
  }
  const progress = deployment ? trackProgress(pass, deployment, groups) : null;
  // A deployment with no slot to answer for would succeed at once, and hide that nothing was placed.
  const isIdle = Object.values(progress?.deployment.groups ?? {}).every((group) => group.desiredTotal === 0);
  return isIdle && !existing ? null : progress;
}
