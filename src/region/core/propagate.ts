import { type Allocation, hasExited, isActive } from "../../model/allocation.ts";
import { type Deployment, isUnderWay } from "../../model/deployment.ts";
import { isOpen, type Trigger } from "../../model/evaluation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { type JobRecord, jobKey } from "../../model/job-record.ts";
import { haveSameFacts } from "../../model/node.ts";
import { own } from "../../model/own.ts";
import type { Change, ChangeOf } from "../../model/records.ts";
import {
  cappedReservers,
  consequenceOf,
  countsAsRunning,
  holdsAs,
  isHeld,
  reserversAffectedBy,
  wasFoundHealthy,
} from "../../scheduler/index.ts";
import { noticeAllocation, noticeJob } from "./after.ts";
import { saveAllocation, settleAllocation } from "./allocations.ts";
import { scheduleCollection } from "./collection.ts";
import { type Context, markDirty, noteProgress, refOf } from "./context.ts";
import { followHolds } from "./holds.ts";
import { settleNode } from "./nodes.ts";
import { countUse } from "./recent-use.ts";
import { registerServices } from "./reports.ts";
import { countChild, countProgress, countRetired, type Step } from "./summary.ts";
import { claimVolumes, releaseClaims } from "./volume-claims.ts";

/** A change to a node changes the reasons that waiting jobs show. So many have theirs brought up to date. */
const REFRESHED = { ofOneLine: 20, inAll: 200 };

/**
 * Draws the consequences of every write since the last call, and of those in turn. Commands and plans only write
 * records, and ask for the evaluation of a job that they change. What else a change sets off is decided here, once.
 */
export function propagate(context: Context): void {
  const { journal } = context.state;
  const touchedNodes = new Set<string>();
  while (context.propagated < journal.length) {
    const changes = journal.slice(context.propagated);
    context.propagated = journal.length;
    const consequences = new Consequences(context, touchedNodes);
    for (const change of changes) consequences.notice(change);
    consequences.settle();
    if (context.propagated < journal.length) continue;

    // A drain is judged only once its node's allocations have come to rest.
    for (const nodeId of touchedNodes) settleNode(context, nodeId);
    touchedNodes.clear();
  }
}

/** The consequences of one run of writes. */
class Consequences {
  readonly #context: Context;
  readonly #touchedNodes: Set<string>;
  readonly #unsettled = new Set<string>();
  /** The reports that need no plan, by job. */
  readonly #progress = new Map<string, Step[]>();
  /** The ids of the nodes on which an allocation has given up its room. */
  readonly #relieved = new Set<string>();
  #nodesHaveChanged = false;
  #rulesHaveChanged = false;
  readonly #placed: Allocation[] = [];
  #hasRetired = false;
  #capsMayHaveClosed = false;

  constructor(context: Context, touchedNodes: Set<string>) {
    this.#context = context;
    this.#touchedNodes = touchedNodes;
  }

