// Every change of an allocation's role or desired status, and so of a slot's state. Each gives new values.
import {
  type Allocation,
  type AllocationFields,
  hasExited,
  type Intentions,
  type StopDetails,
} from "../../model/allocation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { Reason } from "../../model/reasons.ts";
import type { ClusterView } from "../allocate/view.ts";
import {
  type Canary,
  conditionOf,
  type Filled,
  type Held,
  type Holder,
  type InHandover,
  membersOf,
  type Original,
  type SlotState,
  type Successor,
} from "./slot.ts";

/** A slot's next state, and the allocations that have lost their roles on the way. */
export interface Transition {
  readonly state: SlotState;
  readonly dismissed: readonly Dismissal[];
  /** The new allocation, if there is one. */
  readonly admitted?: Allocation;
}

export interface Dismissal {
  readonly alloc: Allocation;
  readonly reason: Reason;
}

type Succession = Pick<AllocationFields, "nextId" | "migrated">;

export const EMPTY: SlotState = { kind: "empty" };

const NO_ROLE = { role: undefined, handover: undefined } as const;
const NO_INTENTIONS = {
  misplaced: undefined,
  rebalance: undefined,
  drainWait: undefined,
  rescheduleAtMs: undefined,
} satisfies Record<keyof Intentions, undefined>;
const NOT_STOPPED = {
  stopReason: undefined,
  cutShort: undefined,
  replacedUnheard: undefined,
} satisfies Record<keyof StopDetails, undefined>;

/** The one way to stop an allocation. It keeps its role, so its slot remembers its version and its disk. */
export function stopped(alloc: Allocation, details: StopDetails): Allocation {
  // Nobody waits for a silent node to return what is stopped.
  const given: Allocation = alloc.absence ? { ...alloc, absence: "lost" } : alloc;
  if (given.desired !== "run") return given;
  const desired = details.stopReason.code === "preempted" ? "evict" : "stop";
  return { ...given, ...NO_INTENTIONS, ...details, desired };
}

/** Takes an allocation out of its slot, and stops it unless it has ended well. */
export function dismissed(alloc: Allocation, details: StopDetails): Allocation {
  const hasEndedWell = hasExited(alloc) && alloc.reported === "complete";
  return withoutRole(hasEndedWell ? alloc : stopped(alloc, details));
}

export function withoutRole(alloc: Allocation): Allocation {
  return { ...alloc, ...NO_INTENTIONS, ...NO_ROLE };
}

/** Its node has returned before it was told to stop, and its slot may need it yet. */
export function reinstated(alloc: Allocation): Original {
  return { ...alloc, ...NOT_STOPPED, desired: "run", role: "original", handover: undefined };
}

export function asHolder(alloc: Allocation): Holder {
  return { ...alloc, role: "holder", handover: undefined };
}

export function asOriginal(alloc: Allocation): Original {
  return { ...alloc, role: "original", handover: undefined };
}

/** The same state, with this allocation in its role. Undefined if that takes a holder, and there is none. */
export function withMember(state: SlotState, alloc: Allocation): SlotState | undefined {
  if (alloc.role === "holder")
    return state.kind === "empty" ? { kind: "held", holder: alloc } : { ...state, holder: alloc };
  if (state.kind === "empty") return undefined;
  if (alloc.role === "successor") return { ...state, kind: "handover", successor: alloc };
  if (alloc.role === "canary") return { ...state, canary: alloc };
  return alloc.role === "original" ? { ...state, original: alloc } : state;
}

/** The job no longer wants the slot. */
export function vacate(state: SlotState, reason: Reason): Transition {
  return { state: EMPTY, dismissed: membersOf(state).map((alloc) => dismissal(alloc, { stopReason: reason })) };
}

