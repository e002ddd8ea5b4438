import { type Allocation, hasExited, isActive } from "../../model/allocation.ts";
import { isUnderWay } from "../../model/deployment.ts";
import { toMs } from "../../model/job/duration.ts";
import type { Job, TaskGroup } from "../../model/job/job.ts";
import type { Node } from "../../model/node.ts";
import { own } from "../../model/own.ts";
import type { PollRequest } from "../../model/protocol/poll.ts";
import { inWords } from "../../model/reasons.ts";
import { jsonBytes, recordBytes } from "../../model/record-bytes.ts";
import { POLL_REPLY_BYTES } from "../../model/region-limits.ts";
import type { Assignment, HealthPolicy, NodeView, PollReply } from "../../model/replies/agent.ts";
import { keepsVolumes } from "../../model/volume.ts";
import type { State } from "../state/state.ts";
import { isWithheld, lacksWorkAfter } from "./restore.ts";
import { volumeOrdersFor } from "./volumes.ts";

export type NodeOrders = Pick<PollReply, "allocations" | "assignments" | "jobs" | "node" | "volumes">;

/**
 * Listed for an allocation whose body is yet to come. No allocation has this revision, so the agent's next poll asks for
 * the body again. To leave the allocation out would tell the agent to stop it.
 */
const HELD_BACK = 0;

function actionFor(alloc: Allocation): Assignment["action"] {
  if (!isActive(alloc)) return "stop";
  return alloc.waitsFor || alloc.disk?.via === "undecided" ? "prepare" : "run";
}

/** Whether the agent has to hear of the change from one to the other. */
export function concernsAgent(before: Allocation, after: Allocation): boolean {
  return (
    before.desired !== after.desired ||
    before.versionId !== after.versionId ||
    before.canary !== after.canary ||
    before.skipShutdownDelay !== after.skipShutdownDelay ||
    before.limitPoststop !== after.limitPoststop ||
    before.discardDisk !== after.discardDisk ||
    before.healthEpoch !== after.healthEpoch ||
    before.restartGranted !== after.restartGranted ||
    (isActive(after) && actionFor(before) !== actionFor(after)) ||
    (after.disk !== undefined && before.disk !== after.disk) ||
    (after.upload === "wanted" && before.upload !== "wanted") ||
    // A new revision makes the agent report again, which is how its services come back.
    (before.absence !== undefined && after.absence === undefined)
  );
}

/** An allocation that has exited stays assigned while its folder holds a disk, or one that its slot may want. */
function isAssigned(state: State, alloc: Allocation): boolean {
  if (!hasExited(alloc) || alloc.diskBytes !== undefined) return true;
  if (state.indexes.dependants.get(alloc.id).size > 0) return true;
  return alloc.role !== undefined && state.demandOf(alloc).sticky;
}

export function isUpToDate(state: State, node: Node, { known, nodeRevision }: PollRequest): boolean {
  if (nodeRevision !== node.modifyIndex) return false;
  let assigned = 0;
  for (const alloc of state.allocationsOnNode(node.id)) {
    if (!isAssigned(state, alloc)) continue;
    if (known[alloc.id] !== (isWithheld(state, alloc) ? HELD_BACK : alloc.revision)) return false;
    assigned++;
  }
  return assigned === Object.keys(known).length;
}

/** Orders that do not fit in one reply follow in the next, which the agent asks for at once. Stops come first. */
export function ordersFor(state: State, node: Node, { known, nodeRevision }: PollRequest, nowMs: number): NodeOrders {
  const allocations: Record<string, number> = {};
  const stopping: Allocation[] = [];
  const others: Allocation[] = [];
  for (const alloc of state.allocationsOnNode(node.id)) {
    if (!isAssigned(state, alloc)) continue;
    allocations[alloc.id] = HELD_BACK;
    if (isWithheld(state, alloc)) continue;
    if (own(known, alloc.id) === alloc.revision) allocations[alloc.id] = alloc.revision;
    else (isActive(alloc) ? others : stopping).push(alloc);
  }

  const assignments: Assignment[] = [];
  const jobs: Record<string, Job> = {};
  let bytes = 0;
  for (const alloc of [...stopping, ...others]) {
    if (bytes >= POLL_REPLY_BYTES) break;
    const assignment = assignmentOf(state, alloc, nowMs);
    const version = state.version(alloc.versionId);
    bytes += jsonBytes(assignment) + (version.id in jobs ? 0 : recordBytes(version));
    allocations[alloc.id] = alloc.revision;
    assignments.push(assignment);
    jobs[version.id] = version.spec;
  }
  const volumes = nodeRevision !== node.modifyIndex && keepsVolumes(node) ? volumeOrdersFor(state, node) : undefined;
  return { allocations, assignments, jobs, node: viewOf(state, node), volumes };
}