  notice(change: Change): void {
    switch (change.kind) {
      case "allocation":
        if (!change.record.shelved) this.#allocation(change.previous, change.record);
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
      case "reservation":
        this.#reservation(change);
        break;
      case "volume":
        this.#touchedNodes.add(change.record.nodeId);
        break;
      case "volumeClaim":
        this.#claim(change);
        break;
      case "evaluation":
        this.#hasRetired ||= !isOpen(change.record);
        break;
      case "shelf":
        this.#hasRetired ||= change.record.holds === "finished" && !change.previous;
        break;
      case "cluster":
        followHolds(this.#context);
        break;
      case "namespace":
      case "quota":
        this.#capChanged();
        break;
      case "pool":
        this.#nodesHaveChanged = true;
        break;
      case "schedulerConfig":
        this.#rulesHaveChanged = true;
        break;
      default:
    }
  }

  settle(): void {
    const context = this.#context;
    const { state, agenda } = context;
    for (const id of this.#unsettled) settleAllocation(context, id);
    if (this.#hasRetired) scheduleCollection(context);
    for (const nodeId of this.#relieved) this.#reviewOvercommitment(nodeId);
    for (const [key, steps] of this.#progress) {
      // An evaluation counts everything afresh.
      const job = agenda.isDirty(refOf(key)) ? undefined : state.get("job", key);
      if (job && !countProgress(context, job, steps)) markDirty(context, job, "deployment-watcher");
    }
    for (const job of this.#capsMayHaveClosed ? cappedReservers(state) : []) markDirty(context, job, "queued-allocs");

    for (const job of reserversAffectedBy(state, this.#placed)) markDirty(context, job, "queued-allocs");

    if (!this.#nodesHaveChanged && !this.#rulesHaveChanged) return;
    for (const job of state.indexes.everyNodeJobs.values()) markDirty(context, job, "node-update");
    const waiting = this.#rulesHaveChanged
      ? [...state.queue.blockedEvaluations()]
      : state.queue.front(REFRESHED.ofOneLine).slice(0, REFRESHED.inAll);
    for (const job of waiting) markDirty(context, job, "queued-allocs");
  }

  #allocation(before: Allocation | undefined, after: Allocation): void {
    const context = this.#context;
    const { state, agenda } = context;
    const node = state.node(after.nodeId);
    this.#wakeItsJob(before, after);
    if (!before) this.#placed.push(after);
    if (!before && node?.volumes) claimVolumes(context, after, node);
    if (node?.drain || node?.status === "disconnected") this.#touchedNodes.add(node.id);
    if (after.disk || hasExited(after) || after.waitsFor) this.#unsettled.add(after.id);
    this.#capsMayHaveClosed ||= !countsAsRunning(before) && countsAsRunning(after);
    if (!before) return;

    this.#unsettleDependants(after.id);
    if (before.disk) this.#unsettled.add(before.disk.allocId);
    for (const id of before.waitsFor ?? []) this.#unsettled.add(id);

    this.#unlistIfGone(after);
    noticeAllocation(context, before, after);
    // An update in place may change a time limit.
    const mayEndSooner = before.versionId !== after.versionId && JOB_TYPES[after.jobType].runsToCompletion;
    if (holdsAs(before) !== holdsAs(after) || after.retired || mayEndSooner) agenda.noteFreedRoom(after.nodeId);
    const hasLeft = holdsAs(before) === "committed" && holdsAs(after) !== "committed";
    if (hasLeft && state.indexes.misplacedAllocations > 0) this.#relieved.add(after.nodeId);
    countUse(context, before, after);
    if (state.quotaUsage.isCharged(before) && !state.quotaUsage.isCharged(after)) agenda.noteEasedCap();
    if (after.health === "unhealthy" && before.health !== "unhealthy") this.#countUnhealthy(after);
    if (after.retired) {
      countRetired(context, after);
      this.#hasRetired = true;
    }
  }

  #wakeItsJob(before: Allocation | undefined, after: Allocation): void {
    const context = this.#context;
    const consequence = before ? consequenceOf(context.state, before, after) : "plan";
    if (!before || consequence === "plan") {
      markDirty(context, after, triggerFor(after), after.absence && after.nodeId);
      return;
    }
    if (consequence === "deployment") noteProgress(context, after);
    const steps = this.#progress.get(jobKey(after)) ?? [];
    steps.push([before, after]);
    this.#progress.set(jobKey(after), steps);
  }

  /** Which of its allocations are too many depends on the others, whatever their jobs. */
  #reviewOvercommitment(nodeId: string): void {
    const allocs = [...this.#context.state.allocationsOnNode(nodeId)].filter(isActive);
    if (!allocs.some(({ misplaced }) => misplaced?.code === "overcommitted")) return;
    for (const alloc of allocs) markDirty(this.#context, alloc, "node-update", nodeId);
  }

  /** A new move frees room too, for the moves that come after it. */
  #reservation({ record, deleted }: ChangeOf<"reservation">): void {
    const { agenda } = this.#context;
    if (deleted || (record.purpose === "move" && record.victims)) agenda.noteFreedRoom(record.nodeId);
    if (!deleted && record.purpose === "move") agenda.noteFreedRoom(record.fromNodeId);
  }

  /** Its slot may now go elsewhere, and another slot to its volume. */
  #claim({ record, deleted }: ChangeOf<"volumeClaim">): void {
    if (deleted && this.#context.state.job(record)) markDirty(this.#context, record, "queued-allocs");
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
      if (alloc.deploymentId !== deployment.id || !isActive(alloc) || wasFoundHealthy(alloc)) continue;
      if (state.demandOf(alloc).group.Update?.HealthCheck !== "manual") continue;
      saveAllocation(this.#context, { ...alloc, healthEpoch: (alloc.healthEpoch ?? 0) + 1 });
    }
  }

  #node({ key, previous, record, deleted }: ChangeOf<"node">): void {
    if (previous && !deleted && haveSameFacts(previous, record)) return;
    this.#nodesHaveChanged = true;
    this.#hasRetired ||= !deleted && record.status === "down";
    this.#touchedNodes.add(key);
    const { state, agenda, nowMs } = this.#context;
    agenda.noteFreedRoom(key);
    for (const reservation of state.ledger.reservations.on(key)) {
      if (reservation.purpose === "queue") markDirty(this.#context, reservation, "queued-allocs");
    }
    for (const move of state.ledger.reservations.movesAt(key)) markDirty(this.#context, move, "node-drain");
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

  #capChanged(): void {
    this.#context.agenda.noteEasedCap();
    this.#capsMayHaveClosed = true;
  }

  #job(before: JobRecord | undefined, after: JobRecord | undefined): void {
    countChild(this.#context, before, after);
    if ((after ?? before)?.parameterized && before?.versionId !== after?.versionId) this.#capChanged();
    noticeJob(this.#context, before, after);
    // Children come by the million, and none is submitted a second time.
    if (before?.parentId && (!after || after.shelved)) releaseClaims(this.#context, before);
    // Others may now be allowed to preempt its allocations, or to pass its reservations.
    if (before && (after?.priority ?? 0) < before.priority) {
      const { state, agenda } = this.#context;
      const held = [...state.allocationsOfJob(before), ...state.ledger.reservations.ofJob(before)];
      for (const { nodeId } of held) agenda.noteFreedRoom(nodeId);
    }
    this.#hasRetired ||= before !== undefined && (after?.status !== before.status || after.version !== before.version);
  }
}

function triggerFor(alloc: Allocation): Trigger {
  if (alloc.desired === "evict") return "preemption";
  if (alloc.absence) return "node-update";
  return alloc.reported === "failed" ? "alloc-failure" : "deployment-watcher";
}
