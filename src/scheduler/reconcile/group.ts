import type { Allocation } from "../../model/allocation.ts";
import { jobKey } from "../../model/job-record.ts";
import { takesNewWork } from "../../model/node.ts";
import { isForSpreadOnly } from "../moves/bookings.ts";
import { UNBOOKED } from "../moves/itinerary.ts";
import type { Demand } from "../placement/demand.ts";
import { fits } from "../placement/fit.ts";
import { conditionOf, isServing, type Slot, seated } from "../slot.ts";
import { reasonToAwaitNode } from "./absence.ts";
import { Budget, costsNothing, disruptionBy } from "./budget.ts";
import { departureOf, surgeObstacle, surges } from "./departure.ts";
import type { Pass } from "./pass.ts";
import { type Order, Placer } from "./placer.ts";
import { rescheduleTimeMs, retriesAfter } from "./reschedule.ts";
import type { Gate } from "./rollout.ts";
import type { GroupSlots, Standing } from "./standing.ts";

/** Takes each slot of one group one step towards what the job and the operators want. */
export class GroupReconciler {
  readonly #pass: Pass;
  readonly #demand: Demand;
  readonly #slots: readonly Slot[];
  readonly #standings: ReadonlyMap<Slot, Standing>;
  readonly #gate: Gate;
  readonly #budget: Budget;
  readonly #placer: Placer;
  #canariesWanted: number;