function viewOf(state: State, node: Node): NodeView {
  const { id: clusterId, restore } = state.cluster();
  const view = { revision: node.modifyIndex, meta: node.meta, draining: node.drain !== null, clusterId };
  if (!restore || restore.id === node.restoreId) return { ...view, restoreId: restore?.id };
  // A report of an exit may come first, and does not say whether the work was done or was stopped since the snapshot.
  const isInDoubt = (alloc: Allocation): boolean => !hasExited(alloc) || alloc.modifyIndex > restore.index;
  const allocIds = [...state.allocationsOnNode(node.id)].filter(isInDoubt).map(({ id }) => id);
  return { ...view, restoreId: restore.id, declare: { afterIndex: lacksWorkAfter(node, restore), allocIds } };
}

/** Whether its disk is, or was when it stopped, the one that its slot goes on with. */
function hasSlotDisk(state: State, alloc: Allocation): boolean {
  return !alloc.canary && (alloc.nextId === undefined || state.indexes.dependants.get(alloc.id).size > 0);
}

function assignmentOf(state: State, alloc: Allocation, nowMs: number): Assignment {
  const { group, version } = state.demandOf(alloc);
  const pool = state.pool(version.spec.NodePool);
  return {
    id: alloc.id,
    revision: alloc.revision,
    namespace: alloc.namespace,
    jobId: alloc.jobId,
    group: alloc.group,
    index: alloc.index,
    versionId: alloc.versionId,
    jobVersion: alloc.jobVersion,
    retries: alloc.retries?.length,
    createIndex: alloc.createIndex,
    createdAtMs: alloc.createdAtMs,
    ageMs: group.MaxRunDuration && Math.max(0, nowMs - alloc.createdAtMs),
    action: actionFor(alloc),
    stopReason: alloc.stopReason ? inWords(alloc.stopReason) : "",
    skipShutdownDelay: alloc.skipShutdownDelay ?? false,
    limitPoststop: alloc.limitPoststop,
    canary: alloc.canary ?? false,
    ports: alloc.ports ?? [],
    cores: alloc.cores ?? {},
    devices: alloc.devices,
    memoryOversubscription: pool?.memoryOversubscription ?? state.config().memoryOversubscription,
    health: healthPolicy(state, alloc, group),
    restartGranted: alloc.restartGranted ?? 0,
    reportSequence: alloc.reportSequence,
    disk: alloc.disk ?? null,
    uploadDisk: alloc.upload === "wanted",
    restoreId: state.cluster().restore?.id,
    hasSlotDisk: hasSlotDisk(state, alloc),
    discardDisk: alloc.discardDisk,
  };
}

function healthPolicy(state: State, alloc: Allocation, { Update, Migrate }: TaskGroup): HealthPolicy | null {
  const deployment = alloc.deploymentId === undefined ? undefined : state.deployment(alloc.deploymentId);
  const isDeployed = deployment !== undefined && isUnderWay(deployment);
  const strategy = (alloc.disrupted === "move" && !isDeployed && Migrate) || Update;
  if (!strategy) return null;
  return {
    epoch: alloc.healthEpoch ?? 0,
    // An operator sets health through a deployment. Outside one, nobody would.
    check: strategy.HealthCheck === "manual" && !isDeployed ? "checks" : strategy.HealthCheck,
    minHealthyMs: toMs(strategy.MinHealthyTime),
    deadlineMs: toMs(strategy.HealthyDeadline),
  };
}
