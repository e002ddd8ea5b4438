import { type Allocation, hasExited } from "../../model/allocation.ts";
import type { PlacementFailure, PlacementMetrics } from "../../model/evaluation.ts";
import type { JobRef } from "../../model/job-record.ts";
import { allocationIds } from "../allocation-ids.ts";
import { Draft } from "../draft.ts";
import { Bookings } from "../moves/bookings.ts";
import { type Demand, demandOf } from "../placement/demand.ts";
import type { Slot } from "../slot.ts";
import type { Obstacle, Verdict } from "../verdict.ts";
import type { ClusterView } from "../view.ts";

export interface PlanRequest {
  readonly job: JobRef;
  readonly evalId: string;
  readonly nowMs: number;
  readonly newId: () => string;
  /** The pass takes up no more slots once it has changed this many allocations. */
  readonly maxChanges: number;
  /** For previews of changes too large to play out step by step: no group's budget holds anything back. */
  readonly ignoreBudgets: boolean;
}

/** What no longer applies to an allocation that is stopped. */
const SETTLED: Partial<Allocation> = {
  misplaced: undefined,
  rebalance: undefined,
  itinerary: undefined,
  drainWait: undefined,
  stranded: undefined,
  rescheduleAtMs: undefined,
};

/** One look at one job, and what it has decided so far. */
export class Pass {
  readonly view: ClusterView;
  readonly request: PlanRequest;
  readonly draft: Draft;
  readonly bookings: Bookings;
  readonly newAllocationId: () => string;
  readonly failures = new Map<string, PlacementFailure>();
  readonly metrics = new Map<string, PlacementMetrics>();
  /** A system job's empty slots whose nodes have no room for it. */
  readonly crowdedOut = new Set<Slot>();
  wakeAtMs: number | null = null;
  readonly #verdicts = new Map<string | symbol, Verdict>();

  constructor(view: ClusterView, request: PlanRequest) {
    this.view = view;
    this.request = request;
    this.newAllocationId = allocationIds(request.newId);
    this.draft = new Draft(view, request.job);
    this.bookings = new Bookings(this.draft);
  }

  get isFull(): boolean {
    return this.draft.changeCount >= this.request.maxChanges;
  }

  verdicts(): Verdict[] {
    return [...this.#verdicts.values()];
  }

  verdictOn(alloc: Allocation): Verdict | undefined {
    return this.#verdicts.get(alloc.id);
  }

  /** An allocation has one verdict: a later one overrules an earlier. */
  decide(verdict: Verdict): void {
    this.#verdicts.set("alloc" in verdict ? verdict.alloc.id : Symbol(), verdict);
  }

  wait(alloc: Allocation, obstacle: Obstacle, reason: string): void {
    this.decide({ kind: "wait", alloc, obstacle, reason });
  }

  /** Whether a time has come. If not, the job is looked at again when it does. */
  isDue(atMs: number): boolean {
    if (atMs <= this.request.nowMs) return true;
    this.wakeAtMs = Math.min(this.wakeAtMs ?? atMs, atMs);
    return false;
  }

  /** As `isDue`, for a time by which a node had to be heard. It does not run out while the region is away. */
  hasRunOut(atMs: number): boolean {
    return this.isDue(Math.max(atMs, this.view.graceUntilMs));
  }

  /** The demand of the version that an allocation is pinned to. */
  demandOf(alloc: Allocation): Demand {
    return demandOf(this.view.version(alloc.versionId), alloc.group);
  }

  /** Stops an allocation. It keeps its role, so its slot remembers its version and its disk. */
  stop(alloc: Allocation, reason: string, more: Partial<Allocation> = {}): void {
    const latest = this.draft.latest(alloc);
    const endedWell = hasExited(latest) && latest.reported === "complete";
    const order = latest.desired === "run" && !endedWell ? { desired: "stop" as const, stopReason: reason } : {};
    const absence = latest.absence && "lost";
    this.draft.amend(latest, { ...order, ...SETTLED, absence, ...more });
    this.decide({ kind: "stop", alloc, reason });
  }

  /** Stops an allocation and takes it out of its slot. */
  dismiss(alloc: Allocation, reason: string, more: Partial<Allocation> = {}): void {
    this.stop(alloc, reason, { role: undefined, handover: undefined, ...more });
  }
}
