import { type Allocation, hasExited } from "../../model/allocation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { takesNewWork } from "../../model/node.ts";
import type { ClusterView } from "../allocate/view.ts";

export type Holder = Allocation & { readonly role: "holder" };
export type Successor = Allocation & { readonly role: "successor" };
export type Canary = Allocation & { readonly role: "canary" };
export type Original = Allocation & { readonly role: "original" };

export interface Empty {
  readonly kind: "empty";
  readonly holder?: undefined;
  readonly successor?: undefined;
  readonly canary?: undefined;
  readonly original?: undefined;
}

export interface Held {
  readonly kind: "held";
  readonly holder: Holder;
  readonly successor?: undefined;
  readonly canary?: Canary;
  readonly original?: Original;
}

/** The holder serves on until its successor is ready. */
export interface InHandover {
  readonly kind: "handover";
  readonly holder: Holder;
  readonly successor: Successor;
  readonly canary?: Canary;
  readonly original?: Original;
}

export type Filled = Held | InHandover;
export type SlotState = Empty | Filled;

/** One index of a group or, for system and sysbatch jobs, one node. Its allocations are its whole memory. */
export interface Slot {
  readonly group: string;
  readonly index: number;
  /** Null where the slot may be on any node. */
  readonly nodeId: string | null;
  /** It follows the draft. */
  readonly state: SlotState;
  /** The ids of all its live allocations, with a role or without. */
  readonly allocIds: readonly string[];
}

/** An index or a node's id. */
export type SlotKey = number | string;

export function slotKeyOf(alloc: Allocation): SlotKey {
  return JOB_TYPES[alloc.jobType].onEveryNode ? alloc.nodeId : alloc.index;
}

/** "May take": a system job's slot is tied to one node. Whether it may keep what it has is for `fits` to say. */
export function canTakeWork(view: ClusterView, { nodeId }: Slot): boolean {
  if (nodeId === null) return true;
  const node = view.node(nodeId);
  return node !== undefined && takesNewWork(node);
}

/** The allocations that have a role in it. */
export function membersOf({ holder, successor, canary, original }: SlotState): Allocation[] {
  if (!successor && !canary && !original) return holder ? [holder] : [];
  return [holder, successor, canary, original].filter((alloc) => alloc !== undefined);
}

/** Several times as fast as `flatMap`, which a large job would notice. */
export function allocationsIn(slots: readonly Slot[]): Allocation[] {
  const members: Allocation[] = [];
  for (const { state } of slots) for (const alloc of membersOf(state)) members.push(alloc);
  return members;
}

/** `stopped` was stopped by an operator, a deadline or preemption, or ended by itself, while its slot is still wanted. */
export type Condition = "serving" | "finished" | "failed" | "lost" | "unknown" | "stopped";

/** A service that ends cleanly sooner than this is in a loop, and is retried with the delays of a failure. */
const SHORT_LIFE_MS = 30_000;

export function conditionOf(alloc: Allocation): Condition {
  if (alloc.cutShort) return "finished";
  if (alloc.desired !== "run") return "stopped";
  if (alloc.absence) return alloc.absence;
  if (!hasExited(alloc)) return "serving";
  if (alloc.reported === "failed") return "failed";
  if (JOB_TYPES[alloc.jobType].runsToCompletion) return "finished";
  return (alloc.exitedAtMs ?? 0) - alloc.createdAtMs < SHORT_LIFE_MS ? "failed" : "stopped";
}

export function isServing(alloc: Allocation | undefined): boolean {
  return alloc !== undefined && conditionOf(alloc) === "serving";
}

/** If only after its deadline. */
export function wasFoundHealthy({ health }: Pick<Allocation, "health">): boolean {
  return health === "healthy" || health === "recovered";
}

/** As a deployment counts it. */
export function isHealthy(alloc: Allocation | undefined): boolean {
  return alloc?.health === "healthy" && isServing(alloc);
}
