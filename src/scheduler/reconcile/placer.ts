import {
  type Allocation,
  type AllocationFields,
  type DiskSource,
  hasExited,
  isActive,
  type Role,
} from "../../model/allocation.ts";
import type { Want } from "../../model/evaluation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { Reason } from "../../model/reasons.ts";
import type { Allocator, Grant, Request } from "../allocate/allocator.ts";
import type { Demand } from "../capacity/demand.ts";
import { isIrreplaceable, isWorthAwaiting } from "../slots/silence.ts";
import type { Canary, Holder, Slot, Successor } from "../slots/slot.ts";
import { admit, stopped } from "../slots/transitions.ts";
import type { Pass } from "./pass.ts";
import { diskNodeOf, diskOwnerOf } from "./sticky-disk.ts";

/** The roles that a new allocation can be given. */
export type NewRole = Extract<Role, { role: "holder" | "successor" | "canary" }>;

/** One new allocation that a slot should have. */
export interface Placement extends Pick<AllocationFields, "canary" | "disrupted" | "retries"> {
  readonly kind: "place" | "update" | "migrate" | "repair";
  readonly slot: Slot;
  readonly demand: Demand;
  readonly reason: Reason;
  readonly as: NewRole;
  readonly avoided?: Request["avoided"];
  readonly yieldsTo?: Request["yieldsTo"];
}

const WANT: Record<Placement["kind"], Want["kind"]> = {
  place: "new",
  update: "replacement",
  repair: "replacement",
  migrate: "move",
};

/** Turns one group's placements into requests, and grants into allocations. Nothing is stopped until there is a grant. */
export class Placer {
  readonly #pass: Pass;
  readonly #allocator: Allocator;
  readonly #deploymentFor: (demand: Demand) => string | undefined;
  #placedWithGang = 0;

  constructor(pass: Pass, allocator: Allocator, deploymentFor: (demand: Demand) => string | undefined) {
    this.#pass = pass;
    this.#allocator = allocator;
    this.#deploymentFor = deploymentFor;
  }

  /** Gives null if it is placed, and otherwise why not. */
  place(placement: Placement): Reason | null {
    const request = this.requestFor(placement);
    if (this.#isWithGang(placement)) return this.#placeWithGang(placement, request);
    const grant = this.#allocator.grant(request);
    if (!grant) return this.#allocator.refuse(request);
    this.accept(placement, grant);
    return null;
  }

  requestFor(placement: Placement): Request {
    const { kind, slot, demand, avoided, yieldsTo } = placement;
    const diskOwner = this.#diskOwner(placement);
    return {
      demand,
      kind: WANT[kind],
      takesOver: takenOverBy(placement),
      newId: this.#pass.newAllocationId,
      index: slot.index,
      only: slot.nodeId ?? undefined,
      preferred: diskOwner ? diskNodeOf(this.#pass.draft, diskOwner) : volumeNodeOf(placement),
      excluded: kind === "migrate" ? predecessorOf(placement)?.nodeId : undefined,
      avoided,
      yieldsTo,
      mayPreempt: true,
    };
  }

  accept(placement: Placement, grant: Grant): Allocation {
    const pass = this.#pass;
    const { kind, slot, demand, reason } = placement;
    const alloc = predecessorOf(placement);
    const next = this.#newAllocation(placement, grant);
    for (const victim of grant.victims) {
      pass.draft.put(stopped(victim, { stopReason: { code: "preempted", by: grant.id } }));
    }
    pass.apply(slot, admit(pass.view, slot.state, next, { reason, migrated: kind === "migrate" }));

    if (kind === "place" || !alloc) {
      pass.decide({ kind: "place", next, reason });
    } else {
      const travels = demand.group.EphemeralDisk.Migrate || diskNodeOf(pass.draft, alloc) === next.nodeId;
      const diskLeftBehind = pass.demandOf(alloc).sticky && !(next.disk?.via === "undecided" && travels);
      pass.decide({ kind, alloc, next, reason, diskLeftBehind });
    }
    return next;
  }

  /** A service's updates keep their pace, and its repairs wait for nothing. */
  #isWithGang({ kind, demand }: Placement): boolean {
    return this.#pass.isGang && (kind === "place" || JOB_TYPES[demand.version.spec.Type].runsToCompletion);
  }

  #placeWithGang(placement: Placement, request: Request): Reason | null {
    const pass = this.#pass;
    const { withheld, layout } = pass.advice;
    if (withheld) return this.#allocator.withhold(request, withheld);
    const only = layout?.get(placement.slot.group)?.[this.#placedWithGang++] ?? request.only;
    const grant = this.#allocator.grant({ ...request, only });
    if (grant) this.accept(placement, grant);
    else pass.shortfall = this.#allocator.shortfallOf(request);
    return pass.shortfall?.reason ?? null;
  }

  #newAllocation(placement: Placement, grant: Grant): Holder | Successor | Canary {
    const { evalId, nowMs } = this.#pass.request;
    const { slot, demand } = placement;
    const { version } = demand;
    const { id, node, victims } = grant;
    const previous = predecessorOf(placement);
    return {
      id,
      namespace: version.namespace,
      jobId: version.jobId,
      jobType: version.spec.Type,
      group: slot.group,
      index: slot.index,
      versionId: version.id,
      jobVersion: version.version,
      nodeId: node.id,
      nodeName: node.name,
      evalId,
      desired: "run",
      reported: "pending",
      revision: 1,
      score: Math.round(grant.score * 1000) / 1000,
      createdAtMs: nowMs,
      modifiedAtMs: nowMs,
      createIndex: 0,
      modifyIndex: 0,
      role: placement.as.role,
      handover: placement.as.handover,
      ports: grant.ports,
      cores: grant.cores,
      devices: grant.devices,
      canary: placement.canary,
      disrupted: placement.disrupted,
      retries: placement.retries,
      deploymentId: this.#deploymentFor(demand),
      previousId: previous?.id,
      placeReason: previous && placement.reason,
      preempted: victims.length > 0 ? victims.map((victim) => victim.id) : undefined,
      waitsFor: this.#waitsFor(placement, grant),
      disk: this.#diskSource(placement),
    } as Holder | Successor | Canary;
  }

