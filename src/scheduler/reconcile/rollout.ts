import type { Allocation } from "../../model/allocation.ts";
import { awaitsPromotion, type Deployment, type DeploymentGroup, isUnderWay } from "../../model/deployment.ts";
import { toMs } from "../../model/job/duration.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { JobRecord } from "../../model/job-record.ts";
import { own } from "../../model/own.ts";
import type { Reason } from "../../model/reasons.ts";
import type { Demand } from "../capacity/demand.ts";
import { allocationsIn, canTakeWork, isServing, type Slot } from "../slots/slot.ts";
import type { Pass } from "./pass.ts";
import type { Updates } from "./updates.ts";
import type { GroupSlots } from "./wanted-slots.ts";

/** How far a group's slots may move towards the job's current version. */
export type Rollout = {
  /** What an empty slot gets. Null leaves it empty for now. */
  readonly fillWith: Demand | null;
  /** Of the deployment under way, if it covers the group. */
  readonly deploymentId: string | undefined;
} & (
  | { readonly stage: "open" }
  | { readonly stage: "canaries"; readonly canariesWanted: number }
  | { readonly stage: "halted"; readonly reason: Reason }
);

/** The slots that a deployment answers for: for a system job, not those on nodes that take no new work. */
export function deployedSlots({ view }: Pass, slots: readonly Slot[]): readonly Slot[] {
  return slots.filter((slot) => canTakeWork(view, slot));
}

export function canariesOf(slots: readonly Slot[], versionId: number): Allocation[] {
  return allocationsIn(slots).filter((alloc) => alloc.canary && alloc.versionId === versionId);
}

/** A deployment for the job's current version, if any group has something to roll out and is to be watched. */
export function newDeployment(
  pass: Pass,
  job: JobRecord,
  groups: readonly GroupSlots[],
  updates: Updates,
): Deployment | undefined {
  const entries: [string, DeploymentGroup][] = [];
  for (const { demand, slots } of groups) {
    const update = demand.group.Update;
    const counted = deployedSlots(pass, slots);
    // A version that changes only counts has a deployment too, by which it becomes stable.
    if (!update?.MaxParallel || counted.every(({ state }) => state.holder?.versionId === job.versionId)) continue;

    // With nothing running that the new version replaces, there is nothing to try it out beside.
    const replacesWork = counted.some((slot) => updates.get(slot)?.kind === "replace" && isServing(slot.state.holder));
    const canaries = JOB_TYPES[job.type].onEveryNode
      ? Math.ceil((counted.length * update.Canary) / 100)
      : update.Canary;
    entries.push([
      demand.group.Name,
      {
        autoRevert: update.AutoRevert,
        autoPromote: update.AutoPromote,
        promoted: false,
        desiredTotal: counted.length,
        desiredCanaries: replacesWork ? canaries : 0,
        canaryIds: [],
        placed: 0,
        healthy: 0,
        unhealthy: 0,
        progressDeadlineMs: toMs(update.ProgressDeadline),
        progressByMs: null,
      },
    ]);
  }
  if (entries.length === 0) return undefined;

  const { nowMs, newId } = pass.request;
  return {
    id: newId(),
    namespace: job.namespace,
    jobId: job.jobId,
    versionId: job.versionId,
    jobVersion: job.version,
    jobCreateIndex: job.createIndex,
    status: "running",
    description: "",
    groups: Object.fromEntries(entries),
    createdAtMs: nowMs,
    modifiedAtMs: nowMs,
    createIndex: 0,
    modifyIndex: 0,
  };
}

/** A slot has one canary at most, so a group needs no more of them than it has slots to replace. */
export function withReachableCanaries(
  pass: Pass,
  deployment: Deployment,
  groups: readonly GroupSlots[],
  updates: Updates,
): Deployment {
  const states = new Map(Object.entries(deployment.groups));
  for (const { demand, slots } of groups) {
    const state = states.get(demand.group.Name);
    if (!state || !awaitsPromotion(state)) continue;
    const hasOrCanHaveOne = (slot: Slot): boolean =>
      updates.get(slot)?.kind === "replace" || canariesOf([slot], deployment.versionId).length > 0;
    const reachable = deployedSlots(pass, slots).filter(hasOrCanHaveOne).length;
    // While a system job's nodes are all away, its canaries are not done but only delayed.
    const fewest = slots.some(hasOrCanHaveOne) ? 1 : 0;
    const desiredCanaries = Math.min(state.desiredCanaries, Math.max(fewest, reachable));
    states.set(demand.group.Name, { ...state, desiredCanaries });
  }
  return { ...deployment, groups: Object.fromEntries(states) };
}

export function rolloutOf(
  pass: Pass,
  job: JobRecord,
  { demand, slots }: GroupSlots,
  deployment: Deployment | undefined,
): Rollout {
  const { onEveryNode, oncePerNode } = JOB_TYPES[job.type];
  const state = deployment && own(deployment.groups, demand.group.Name);
  const deploymentId = state && isUnderWay(deployment) ? deployment.id : undefined;
  const open = { stage: "open", fillWith: demand, deploymentId } as const;
  if (oncePerNode && job.status === "dead") return { ...open, fillWith: null };
  if (!deployment || deployment.status === "successful") return open;

  const stableDemands = job.stableVersionId === null ? undefined : pass.view.demandsOf(job.stableVersionId);
  const stable = stableDemands?.get(demand.group.Name) ?? null;
  if (!isUnderWay(deployment)) {
    return { stage: "halted", reason: { code: "rollout-failed" }, fillWith: stable ?? demand, deploymentId };
  }

  // A new node should not go without its system jobs while an operator makes up their mind.
  const fillWith = onEveryNode ? stable : null;
  if (deployment.status === "paused")
    return { stage: "halted", reason: { code: "rollout-paused" }, fillWith, deploymentId };
  if (!state || !awaitsPromotion(state)) return open;
  const placed = canariesOf(deployedSlots(pass, slots), deployment.versionId).length;
  return { stage: "canaries", canariesWanted: Math.max(0, state.desiredCanaries - placed), fillWith, deploymentId };
}