/** A new allocation takes its role, from whichever had it. */
export function admit(
  view: ClusterView,
  state: SlotState,
  next: Holder | Successor | Canary,
  { reason, migrated }: { reason: Reason; migrated: boolean },
): Transition {
  const replaced = state[next.role];
  const succession = { nextId: next.id, migrated: migrated || replaced?.migrated };
  if (next.role === "holder" && state.kind !== "empty") {
    return { ...relieveHolder(view, state, next, reason, succession), admitted: next };
  }

  const filled = withMember(state, next);
  if (!filled) throw new Error(`a slot of group "${next.group}" would have a ${next.role} and no holder`);
  const dismissed = replaced ? [dismissal(replaced, { stopReason: reason }, succession)] : [];
  return { state: filled, dismissed, admitted: next };
}

/** The successor is ready, or the holder has ended. */
export function completeHandover(view: ClusterView, state: InHandover): Transition {
  const { holder, successor } = state;
  const succession = { nextId: successor.id, migrated: successor.handover === "healthy" || holder.migrated };
  const next = asHolder({ ...successor, canary: undefined });
  return relieveHolder(view, withoutSuccessor(state), next, successor.placeReason ?? { code: "replaced" }, succession);
}

export function abandonHandover(state: InHandover, reason: Reason): Transition {
  return { state: withoutSuccessor(state), dismissed: [dismissal(state.successor, { stopReason: reason })] };
}

export function promoteCanary(view: ClusterView, state: Filled, canary: Canary): Transition {
  const reason = { code: "canary-promoted" } as const;
  const rest = { ...withoutSuccessor(state), canary: undefined };
  const succession = { nextId: canary.id, migrated: state.holder.migrated };
  const promoted = relieveHolder(view, rest, asHolder({ ...canary, canary: undefined }), reason, succession);
  const overtaken = state.successor ? [dismissal(state.successor, { stopReason: reason })] : [];
  return { state: promoted.state, dismissed: [...overtaken, ...promoted.dismissed] };
}

export function dropCanary(state: Filled, canary: Canary, reason: Reason): Transition {
  return { state: { ...state, canary: undefined }, dismissed: [dismissal(canary, { stopReason: reason })] };
}

/** The original is kept, and what replaced it goes. */
export function keepOriginal(state: Filled, original: Original): Transition {
  const stop = { stopReason: { code: hasExited(original) ? "original-finished" : "original-reconnected" } } as const;
  const holder = asHolder({ ...original, nextId: undefined });
  const overtaken = state.successor ? [dismissal(state.successor, stop)] : [];
  return {
    state: { kind: "held", holder, canary: state.canary },
    dismissed: [...overtaken, dismissal(state.holder, stop, { nextId: original.id })],
  };
}

export function dropOriginal(view: ClusterView, state: Filled, original: Original): Transition {
  const stopReason = { code: original.absence ? "replaced-while-silent" : "replacement-kept" } as const;
  const replacedUnheard = mayBeRunning(view, original) || undefined;
  return {
    state: { ...state, original: undefined },
    dismissed: [dismissal(original, { stopReason, replacedUnheard })],
  };
}

/** A holder that may still be running is not given up on: it becomes the original, if the slot has none. */
function relieveHolder(
  view: ClusterView,
  state: Filled,
  next: Holder,
  reason: Reason,
  succession: Succession,
): Transition {
  const { holder } = state;
  const mayReturn = !JOB_TYPES[holder.jobType].onEveryNode;
  if (mayReturn && conditionOf(holder) === "unknown" && !state.original) {
    return { state: { ...state, holder: next, original: asOriginal({ ...holder, ...succession }) }, dismissed: [] };
  }
  const replacedUnheard = (mayReturn && mayBeRunning(view, holder)) || undefined;
  return {
    state: { ...state, holder: next },
    dismissed: [dismissal(holder, { stopReason: reason, replacedUnheard }, succession)],
  };
}

function mayBeRunning(view: ClusterView, alloc: Allocation): boolean {
  if (!alloc.absence || alloc.desired !== "run" || hasExited(alloc) || alloc.reported !== "running") return false;
  return !view.demandOf(alloc).group.Disconnect?.StopOnClientAfter;
}

function withoutSuccessor({ holder, canary, original }: Filled): Held {
  return { kind: "held", holder, canary, original };
}

function dismissal(alloc: Allocation, details: StopDetails, succession?: Succession): Dismissal {
  return { alloc: dismissed({ ...alloc, ...succession }, details), reason: details.stopReason };
}