  /** Those that hold what it is given and, unless it runs beside them, those that had its slot before. */
  #waitsFor(placement: Placement, { heldBy }: Grant): string[] | undefined {
    const { draft, view } = this.#pass;
    const { kind, slot, as } = placement;
    const earlier = followsPredecessor(placement) ? slot.allocIds.flatMap((id) => draft.allocation(id) ?? []) : [];
    if (heldBy.length + earlier.length === 0) return undefined;

    const takenOver = takenOverBy(placement);
    const inherited = slot.state[as.role]?.waitsFor ?? [];
    const isStopping = (alloc: Allocation): boolean =>
      !hasExited(alloc) && (!isActive(alloc) || takenOver.includes(alloc));
    const isAwaited = (alloc: Allocation): boolean =>
      isWorthAwaiting(view, alloc) ||
      inherited.includes(alloc.id) ||
      // To give a slot up and want it again is no order to replace what may not be replaced.
      (kind === "place" && !alloc.nextId && isIrreplaceable(view, alloc));
    const ids = new Set([
      ...heldBy,
      ...earlier.filter((alloc) => isStopping(alloc) && isAwaited(alloc)).map(({ id }) => id),
    ]);
    return ids.size > 0 ? [...ids] : undefined;
  }

  #diskOwner(placement: Placement): Allocation | undefined {
    const { slot, demand } = placement;
    return demand.sticky && followsPredecessor(placement) ? diskOwnerOf(this.#pass.draft, slot, demand) : undefined;
  }

  #diskSource(placement: Placement): DiskSource | undefined {
    const owner = this.#diskOwner(placement);
    if (owner) return { allocId: owner.id, via: "undecided" };
    const { holder } = placement.slot.state;
    if (!placement.demand.sticky || !holder) return undefined;
    return { allocId: holder.id, via: "empty", note: "it runs beside the allocation that has the disk" };
  }
}

/** Whichever has its role now, or else the holder. */
function predecessorOf({ slot: { state }, as }: Placement): Allocation | undefined {
  return state[as.role] ?? state.holder;
}

/** A slot whose volume has only just been made sticky has no claim yet, and its data is where it ran last. */
function volumeNodeOf({ slot, demand }: Placement): string | undefined {
  return demand.volumeClaims && slot.state.holder?.nodeId;
}

/** False for canaries and surges, which run beside the slot's holder. */
function followsPredecessor({ as }: Placement): boolean {
  return as.role === "holder" || as.handover === "prepared";
}

function takenOverBy({ slot: { state }, as }: Placement): Allocation[] {
  return [state[as.role], as.handover === "prepared" ? state.holder : undefined].filter((alloc) => alloc !== undefined);
}
