import { type Allocation, hasExited, isActive } from "../../model/allocation.ts";
import { type Deployment, isUnderWay } from "../../model/deployment.ts";
import { type Evaluation, isOpen, type Trigger } from "../../model/evaluation.ts";
import type { JobRecord } from "../../model/job-record.ts";
import { type Node, takesNewWork } from "../../model/node.ts";
import type { Change, ChangeOf } from "../../model/records.ts";
import { own } from "../../scheduler/placement/attributes.ts";
import { demandOf } from "../../scheduler/placement/demand.ts";
import { isHeld } from "../../scheduler/silence.ts";
import { isSound } from "../../scheduler/slot.ts";
import { saveAllocation, settleAllocation } from "./allocations.ts";
import { scheduleCollection } from "./collection.ts";
import { type Context, markDirty, noteProgress } from "./context.ts";
import { followHolds } from "./holds.ts";
import { settleNode } from "./nodes.ts";
import { registerServices } from "./reports.ts";
import { countChild, countRetired } from "./summary.ts";

/**
 * Draws the consequences of every write since the last call, and of those in turn. Commands and plans only write
 * records; what each kind of change sets off is decided here, once, so that none of them can forget it.
 */
export function propagate(context: Context): void {
  const { journal } = context.state;
  const touchedNodes = new Set<string>();
  while (context.propagated < journal.length) {
    const changes = journal.slice(context.propagated);
    context.propagated = journal.length;
    const wave = new Wave(context, touchedNodes);
    for (const change of changes) wave.notice(change);
    wave.settle();
    if (context.propagated < journal.length) continue;

    // A drain is judged only once its node's allocations have come to rest.
    for (const nodeId of touchedNodes) settleNode(context, nodeId);
    touchedNodes.clear();
  }
}

/** Whether anything that placement reads differs. Records share what they have not changed. */
function mattersToPlacement(before: Node | undefined, after: Node | undefined): boolean {
  if (!before || !after) return true;
  return (
    before.status !== after.status ||
    before.hold !== after.hold ||
    before.eligible !== after.eligible ||
    before.meta !== after.meta ||
    before.attributes !== after.attributes ||
    before.lastDrain !== after.lastDrain
  );
}

function lacksRoom({ failures = {} }: Evaluation): boolean {
  return Object.values(failures).some((failure) => failure.awaitsRoom);
}

/** The consequences of one run of writes. */
class Wave {
  readonly #context: Context;
  readonly #touchedNodes: Set<string>;
  readonly #unsettled = new Set<string>();
  #roomWasFreed = false;
  #clusterHasChanged = false;
  #historyWasMade = false;

  constructor(context: Context, touchedNodes: Set<string>) {
    this.#context = context;
    this.#touchedNodes = touchedNodes;
  }

