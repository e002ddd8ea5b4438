import type { Allocation } from "../../model/allocation.ts";
import { awaitsPromotion, type Deployment, type DeploymentGroup, isUnderWay } from "../../model/deployment.ts";
import { causeOf } from "../../model/evaluation.ts";
import { own } from "../../model/own.ts";
import { inWords } from "../../model/reasons.ts";
import { isHeld } from "../slots/silence.ts";
import { allocationsIn, isHealthy, membersOf, type Slot } from "../slots/slot.ts";
import type { Pass } from "./pass.ts";
import { canariesOf, deployedSlots } from "./rollout.ts";
import type { GroupSlots } from "./wanted-slots.ts";

export interface DeploymentProgress {
  readonly deployment: Deployment;
  /** It has just failed, in a group that asks for `auto_revert`. */
  readonly revert: boolean;
}

interface GroupProgress {
  readonly name: string;
  readonly state: DeploymentGroup;
  readonly isDone: boolean;
  readonly hasStarted: boolean;
  readonly canariesAreHealthy: boolean;
}

/** Brings a deployment up to date with its slots, as this pass leaves them. */
export function trackProgress(pass: Pass, deployment: Deployment, groups: readonly GroupSlots[]): DeploymentProgress {
  if (!isUnderWay(deployment)) return { deployment, revert: false };
  const progress = groups.flatMap(({ demand, slots }) => {
    const state = own(deployment.groups, demand.group.Name);
    // One full node is a placement failure, and no reason to fail or revert a system job everywhere.
    const answered = deployedSlots(pass, slots).filter((slot) => !pass.crowdedOut.has(slot));
    return state ? [groupProgress(pass, deployment, demand.group.Name, state, answered)] : [];
  });
  const unpromoted = progress.filter(({ state }) => awaitsPromotion(state));
  const isRunning = deployment.status === "running";
  const promotes = isRunning && unpromoted.every((group) => group.state.autoPromote && group.canariesAreHealthy);
  const states = progress.map(
    ({ name, state }) => [name, promotes && awaitsPromotion(state) ? { ...state, promoted: true } : state] as const,
  );
  const updated = { ...deployment, groups: Object.fromEntries(states) };
  if (!isRunning) return { deployment: updated, revert: false };

  if (progress.every((group) => group.isDone)) {
    const description = "Deployment completed successfully";
    return { deployment: { ...updated, status: "successful", description }, revert: false };
  }
  for (const { state } of progress) {
    const description = whyFailed(pass, state);
    if (description) return { deployment: { ...updated, status: "failed", description }, revert: state.autoRevert };
  }
  return { deployment: { ...updated, description: describe(pass, progress) }, revert: false };
}

function groupProgress(
  pass: Pass,
  deployment: Deployment,
  name: string,
  state: DeploymentGroup,
  slots: readonly Slot[],
): GroupProgress {
  const { id, versionId } = deployment;
  const ofAnyVersion = allocationsIn(slots);
  const members = ofAnyVersion.filter((alloc) => pass.isCurrent(alloc));
  const joined = members.filter(
    (alloc) => alloc.deploymentId === id && pass.view.allocation(alloc.id)?.deploymentId !== id,
  );
  const canaries = canariesOf(slots, versionId);
  const isDeployed = (alloc: Allocation | undefined): boolean =>
    alloc !== undefined && pass.isCurrent(alloc) && isHealthy(alloc);
  const healthy = slots.filter(({ state }) => membersOf(state).some(isDeployed)).length;

  const isRolledOut = slots.every(({ state }) => isDeployed(state.holder));
  const isDone = isRolledOut && (slots.length === 0 || !awaitsPromotion(state));
  const canariesAreHealthy = canaries.filter(isHealthy).length >= state.desiredCanaries;
  // An update in place is no placement: once it is healthy, a move that has no node yet may wait as long as it takes.
  const hasStarted = members.some((alloc) => alloc.createdAtMs >= deployment.createdAtMs || !isHealthy(alloc));
  const waitsForOperator = deployment.status === "paused" || (awaitsPromotion(state) && canariesAreHealthy);
  const waitsForNodes = !isDone && ofAnyVersion.some((alloc) => alloc.absence && isHeld(pass.view, alloc));

  let progressByMs: number | null = null;
  if (state.progressDeadlineMs > 0 && hasStarted && !isDone && !waitsForOperator && !waitsForNodes) {
    const afresh = pass.request.nowMs + state.progressDeadlineMs;
    progressByMs = healthy > state.healthy ? afresh : (state.progressByMs ?? afresh);
  }
  const canaryIds = awaitsPromotion(state) ? canaries.map((alloc) => alloc.id) : state.canaryIds;
  const placed = state.placed + joined.length;
  const updated = { ...state, desiredTotal: slots.length, canaryIds, placed, healthy, progressByMs };
  return { name, state: updated, isDone, hasStarted, canariesAreHealthy };
}

function whyFailed(pass: Pass, state: DeploymentGroup): string | null {
  if (state.progressDeadlineMs === 0 && state.unhealthy > 0) return "Failed due to unhealthy allocations";
  return state.progressByMs !== null && pass.hasRunOut(state.progressByMs) ? "Failed due to progress deadline" : null;
}

function describe(pass: Pass, progress: readonly GroupProgress[]): string {
  for (const { name, hasStarted, isDone } of progress) {
    const failure = pass.failures.get(name);
    if (!failure || isDone) continue;
    const waiting = hasStarted ? "running, and waits for a place" : "waiting for a place";
    return `Deployment is ${waiting} for group "${name}": ${inWords(causeOf(failure))}`;
  }
  const unpromoted = progress.filter(({ state }) => awaitsPromotion(state));
  if (unpromoted.length === 0) return "Deployment is running";
  const isAutomatic = unpromoted.every(({ state }) => state.autoPromote);
  return `Deployment is running ${isAutomatic ? "pending automatic promotion" : "but requires manual promotion"}`;
}
