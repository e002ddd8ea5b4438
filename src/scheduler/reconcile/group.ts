import type { Allocation } from "../../model/allocation.ts";
import { capabilitiesOf } from "../../model/job/drivers/capabilities.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { Reason } from "../../model/reasons.ts";
import { Allocator } from "../allocate/allocator.ts";
import { type ReservationTest, yieldedToBy } from "../allocate/backfill.ts";
import { fits } from "../allocate/fit.ts";
import { type Demand, hasVolumePerSlot } from "../capacity/demand.ts";
import { drainOf, stopsLast } from "../moves/drain.ts";
import { isToMove, leavingIds, migrationOf, surgeObstacle, surges } from "../moves/migration.ts";
import { Mover } from "../moves/mover.ts";
import { Budget, costsNothing, disruptionBy } from "../slots/budget.ts";
import { canTakeWork, conditionOf, isServing, membersOf, type Slot } from "../slots/slot.ts";
import { reasonToAwaitNode } from "./absence.ts";
import type { Pass } from "./pass.ts";
import { type NewRole, type Placement, Placer } from "./placer.ts";
import { rescheduleTimeMs, retriesAfter } from "./reschedule.ts";
import type { Rollout } from "./rollout.ts";
import type { Updates } from "./updates.ts";
import type { GroupSlots } from "./wanted-slots.ts";

const AS_HOLDER: NewRole = { role: "holder" };
const AS_CANARY: NewRole = { role: "canary" };
const IN_SURGE: NewRole = { role: "successor", handover: "healthy" };
const WHILE_PULLING: NewRole = { role: "successor", handover: "prepared" };

/** Takes each slot of one group one step towards what the job and the operators want. */
export class GroupReconciler {
  readonly #pass: Pass;
  readonly #demand: Demand;
  readonly #slots: readonly Slot[];
  readonly #updates: Updates;
  readonly #rollout: Rollout;
  readonly #budget: Budget;
  readonly #allocator: Allocator;
  readonly #placer: Placer;
  readonly #mover: Mover;
  #canariesWanted: number;
  #yieldsTo: ReservationTest | undefined;
  /** Why an empty slot has found no place, where all the others would find the same. */
  #noRoomToFill: Reason | undefined;

