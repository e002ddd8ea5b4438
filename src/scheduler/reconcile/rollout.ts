import type { Allocation } from "../../model/allocation.ts";
import { awaitsPromotion, type Deployment, type DeploymentGroup, isUnderWay } from "../../model/deployment.ts";
import { toMs } from "../../model/job/duration.ts";
import { type JobRecord, runsOnEveryNode } from "../../model/job-record.ts";
import { takesNewWork } from "../../model/node.ts";
import { own } from "../placement/attributes.ts";
import { type Demand, demandsOf } from "../placement/demand.ts";
import { isServing, type Slot, seated } from "../slot.ts";
import type { Pass } from "./pass.ts";
import type { GroupSlots, Standing } from "./standing.ts";

/** How far a group's slots may move towards the job's current version. */
export interface Gate {
  readonly state: "open" | "canaries" | "closed";
  /** Why it is not open. */
  readonly obstacle: string;
  readonly canariesWanted: number;
  /** What an empty slot gets. Null leaves it empty for now. */
  readonly fillWith: Demand | null;
  /** Of the deployment under way, if it covers the group. */
  readonly deploymentId: string | undefined;
}

type Standings = ReadonlyMap<Slot, Standing>;

/** The slots that a deployment answers for: for a system job, not those on nodes that take no new work. */
export function countedSlots(pass: Pass, slots: readonly Slot[]): readonly Slot[] {
  return slots.filter(({ nodeId }) => {
    const node = nodeId === null ? undefined : pass.view.node(nodeId);
    return !node || takesNewWork(node);
  });
}

export function canariesOf(slots: readonly Slot[], versionId: number): Allocation[] {
  return slots.flatMap(seated).filter((alloc) => alloc.canary && alloc.versionId === versionId);
}

/** A deployment for the job's current version, if any group has something to roll out and is to be watched. */
export function newDeployment(
  pass: Pass,
  job: JobRecord,
  groups: readonly GroupSlots[],
  standings: Standings,
): Deployment | undefined {
  const entries: [string, DeploymentGroup][] = [];
  for (const { demand, slots } of groups) {
    const update = demand.group.Update;
    const counted = countedSlots(pass, slots);
    if (!update?.MaxParallel || counted.every((slot) => standings.get(slot)?.kind === "current")) continue;

    // With nothing running that the new version replaces, there is nothing to try it out beside.
    const replacesWork = counted.some((slot) => standings.get(slot)?.kind === "replace" && isServing(slot.holder));
    const canaries = runsOnEveryNode(job.type) ? Math.ceil((counted.length * update.Canary) / 100) : update.Canary;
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
  standings: Standings,
): Deployment {
  const states = new Map(Object.entries(deployment.groups));
  for (const { demand, slots } of groups) {
    const state = states.get(demand.group.Name);
    if (!state || !awaitsPromotion(state)) continue;
    const hasOrCanHaveOne = (slot: Slot): boolean =>
      standings.get(slot)?.kind === "replace" || canariesOf([slot], deployment.versionId).length > 0;
    const reachable = countedSlots(pass, slots).filter(hasOrCanHaveOne).length;
    // While a system job's nodes are all away, its canaries are not done but only delayed.
    const fewest = slots.some(hasOrCanHaveOne) ? 1 : 0;
    const desiredCanaries = Math.min(state.desiredCanaries, Math.max(fewest, reachable));
    states.set(demand.group.Name, { ...state, desiredCanaries });
  }
  return { ...deployment, groups: Object.fromEntries(states) };
}

export function gateFor(
  pass: Pass,
  job: JobRecord,
  { demand, slots }: GroupSlots,
  deployment: Deployment | undefined,
): Gate {
  const state = deployment && own(deployment.groups, demand.group.Name);
  const deploymentId = state && isUnderWay(deployment) ? deployment.id : undefined;
  const open = { state: "open", obstacle: "", canariesWanted: 0, fillWith: demand, deploymentId } as const;
  // A sysbatch job that has run its course does not start again for a node that joins later.
  if (job.type === "sysbatch" && job.status === "dead") return { ...open, fillWith: null };
  if (!deployment || deployment.status === "successful") return open;

  const stableVersion = job.stableVersionId === null ? undefined : pass.view.version(job.stableVersionId);
  const stable = (stableVersion && demandsOf(stableVersion).get(demand.group.Name)) ?? null;
  if (!isUnderWay(deployment)) {
    return { ...open, state: "closed", obstacle: "the deployment has failed", fillWith: stable ?? demand };
  }

  // A new node should not go without its system jobs while an operator makes up their mind.
  const fillWith = runsOnEveryNode(job.type) ? stable : null;
  if (deployment.status === "paused")
    return { ...open, state: "closed", obstacle: "the deployment is paused", fillWith };
  if (!state || !awaitsPromotion(state)) return open;
  const placed = canariesOf(countedSlots(pass, slots), deployment.versionId).length;
  const canariesWanted = Math.max(0, state.desiredCanaries - placed);
  return { ...open, state: "canaries", obstacle: "the canaries are not promoted yet", canariesWanted, fillWith };
}