  constructor(pass: Pass, { demand, slots }: GroupSlots, standings: ReadonlyMap<Slot, Standing>, gate: Gate) {
    this.#pass = pass;
    this.#demand = demand;
    this.#slots = slots;
    this.#standings = standings;
    this.#gate = gate;
    this.#canariesWanted = gate.canariesWanted;
    // A system job's slot that is down on a closed node cannot recover, and would hold the others up for good.
    const recoverable = slots.filter((slot) => isServing(slot.holder) || this.#canTakeWork(slot));
    this.#budget = new Budget(demand.group, recoverable, pass.request.ignoreBudgets);
    const deploymentFor = (placed: Demand): string | undefined => (placed === demand ? gate.deploymentId : undefined);
    this.#placer = new Placer(pass, this.#leaving(), deploymentFor);
  }

  run(): void {
    const byUrgency: Slot[][] = [[], [], [], []];
    for (const slot of this.#slots) byUrgency[this.#urgency(slot)]?.push(slot);
    for (const slot of byUrgency.flat()) {
      if (this.#pass.isFull) break;
      this.#advance(slot);
      this.#budget.recount(slot);
    }
    this.#placer.finish(this.#demand);
  }

  /** Holders that will not be in the final layout. */
  #leaving(): Set<string> {
    const leaving = new Set<string>();
    for (const slot of this.#slots) {
      const { holder } = slot;
      if (!holder) continue;
      const isReplaced = this.#gate.state !== "closed" && this.#standings.get(slot)?.kind === "replace";
      if (isReplaced || slot.successor || departureOf(this.#pass.view, holder)) leaving.add(holder.id);
    }
    return leaving;
  }

  /** What is down comes first, then what is free to replace, then what has to leave its node anyway. */
  #urgency({ holder }: Slot): number {
    if (!holder || !isServing(holder)) return 0;
    if (costsNothing(holder)) return 1;
    return departureOf(this.#pass.view, holder) ? 2 : 3;
  }

  #advance(slot: Slot): void {
    const { holder, successor, canary } = slot;
    if (canary) this.#maintain(slot, canary);
    if (!holder) this.#fill(slot);
    else if (successor) {
      this.#pass.wait(holder, "handover", "waiting for its successor to take over");
      this.#maintain(slot, successor);
    } else if (!this.#rollOut(slot, holder) && slot.holder) this.#maintain(slot, slot.holder);

    for (const alloc of seated(slot)) {
      this.#noteDrainWait(alloc);
      if (alloc.itinerary && !this.#isToMove(slot, alloc)) this.#pass.draft.amend(alloc, { itinerary: undefined });
    }
  }

  #canTakeWork({ nodeId }: Slot): boolean {
    if (nodeId === null) return true;
    const node = this.#pass.view.node(nodeId);
    return node !== undefined && takesNewWork(node);
  }

  /** A system job's slot is tied to one node, which an older version may not fit. */
  #mayRun({ nodeId }: Slot, demand: Demand): boolean {
    const node = nodeId === null ? undefined : this.#pass.view.node(nodeId);
    return !node || fits(demand, node, { index: 0 });
  }

  #fill(slot: Slot): void {
    const demand = this.#gate.fillWith;
    if (!demand || !this.#canTakeWork(slot) || !this.#mayRun(slot, demand)) return;
    const reason = slot.nodeId === null ? "the group wants it" : "the node matches the job";
    const obstacle = this.#placer.place({ kind: "place", slot, demand, reason, role: "holder" });
    if (obstacle === null) return;
    if (slot.nodeId !== null) this.#pass.crowdedOut.add(slot);
    this.#pass.decide({
      kind: "unplaced",
      group: slot.group,
      index: slot.index,
      nodeId: slot.nodeId,
      reason: obstacle,
    });
  }

  /** The only step that changes a slot's version. True if the slot has a new allocation. */
  #rollOut(slot: Slot, holder: Allocation): boolean {
    const pass = this.#pass;
    const standing = this.#standings.get(slot);
    const { state, obstacle } = this.#gate;
    if (!standing || standing.kind === "current" || slot.canary) return false;

    if (state === "closed") pass.wait(holder, "rollout", obstacle);
    else if (standing.kind !== "replace") this.#updateInPlace(holder);
    else if (!this.#canTakeWork(slot)) pass.wait(holder, "node", "it is updated once its node takes new work again");
    else if (state === "canaries" && this.#canariesWanted === 0) pass.wait(holder, "rollout", obstacle);
    else return this.#replace(slot, holder, standing.reason);
    return false;
  }

  #updateInPlace(holder: Allocation): void {
    const { version } = this.#demand;
    this.#pass.draft.amend(holder, {
      versionId: version.id,
      jobVersion: version.version,
      evalId: this.#pass.request.evalId,
      deploymentId: this.#gate.deploymentId,
      canary: undefined,
      misplaced: undefined,
      rebalance: holder.rebalance === "spread" ? "spread" : undefined,
      health: undefined,
      healthAtMs: undefined,
      healthEpoch: (holder.healthEpoch ?? 0) + 1,
    });
    this.#pass.decide({ kind: "in-place", alloc: holder, reason: "nothing that its tasks see has changed" });
  }

  #replace(slot: Slot, holder: Allocation, reason: string): boolean {
    const pass = this.#pass;
    const canary = this.#gate.state === "canaries" ? true : undefined;
    const runsBeside = canary && slot.nodeId === null;
    if (!runsBeside && reasonToAwaitNode(pass, holder) !== null) return false;
    if (!runsBeside && !this.#budget.allows("update", holder)) {
      pass.wait(holder, "budget", this.#budget.describe("update"));
      return false;
    }

    const base = { kind: "update", slot, demand: this.#demand, reason, canary } as const;
    const order: Order = runsBeside
      ? { ...base, role: "canary" }
      : { ...base, ...this.#seatFor(holder), disrupted: disruptionBy("update", holder) };
    const obstacle = this.#placer.place(order);
    if (obstacle !== null) pass.wait(holder, "room", `${reason}, and there is no place for it: ${obstacle}`);
    else if (canary) this.#canariesWanted--;
    return obstacle === null;
  }

  /** A running holder serves on while its successor pulls images or, in a surge, until that is healthy. */
  #seatFor(holder: Allocation): Pick<Order, "role" | "handover"> {
    if (!isServing(holder) || holder.reported !== "running") return { role: "holder" };
    const isSurge = surges(this.#pass.view, holder) && surgeObstacle(this.#demand) === null;
    if (isSurge) return { role: "successor", handover: "healthy" };
    const pulls = this.#gate.deploymentId !== undefined && this.#demand.drivers.includes("docker");
    return pulls ? { role: "successor", handover: "prepared" } : { role: "holder" };
  }

  /** Keeps an allocation going at the version that it has. */
  #maintain(slot: Slot, alloc: Allocation): void {
    const condition = conditionOf(alloc);
    switch (condition) {
      case "serving":
        if (!this.#migrate(slot, alloc)) this.#grantRestart(alloc);
        return;
      case "finished":
        return;
      case "failed":
        this.#reschedule(slot, alloc);
        return;
      case "vacated":
        this.#refill(slot, alloc);
        return;
      case "lost":
      case "unknown": {
        const obstacle = reasonToAwaitNode(this.#pass, alloc);
        const reason = `node ${alloc.nodeName} is ${condition === "unknown" ? "silent" : "down"}`;
        if (obstacle === null) this.#repair(slot, alloc, { reason });
        else this.#pass.wait(alloc, "node", obstacle);
        return;
      }
      default:
        condition satisfies never;
    }
  }

  #refill(slot: Slot, alloc: Allocation): void {
    const reason = alloc.stopReason ?? "it ended";
    if (alloc.itinerary && alloc.migrated) {
      // A drain's deadline has overtaken its move, and its booking still holds.
      this.#move(alloc, { ...this.#likeForLike(slot, alloc), kind: "repair", reason, traveller: alloc });
      return;
    }
    // A move may have preempted it, and must not thereby cost another move its place.
    const isPreempted = alloc.desired === "evict" && slot.nodeId === null;
    this.#repair(slot, alloc, { reason, traveller: isPreempted ? alloc : undefined });
  }

  #reschedule(slot: Slot, failed: Allocation): void {
    const pass = this.#pass;
    const demand = pass.demandOf(failed);
    const atMs = rescheduleTimeMs(failed, demand);
    if (atMs === null) {
      pass.decide({
        kind: "keep",
        alloc: failed,
        reason: "it failed, and its reschedule policy allows no more attempts",
      });
    } else if (pass.isDue(atMs)) {
      const retries = retriesAfter(failed, demand, pass.request.nowMs);
      const avoided = retries.map((retry) => retry.previousNodeId);
      this.#repair(slot, failed, { reason: "it failed, and is rescheduled", retries, avoided });
    } else {
      pass.draft.amend(failed, { rescheduleAtMs: atMs });
      pass.wait(failed, "retry", "it failed, and waits for its reschedule delay");
    }
  }

  #repair(slot: Slot, alloc: Allocation, how: Partial<Order> & { reason: string }): void {
    if (!this.#canTakeWork(slot) || !this.#mayRun(slot, this.#pass.demandOf(alloc))) {
      this.#pass.wait(alloc, "node", "its node takes no new work");
      return;
    }
    const obstacle = this.#placer.place({ ...this.#likeForLike(slot, alloc), kind: "repair", ...how });
    if (obstacle !== null) this.#pass.wait(alloc, "room", obstacle);
  }

  #likeForLike(slot: Slot, alloc: Allocation): Omit<Order, "kind" | "reason"> {
    const { role = "holder", handover, canary, disrupted, retries } = alloc;
    return { slot, demand: this.#pass.demandOf(alloc), role, handover, canary, disrupted, retries };
  }

  /** True if it is on its way to another node. */
  #migrate(slot: Slot, alloc: Allocation): boolean {
    const pass = this.#pass;
    const departure = departureOf(pass.view, alloc);
    if (!departure) return false;
    if (departure.manner === "own-end") {
      const reason = alloc.jobType === "system" ? "system jobs stop last" : "it may end by itself until the deadline";
      pass.wait(alloc, "own-end", reason);
      return false;
    }
    const isHolder = alloc.role === "holder";
    if (isHolder && !this.#budget.allows("move", alloc)) {
      // Room that it may never use is not kept from others.
      if (alloc.itinerary?.length && this.#budget.isStalled) pass.draft.amend(alloc, { itinerary: UNBOOKED });
      pass.wait(alloc, "budget", this.#budget.describe("move"));
      return false;
    }

    return this.#move(alloc, {
      ...this.#likeForLike(slot, alloc),
      ...(surges(pass.view, alloc) && { role: "successor", handover: "healthy" }),
      kind: "migrate",
      reason: departure.reason,
      disrupted: isHolder ? disruptionBy("move", alloc) : undefined,
      traveller: alloc.itinerary && alloc,
    });
  }

  #move(alloc: Allocation, order: Order): boolean {
    const pass = this.#pass;
    const awaited = pass.bookings.awaitedJob(alloc, order.demand);
    if (awaited) {
      if (jobKey(awaited) !== jobKey(alloc)) this.#placer.defer(order);
      pass.wait(alloc, "turn", "waiting for the moves that are booked before it");
      return false;
    }

    const obstacle = this.#placer.place(order);
    if (obstacle === null) return true;
    if (alloc.itinerary && isForSpreadOnly(pass.draft, alloc)) {
      pass.draft.amend(alloc, { rebalance: undefined });
      return false;
    }
    if (alloc.itinerary?.length) pass.draft.amend(alloc, { itinerary: UNBOOKED });
    pass.wait(alloc, "room", `no place for it: ${obstacle}`);
    return false;
  }

  #isToMove(slot: Slot, alloc: Allocation): boolean {
    const isRelieved = alloc.role === "holder" && slot.successor !== undefined;
    const departure = departureOf(this.#pass.view, alloc);
    const isDue = isServing(alloc) || alloc.migrated === true;
    return isDue && !isRelieved && departure !== null && departure.manner !== "own-end";
  }

  /** A restart after a template change takes its turn like an update. */
  #grantRestart(alloc: Allocation): void {
    const { restartWanted = 0, restartGranted = 0, healthEpoch = 0, role } = alloc;
    if (restartWanted <= restartGranted) return;
    if (role === "holder" && !this.#budget.allowsRestart(alloc, this.#gate.state === "closed")) return;
    const isJudged = this.#demand.group.Update !== null;
    this.#pass.draft.amend(alloc, {
      restartGranted: restartWanted,
      ...(isJudged && { health: undefined, healthAtMs: undefined, healthEpoch: healthEpoch + 1 }),
      ...(isJudged && role === "holder" && { disrupted: alloc.disrupted ?? "restart" }),
    });
  }

  #noteDrainWait(alloc: Allocation): void {
    const verdict = this.#pass.verdictOn(alloc);
    const isHeldUp = verdict?.kind === "wait" && isServing(alloc) && this.#pass.view.drain(alloc.nodeId);
    const drainWait = isHeldUp && departureOf(this.#pass.view, alloc) ? verdict.reason : undefined;
    const lacksRoom = verdict?.kind === "wait" && verdict.obstacle === "room";
    const stranded = drainWait !== undefined && lacksRoom ? true : undefined;
    if (drainWait === alloc.drainWait && stranded === alloc.stranded) return;
    this.#pass.draft.amend(alloc, { drainWait, stranded });
  }
}