  constructor(pass: Pass, { demand, slots }: GroupSlots, updates: Updates, rollout: Rollout) {
    const { view, draft, request } = pass;
    this.#pass = pass;
    this.#demand = demand;
    this.#slots = slots;
    this.#updates = updates;
    this.#rollout = rollout;
    this.#canariesWanted = rollout.stage === "canaries" ? rollout.canariesWanted : 0;
    this.#budget = new Budget(view, demand.group, slots, request.ignoreBudgets);
    const isReplaced = (slot: Slot): boolean => rollout.stage !== "halted" && updates.get(slot)?.kind === "replace";
    this.#allocator = new Allocator(draft, leavingIds(view, slots, isReplaced));
    this.#placer = new Placer(pass, this.#allocator, (placed) =>
      placed === demand ? rollout.deploymentId : undefined,
    );
    this.#mover = new Mover(draft, this.#allocator);
  }

  run(): void {
    const byUrgency: Slot[][] = [[], [], [], []];
    for (const slot of this.#slots) byUrgency[this.#urgency(slot)]?.push(slot);
    for (const slots of byUrgency) {
      for (const slot of slots) {
        if (this.#pass.isFull) break;
        this.#advance(slot);
        this.#budget.recount(slot);
      }
    }
    this.#finish();
  }

  /** What is down comes first, then what is free to replace, then what has to leave its node anyway. */
  #urgency({ state: { holder } }: Slot): number {
    if (!holder || !isServing(holder)) return 0;
    if (costsNothing(holder)) return 1;
    return migrationOf(this.#pass.view, holder) ? 2 : 3;
  }

  #advance(slot: Slot): void {
    if (slot.state.canary) this.#maintain(slot, slot.state.canary);
    const { state } = slot;
    switch (state.kind) {
      case "empty":
        this.#fill(slot);
        return;
      case "handover":
        this.#pass.wait(state.holder, { code: "handover" });
        this.#maintain(slot, state.successor);
        break;
      case "held":
        // An update in place has changed the holder.
        if (!this.#rollOut(slot, state.holder)) this.#maintain(slot, slot.state.holder ?? state.holder);
        break;
    }
    for (const alloc of membersOf(slot.state)) this.#noteDrainWait(alloc);
  }

  #finish(): void {
    const pass = this.#pass;
    const { Name: name } = this.#demand.group;
    const { metrics, failure, wants, waiting } = this.#allocator.outcome(this.#demand);
    if (metrics) pass.metrics.set(name, metrics);
    if (failure) pass.failures.set(name, failure);
    pass.wants.push(...wants);
    pass.waiting.push(...waiting);
  }

  /** A system job's slot is tied to one node, which an older version may not fit. */
  #mayRun(slot: Slot, demand: Demand): boolean {
    const { view } = this.#pass;
    const node = slot.nodeId === null ? undefined : view.node(slot.nodeId);
    return canTakeWork(view, slot) && (!node || fits(demand, node, { index: 0 }));
  }

  #fill(slot: Slot): void {
    const pass = this.#pass;
    const demand = this.#rollout.fillWith;
    if (!demand || pass.givesWay || !this.#mayRun(slot, demand)) return;
    if (this.#noRoomToFill) this.#allocator.refuseAlso(demand, slot.index);
    const reason = this.#noRoomToFill ?? this.#start(slot, demand);
    if (reason === null) return;
    if (slot.nodeId !== null) pass.crowdedOut.add(slot);
    else if (!hasVolumePerSlot(demand)) this.#noRoomToFill = reason;
    pass.decide({ kind: "unplaced", group: slot.group, index: slot.index, nodeId: slot.nodeId, reason });
  }

  /** Gives the reason if the slot has no place. */
  #start(slot: Slot, demand: Demand): Reason | null {
    const pass = this.#pass;
    this.#yieldsTo ??= yieldedToBy(pass.view, demand, pass.request.nowMs);
    const reason = { code: slot.nodeId === null ? "group-wants-it" : "node-matches" } as const;
    const placement = { kind: "place", slot, demand, reason, as: AS_HOLDER, yieldsTo: this.#yieldsTo } as const;
    const isOthersTurn = pass.starts++ >= pass.request.maxStarts && JOB_TYPES[demand.version.spec.Type].takesTurns;
    pass.givesWay = isOthersTurn && !pass.isGang && this.#allocator.grant(this.#placer.requestFor(placement)) !== null;
    return pass.givesWay ? null : this.#placer.place(placement);
  }

  /** The only step that changes a slot's version. True if the slot has a new allocation. */
  #rollOut(slot: Slot, holder: Allocation): boolean {
    const pass = this.#pass;
    const update = this.#updates.get(slot);
    const rollout = this.#rollout;
    if (!update || update.kind === "none" || slot.state.canary) return false;

    if (rollout.stage === "halted") pass.wait(holder, rollout.reason);
    else if (update.kind !== "replace") this.#updateInPlace(holder);
    else if (!canTakeWork(pass.view, slot)) pass.wait(holder, { code: "update-awaits-node" });
    else if (rollout.stage === "canaries" && this.#canariesWanted === 0) pass.wait(holder, { code: "not-promoted" });
    else return this.#replace(slot, holder, update.reason);
    return false;
  }

  #updateInPlace(holder: Allocation): void {
    const pass = this.#pass;
    const { version } = this.#demand;
    pass.slots.intend(holder, {
      misplaced: undefined,
      rebalance: holder.rebalance === "spread" ? "spread" : undefined,
    });
    pass.slots.amend(holder, {
      versionId: version.id,
      jobVersion: version.version,
      evalId: pass.request.evalId,
      deploymentId: this.#rollout.deploymentId,
      canary: undefined,
      ...judgedAfresh(holder),
    });
    pass.decide({ kind: "in-place", alloc: holder, reason: { code: "in-place" } });
  }

  #replace(slot: Slot, holder: Allocation, reason: Reason): boolean {
    const pass = this.#pass;
    const canary = this.#rollout.stage === "canaries" ? true : undefined;
    const runsBeside = canary && slot.nodeId === null;
    if (!runsBeside && reasonToAwaitNode(pass, holder) !== null) return false;
    if (!runsBeside && !this.#budget.allows("update", holder)) {
      pass.wait(holder, this.#budget.reasonToWait("update"));
      return false;
    }

    const how = runsBeside
      ? { as: AS_CANARY }
      : { as: this.#roleAfter(holder), disrupted: disruptionBy("update", holder) };
    const cause = this.#placer.place({ kind: "update", slot, demand: this.#demand, reason, canary, ...how });
    if (cause)
      pass.decide({ kind: "blocked", alloc: holder, reason: { code: "no-place-for-update", change: reason, cause } });
    else if (canary) this.#canariesWanted--;
    return cause === null;
  }

  /** A running holder serves on while its successor pulls images or, in a surge, until that is healthy. */
  #roleAfter(holder: Allocation): NewRole {
    if (!isServing(holder) || holder.reported !== "running") return AS_HOLDER;
    if (surges(this.#pass.view, holder) && !surgeObstacle(this.#demand)) return IN_SURGE;
    const pulls = this.#demand.requirements.drivers.some((driver) => capabilitiesOf(driver).pullsImages);
    return pulls && this.#rollout.deploymentId !== undefined ? WHILE_PULLING : AS_HOLDER;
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
      case "stopped":
        this.#refill(slot, alloc);
        return;
      case "lost":
      case "unknown": {
        const obstacle = reasonToAwaitNode(this.#pass, alloc);
        const reason = { code: condition === "unknown" ? "node-silent" : "node-down", node: alloc.nodeName } as const;
        if (obstacle) this.#pass.wait(alloc, obstacle);
        else this.#repair(slot, alloc, { reason });
        return;
      }
      default:
        condition satisfies never;
    }
  }

  #refill(slot: Slot, alloc: Allocation): void {
    const { view, draft } = this.#pass;
    const reason = alloc.stopReason ?? { code: "ended" };
    if (draft.ledger.reservations.movesOf(alloc.id).length > 0 && isToMove(view, slot, alloc)) {
      // A drain's deadline has overtaken its move, and its reservation still holds.
      this.#move(alloc, { ...this.#likeForLike(slot, alloc), kind: "repair", reason });
      return;
    }
    // A drain that had no place for it, or a move that preempted it, must not thereby cost another move its place.
    const comesAfterMoves = slot.nodeId === null && (reason.code === "drain-deadline" || reason.code === "preempted");
    this.#repair(slot, alloc, { reason, yieldsTo: comesAfterMoves ? ({ purpose }) => purpose === "move" : undefined });
  }

  #reschedule(slot: Slot, failed: Allocation): void {
    const pass = this.#pass;
    const demand = pass.demandOf(failed);
    const atMs = rescheduleTimeMs(failed, demand);
    if (atMs === null) {
      pass.decide({ kind: "keep", alloc: failed, reason: { code: "no-attempts-left" } });
    } else if (pass.isDue(atMs)) {
      const retries = retriesAfter(failed, demand, pass.request.nowMs);
      const avoided = retries.map((retry) => retry.previousNodeId);
      // Work that has passed a waiting job must not delay it by failing.
      const isYieldedTo = yieldedToBy(pass.view, demand, pass.request.nowMs);
      const yieldsTo: ReservationTest = (other) =>
        other.purpose === "queue" && other.since < failed.createIndex && isYieldedTo(other);
      this.#repair(slot, failed, { reason: { code: "rescheduled" }, retries, avoided, yieldsTo });
    } else {
      pass.slots.intend(failed, { rescheduleAtMs: atMs });
      pass.wait(failed, { code: "reschedule-delay" });
    }
  }

  #repair(slot: Slot, alloc: Allocation, how: Partial<Placement> & { reason: Reason }): void {
    if (!this.#mayRun(slot, this.#pass.demandOf(alloc))) {
      this.#pass.wait(alloc, { code: "node-closed" });
      return;
    }
    const reason = this.#placer.place({ ...this.#likeForLike(slot, alloc), kind: "repair", ...how });
    if (reason) this.#pass.decide({ kind: "blocked", alloc, reason });
  }

  #likeForLike(slot: Slot, alloc: Allocation): Omit<Placement, "kind" | "reason"> {
    const { canary, disrupted, retries } = alloc;
    const beside = alloc.role === "successor" ? { role: alloc.role, handover: alloc.handover } : AS_CANARY;
    const as = alloc.role === "holder" ? AS_HOLDER : beside;
    return { slot, demand: this.#pass.demandOf(alloc), as, canary, disrupted, retries };
  }

  /** True if it is on its way to another node. */
  #migrate(slot: Slot, alloc: Allocation): boolean {
    const pass = this.#pass;
    const migration = migrationOf(pass.view, alloc);
    if (!migration) return false;
    if (migration.manner === "wait") {
      pass.wait(alloc, { code: stopsLast(alloc) ? "stops-last" : "may-finish" });
      return false;
    }
    if (!this.#budget.allows("move", alloc)) {
      // Room that it may never use is not kept from others.
      if (this.#budget.isStalled) this.#mover.release(alloc);
      else this.#mover.reserveAhead(alloc, pass.demandOf(alloc));
      pass.wait(alloc, this.#budget.reasonToWait("move"));
      return false;
    }

    return this.#move(alloc, {
      ...this.#likeForLike(slot, alloc),
      ...(surges(pass.view, alloc) && { as: IN_SURGE }),
      kind: "migrate",
      reason: migration.reason,
      disrupted: alloc.role === "holder" ? disruptionBy("move", alloc) : undefined,
    });
  }

  #move(alloc: Allocation, placement: Placement): boolean {
    const pass = this.#pass;
    const answer = this.#mover.request(alloc, this.#placer.requestFor(placement));
    switch (answer.kind) {
      case "granted": {
        const next = this.#placer.accept(placement, answer.grant);
        if (this.#mover.complete(alloc, next.id)) pass.slots.intend(next, { rebalance: "spread" });
        return true;
      }
      case "not-its-turn":
        pass.wait(alloc, { code: "earlier-moves" });
        return false;
      case "needless":
        pass.slots.intend(alloc, { rebalance: undefined });
        return false;
      case "refused":
        pass.decide({ kind: "blocked", alloc, reason: { code: "no-place", cause: answer.cause } });
        return false;
    }
  }

  /** A restart after a template change takes its turn like an update. */
  #grantRestart(alloc: Allocation): void {
    const { restartWanted = 0, restartGranted = 0, role } = alloc;
    if (restartWanted <= restartGranted) return;
    if (role === "holder" && !this.#budget.allowsRestart(alloc, this.#rollout.stage === "halted")) return;
    const isJudged = this.#demand.group.Update !== null;
    this.#pass.slots.amend(alloc, {
      restartGranted: restartWanted,
      ...(isJudged && judgedAfresh(alloc)),
      ...(isJudged && role === "holder" && { disrupted: alloc.disrupted ?? "restart" }),
    });
  }

  /** The node's drain shows the reason for as long as the allocation holds it up. */
  #noteDrainWait(alloc: Allocation): void {
    const pass = this.#pass;
    const verdict = drainOf(pass.view, alloc) && isServing(alloc) ? pass.verdictOn(alloc) : undefined;
    const drainWait = verdict?.kind === "wait" || verdict?.kind === "blocked" ? verdict.reason : undefined;
    if (drainWait !== alloc.drainWait) pass.slots.intend(alloc, { drainWait });
  }
}

function judgedAfresh({ healthEpoch = 0 }: Allocation): Pick<Allocation, "health" | "healthAtMs" | "healthEpoch"> {
  return { health: undefined, healthAtMs: undefined, healthEpoch: healthEpoch + 1 };
}