  notice(change: Change): void {
    switch (change.kind) {
      case "allocation":
        this.#allocation(change.previous, change.record);
        break;
      case "node":
        this.#node(change);
        break;
      case "job":
        this.#job(change.previous, change.deleted ? undefined : change.record);
        break;
      case "deployment":
        if (change.previous && isUnderWay(change.previous) && !isUnderWay(change.record)) this.#ended(change.record);
        break;
      case "evaluation":
        this.#historyWasMade ||= !isOpen(change.record);
        break;
      case "cluster":
        followHolds(this.#context);
        break;
      case "schedulerConfig":
      case "pool":
        this.#clusterHasChanged = true;
        break;
      default:
    }
  }

  settle(): void {
    const context = this.#context;
    const { blockedEvaluations, everyNodeJobs } = context.state.indexes;
    for (const id of this.#unsettled) settleAllocation(context, id);
    if (this.#historyWasMade) scheduleCollection(context);

    if (this.#clusterHasChanged) {
      for (const job of everyNodeJobs.values()) markDirty(context, job, "node-update");
    }
    if (!this.#clusterHasChanged && !this.#roomWasFreed) return;
    for (const blocked of blockedEvaluations.values()) {
      if (this.#clusterHasChanged || lacksRoom(blocked)) markDirty(context, blocked, "queued-allocs");
    }
  }

  #allocation(before: Allocation | undefined, after: Allocation): void {
    const context = this.#context;
    const { state } = context;
    const node = state.node(after.nodeId);
    if (before && isPlainProgress(before, after)) noteProgress(context, after);
    else markDirty(context, after, triggerFor(after), after.absence && after.nodeId);
    if (node?.drain || node?.status === "disconnected") this.#touchedNodes.add(node.id);
    if (after.disk || hasExited(after) || after.waitsFor) this.#unsettled.add(after.id);
    if (!before) return;

    this.#unsettleDependants(after.id);
    if (before.disk) this.#unsettled.add(before.disk.allocId);
    for (const id of before.waitsFor ?? []) this.#unsettled.add(id);

    this.#unlistIfGone(after);
    const holdsLess = isActive(before) !== isActive(after) || hasExited(before) !== hasExited(after);
    this.#roomWasFreed ||= holdsLess && node !== undefined && takesNewWork(node);
    this.#roomWasFreed ||= before.itinerary !== undefined && before.itinerary !== after.itinerary;
    if (after.health === "unhealthy" && before.health !== "unhealthy") this.#countUnhealthy(after);
    if (after.retired) {
      countRetired(context, after);
      this.#roomWasFreed = true;
      this.#historyWasMade = true;
    }
  }

  /** Held work stays listed, or every template that reads its services would restart a task that is well. */
  #unlistIfGone(alloc: Allocation): void {
    const isGone = !isActive(alloc) || (alloc.absence && !isHeld(this.#context.state, alloc));
    if (isGone) registerServices(this.#context, alloc, []);
  }

  #unsettleDependants(allocId: string): void {
    for (const id of this.#context.state.indexes.dependants.get(allocId).keys()) this.#unsettled.add(id);
  }

  #countUnhealthy({ deploymentId, group }: Allocation): void {
    const { state, nowMs } = this.#context;
    const deployment = deploymentId === undefined ? undefined : state.deployment(deploymentId);
    const counts = deployment && isUnderWay(deployment) ? own(deployment.groups, group) : undefined;
    if (!deployment || !counts) return;
    const groups = { ...deployment.groups, [group]: { ...counts, unhealthy: counts.unhealthy + 1 } };
    state.put("deployment", { ...deployment, groups, modifiedAtMs: nowMs });
  }

  /** No operator can vouch for its allocations any more, so their agents must be told to judge them. */
  #ended(deployment: Deployment): void {
    const { state } = this.#context;
    for (const alloc of [...state.allocationsOfJob(deployment)]) {
      if (alloc.deploymentId !== deployment.id || !isActive(alloc) || isSound(alloc)) continue;
      if (demandOf(state.version(alloc.versionId), alloc.group).group.Update?.HealthCheck !== "manual") continue;
      saveAllocation(this.#context, { ...alloc, healthEpoch: (alloc.healthEpoch ?? 0) + 1 });
    }
  }

  #node({ key, previous, record, deleted }: ChangeOf<"node">): void {
    if (!mattersToPlacement(previous, deleted ? undefined : record)) return;
    this.#clusterHasChanged = true;
    this.#historyWasMade ||= !deleted && record.status === "down";
    this.#touchedNodes.add(key);
    const { state, agenda, nowMs } = this.#context;
    const { holds, restore } = state.cluster();
    if (holds.length > 0) agenda.deadlines.set("holds:", nowMs);
    if (restore?.awaitsNodes) agenda.deadlines.set("restore:", nowMs);
    for (const alloc of state.allocationsOnNode(key)) {
      if (previous?.hold) this.#unlistIfGone(alloc);
      markDirty(this.#context, alloc, record.drain ? "node-drain" : "node-update", key);
      this.#unsettled.add(alloc.id);
      this.#unsettleDependants(alloc.id);
    }
  }

  #job(before: JobRecord | undefined, after: JobRecord | undefined): void {
    countChild(this.#context, before, after);
    // Its allocations may have become fair game for preemption.
    this.#roomWasFreed ||= before !== undefined && (after?.priority ?? 0) < before.priority;
    this.#historyWasMade ||=
      before !== undefined && (after?.status !== before.status || after.version !== before.version);
  }
}

/** A report that a holder runs, or is healthy, where no budget, promotion or restart waits to hear it. */
function isPlainProgress(before: Allocation, after: Allocation): boolean {
  const isAwaited = before.disrupted ?? before.canary ?? before.absentSinceMs ?? after.restartWanted;
  const isWell = isActive(after) && !after.absence && after.health !== "unhealthy";
  return after.reportSequence !== before.reportSequence && after.role === "holder" && isWell && isAwaited === undefined;
}

function triggerFor(alloc: Allocation): Trigger {
  if (alloc.desired === "evict") return "preemption";
  if (alloc.absence) return "node-update";
  return alloc.reported === "failed" ? "alloc-failure" : "deployment-watcher";
}
