import type { Allocation } from "../../model/allocation.ts";
import type { PlacementFailure, PlacementMetrics, Want } from "../../model/evaluation.ts";
import { isCurrentVersion, type JobRecord, type JobRef } from "../../model/job-record.ts";
import type { Reason } from "../../model/reasons.ts";
import { allocationIds } from "../allocate/allocation-ids.ts";
import type { Shortfall } from "../allocate/allocator.ts";
import { Draft } from "../allocate/draft.ts";
import type { GangLayout } from "../allocate/gang-layout.ts";
import type { WaitingGroup } from "../allocate/openings.ts";
import type { Occasion } from "../allocate/queue-reservations.ts";
import type { ClusterView } from "../allocate/view.ts";
import type { Demand } from "../capacity/demand.ts";
import { JobSlots } from "../slots/job-slots.ts";
import type { Slot } from "../slots/slot.ts";
import type { Transition } from "../slots/transitions.ts";
import type { Verdict } from "./verdict.ts";

export interface PlanRequest extends Occasion {
  readonly job: JobRef;
  readonly evalId: string;
  readonly nowMs: number;
  readonly newId: () => string;
  /** The pass takes up no more slots once it has changed this many records. */
  readonly maxChanges: number;
  /** A batch job gives way to others once it has filled this many empty slots. */
  readonly maxStarts: number;
  /** For previews of changes too large to play out step by step: no group's budget holds anything back. */
  readonly ignoreBudgets: boolean;
  /** An earlier plan of this evaluation said so. */
  readonly hadItsTurn: boolean;
}

/** What earlier passes have found out about a gang. */
export interface GangAdvice {
  /** It cannot be placed whole, so this pass places none of it. */
  readonly withheld?: Shortfall;
  /** These nodes hold it whole. */
  readonly layout?: GangLayout;
}

/** One look at one job, and what it has decided so far. */
export class Pass {
  readonly view: ClusterView;
  readonly request: PlanRequest;
  /** Undefined if it was purged. */
  readonly job: JobRecord | undefined;
  readonly draft: Draft;
  readonly slots: JobSlots;
  readonly newAllocationId: () => string;
  readonly failures = new Map<string, PlacementFailure>();
  readonly metrics = new Map<string, PlacementMetrics>();
  readonly wants: Want[] = [];
  readonly waiting: WaitingGroup[] = [];
  /** A system job's empty slots whose nodes have no room for it. */
  readonly crowdedOut = new Set<Slot>();
  /** Its job has `all_at_once`. */
  readonly isGang: boolean;
  readonly advice: GangAdvice;
  /** Set if this pass finds that the gang cannot be placed whole. It then stops, and is thrown away. */
  shortfall: Shortfall | undefined;
  /** How many empty slots it has tried to fill. */
  starts = 0;
  /** It could fill more, but it is another job's turn. */
  givesWay = false;
  wakeAtMs: number | null = null;
  readonly #verdicts = new Map<string | symbol, Verdict>();

  constructor(view: ClusterView, request: PlanRequest, advice: GangAdvice = {}) {
    this.view = view;
    this.request = request;
    this.job = view.job(request.job);
    this.isGang = this.job !== undefined && view.version(this.job.versionId).spec.AllAtOnce;
    this.advice = advice;
    this.draft = new Draft(view, request.job);
    this.newAllocationId = allocationIds(request.newId);
    this.slots = new JobSlots(this.draft);
  }

  /** A gang is planned in one pass, however large it is. */
  get isFull(): boolean {
    if (this.isGang) return this.shortfall !== undefined;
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

  wait(alloc: Allocation, reason: Reason): void {
    this.decide({ kind: "wait", alloc, reason });
  }

  apply(slot: Slot, transition: Transition): void {
    for (const { alloc, reason } of transition.dismissed) {
      this.decide({ kind: "stop", alloc: this.draft.latest(alloc), reason });
    }
    this.slots.apply(slot, transition);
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

  /** Whether it runs the job's current version, or one that differs from that only in its counts. */
  isCurrent(alloc: Allocation): boolean {
    return this.job !== undefined && isCurrentVersion(this.job, alloc.versionId);
  }

  /** Slots pin a version: this is what a repair or a move gives the allocation's slot. */
  demandOf(alloc: Allocation): Demand {
    const versionId = this.job && this.isCurrent(alloc) ? this.job.versionId : alloc.versionId;
    return this.view.demandOf({ versionId, group: alloc.group });
  }
}
