import { type Allocation, hasExited } from "../../model/allocation.ts";
import { type Deployment, isUnderWay } from "../../model/deployment.ts";
import type { PlacementFailure, PlacementMetrics, Want } from "../../model/evaluation.ts";
import { type JobRecord, ownsVersion } from "../../model/job-record.ts";
import type { Reason } from "../../model/reasons.ts";
import { sameData } from "../../model/same-data.ts";
import { queueReservationsOf } from "../allocate/backfill.ts";
import type { Changes } from "../allocate/draft.ts";
import { Draft } from "../allocate/draft.ts";
import { layoutNow } from "../allocate/gang-layout.ts";
import { reserveWhileWaiting } from "../allocate/queue-reservations.ts";
import type { ClusterView } from "../allocate/view.ts";
import { drainOf } from "../moves/drain.ts";
import { isToMove } from "../moves/migration.ts";
import { slotKeyOf } from "../slots/slot.ts";
import { dismissed } from "../slots/transitions.ts";
import { expireAbsence } from "./absence.ts";
import { GroupReconciler } from "./group.ts";
import { Pass, type PlanRequest } from "./pass.ts";
import { type DeploymentProgress, trackProgress } from "./progress.ts";
import { newDeployment, rolloutOf, withReachableCanaries } from "./rollout.ts";
import { settleSlot } from "./settle.ts";
import { classifyUpdates } from "./updates.ts";
import type { Verdict } from "./verdict.ts";
import { vacateSlot, wantedSlots } from "./wanted-slots.ts";

export interface Plan extends Changes {
  /** The current version's deployment, if the plan makes or changes it. */
  readonly deployment: Deployment | null;
  /** That deployment has failed, and asks for the last stable version back. */
  readonly revert: boolean;
  /** One for each allocation that has a role, and for each slot that is filled or cannot be. */
  readonly verdicts: readonly Verdict[];
  readonly failures: ReadonlyMap<string, PlacementFailure>;
  readonly metrics: ReadonlyMap<string, PlacementMetrics>;
  /** What it waits for in the queue, if it has failures. */
  readonly wants: readonly Want[];
  /** When the plan would be different although nothing else has changed. */
  readonly wakeAtMs: number | null;
  /** The job had reserved room and has now been given some. Whoever is first in the queue reserves next. */
  readonly hadItsTurn: boolean;
  /** It has started all that `maxStarts` allows, and could start more. */
  readonly givesWay: boolean;
  /** Once it is applied, another plan would change nothing. */
  readonly isFinal: boolean;
}

const AS_WANTED: Reason = { code: "as-wanted" };

/**
 * The next step for one job, as a function of the cluster's state alone. Apply it and plan again until a plan is
 * final: the job is then at rest, or waits for room, an agent, an operator or the clock.
 */
export function planJob(view: ClusterView, request: PlanRequest): Plan {
  const pass = new Pass(view, request);
  const plan = planPass(pass);
  const { shortfall } = pass;
  if (!shortfall) return plan;

  const withholding = new Pass(view, request, { withheld: shortfall });
  const withheld = planPass(withholding);
  const layout = layoutNow(new Draft(view, request.job), withholding.waiting, request.nowMs);
  if (layout) {
    const guided = new Pass(view, request, { layout });
    const guidedPlan = planPass(guided);
    if (!guided.shortfall) return guidedPlan;
  }

  // The pass that places nothing never looks for room, so only the first can say what was lacking.
  const { group, reason } = shortfall;
  const failures = [...withheld.failures].map(([name, failure]) => {
    const found = (name === group && plan.failures.get(name)) || failure;
    return [name, { ...found, unplaced: failure.unplaced, cause: reason }] as const;
  });
  return { ...withheld, failures: new Map(failures) };
}

function planPass(pass: Pass): Plan {
  const { view, request, job, draft } = pass;
  for (const alloc of view.allocationsOfJob(request.job)) {
    if (pass.isFull) break;
    expireAbsence(pass, alloc);
    limitPoststop(pass, alloc);
  }
  dismissStrays(pass);
  const runsItself = job && !job.stop && !job.periodic && !job.parameterized;
  if (!runsItself) vacateAll(pass);
  // A retry that waits for other jobs keeps the slots that have succeeded.
  const progress = runsItself && !job.awaits ? reconcile(pass, job) : null;
  releaseUnusedMoves(pass);
  const hadItsTurn = request.hadItsTurn || (draft.addedCount > 0 && queueReservationsOf(view, request.job).length > 0);
  // A pass that was cut short has not seen all that waits.
  const isCutShort = pass.isFull || pass.givesWay;
  const wait = { groups: hadItsTurn ? [] : pass.waiting, isGang: pass.advice.withheld !== undefined };
  if (hadItsTurn || !isCutShort) reserveWhileWaiting(draft, wait, request);

  for (const alloc of view.allocationsOfJob(request.job)) {
    if (!alloc.role || pass.verdictOn(alloc)) continue;
    const cause = draft.changeCount > 0 ? draft.latest(alloc).misplaced : alloc.misplaced;
    pass.decide({ kind: "keep", alloc, reason: cause ? { code: "misplaced", cause } : AS_WANTED });
  }

  const isChanged = progress !== null && !sameData(view.deployment(progress.deployment.id), progress.deployment);
  const mayRollOn =
    progress !== null && (isUnderWay(progress.deployment) ? hasCanaries(progress.deployment) : isChanged);
  const changes = draft.changes();
  const verdicts = pass.verdicts();
  // The room that a waiting job reserves binds only others.
  const changesMoves = [...changes.reserved, ...changes.released].some(({ purpose }) => purpose === "move");
  const changesNothing = changes.allocations.length === 0 && !isChanged;
  const isComplete = changesNothing || (!mayRollOn && onlyFillsSlots(pass, verdicts, changes.allocations));
  return {
    ...changes,
    deployment: isChanged ? progress.deployment : null,
    revert: progress?.revert ?? false,
    verdicts,
    failures: pass.failures,
    metrics: pass.metrics,
    wants: pass.wants,
    wakeAtMs: pass.wakeAtMs,
    hadItsTurn,
    givesWay: pass.givesWay,
    isFinal: isComplete && !changesMoves && !isCutShort,
  };
}

function reconcile(pass: Pass, job: JobRecord): DeploymentProgress | null {
  const latest = job.deploymentId === null ? undefined : pass.view.deployment(job.deploymentId);
  const existing = latest?.versionId === job.versionId ? latest : undefined;

  const groups = wantedSlots(pass, job);
  for (const slot of groups.flatMap(({ slots }) => slots)) {
    if (slot.state.kind !== "empty" && !pass.isFull) settleSlot(pass, slot, existing);
  }
  // Slots that are not settled yet would be misjudged.
  if (pass.isFull) return null;

  const updates = classifyUpdates(pass, groups);
  let deployment = existing ?? newDeployment(pass, job, groups, updates);
  if (deployment && isUnderWay(deployment)) deployment = withReachableCanaries(pass, deployment, groups, updates);

  for (const group of groups) {
    new GroupReconciler(pass, group, updates, rolloutOf(pass, job, group, deployment)).run();
  }
  const progress = deployment ? trackProgress(pass, deployment, groups) : null;
  // A deployment with no slot to answer for would succeed at once, and hide that nothing was placed.
  const isIdle = Object.values(progress?.deployment.groups ?? {}).every((group) => group.desiredTotal === 0);
  return isIdle && !existing ? null : progress;
}

function hasCanaries({ groups }: Deployment): boolean {
  return Object.values(groups).some(({ desiredCanaries }) => desiredCanaries > 0);
}

function vacateAll(pass: Pass): void {
  for (const group of pass.slots.groups) {
    for (const slot of pass.slots.ofGroup(group)) vacateSlot(pass, slot, { code: "job-stopped" });
  }
}

function isOfPurgedJob({ job }: Pass, alloc: Allocation): boolean {
  return !job || !ownsVersion(job, alloc.versionId);
}

function dismissStrays(pass: Pass): void {
  for (const alloc of pass.slots.strays) {
    if (pass.isFull) break;
    const reason = { code: isOfPurgedJob(pass, alloc) ? "job-purged" : "job-stopped" } as const;
    pass.draft.put(dismissed(pass.draft.latest(alloc), { stopReason: reason }));
    pass.decide({ kind: "stop", alloc, reason });
  }
}

/** A `poststop` task is left to finish, unless its job is purged or its node's drain can wait no longer. */
function limitPoststop(pass: Pass, alloc: Allocation): void {
  const deadlineAtMs = drainOf(pass.view, alloc)?.deadlineAtMs ?? null;
  const isPurged = isOfPurgedJob(pass, alloc);
  if (hasExited(alloc) || (deadlineAtMs === null && !isPurged)) return;
  if (!pass.demandOf(alloc).group.Tasks.some((task) => task.Lifecycle?.Hook === "poststop")) return;
  if (isPurged || (deadlineAtMs !== null && pass.isDue(deadlineAtMs))) pass.slots.amend(alloc, { limitPoststop: true });
}

function releaseUnusedMoves({ view, draft, slots }: Pass): void {
  for (const reservation of draft.ledger.reservations.ofJob(draft.job)) {
    if (reservation.purpose !== "move") continue;
    const alloc = draft.allocation(reservation.allocId);
    if (!alloc || !isToMove(view, slots.at(alloc.group, slotKeyOf(alloc)), alloc)) draft.release(reservation);
  }
}

/** Every slot that lacked a holder has one, and nothing else has changed or waits. That makes no further step possible. */
function onlyFillsSlots(pass: Pass, verdicts: readonly Verdict[], changed: readonly Allocation[]): boolean {
  if (pass.failures.size > 0) return false;
  let changes = 0;
  for (const verdict of verdicts) {
    if (verdict.kind === "place") changes += 1;
    else if (verdict.kind === "repair" && verdict.next.role === "holder") changes += 2;
    else if (verdict.kind !== "keep") return false;
  }
  return changes === changed.length;
}
