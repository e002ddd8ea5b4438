import { type Allocation, hasExited } from "../model/allocation.ts";
import { runsOnEveryNode, runsToCompletion } from "../model/job-record.ts";

/** One index of a group or, for system and sysbatch jobs, one node. Its allocations are its whole memory. */
export interface Slot {
  readonly group: string;
  readonly index: number;
  /** Null where the slot may be on any node. */
  readonly nodeId: string | null;
  holder: Allocation | undefined;
  successor: Allocation | undefined;
  canary: Allocation | undefined;
  original: Allocation | undefined;
  /** The ids of all its live allocations, with a role or without. */
  readonly members: string[];
}

/** An index or a node's id. */
export type SlotKey = number | string;

export function slotKeyOf(alloc: Allocation): SlotKey {
  return runsOnEveryNode(alloc.jobType) ? alloc.nodeId : alloc.index;
}

export function emptySlot(group: string, key: SlotKey): Slot {
  const [index, nodeId] = typeof key === "number" ? [key, null] : [0, key];
  const seats = { holder: undefined, successor: undefined, canary: undefined, original: undefined };
  return { group, index, nodeId, ...seats, members: [] };
}

export function seated(slot: Slot): Allocation[] {
  return [slot.holder, slot.successor, slot.canary, slot.original].filter((alloc) => alloc !== undefined);
}

/** `vacated` was stopped, by an operator, a deadline or preemption, while its slot is still wanted. */
export type Condition = "serving" | "finished" | "failed" | "lost" | "unknown" | "vacated";

/** A service that ends cleanly sooner than this is in a loop, and is retried with the delays of a failure. */
const SHORT_LIFE_MS = 30_000;

export function conditionOf(alloc: Allocation): Condition {
  if (alloc.cutShort) return "finished";
  if (alloc.desired !== "run") return "vacated";
  if (alloc.absence) return alloc.absence;
  if (!hasExited(alloc)) return "serving";
  if (alloc.reported === "failed") return "failed";
  if (runsToCompletion(alloc.jobType)) return "finished";
  return (alloc.exitedAtMs ?? 0) - alloc.createdAtMs < SHORT_LIFE_MS ? "failed" : "vacated";
}

export function isServing(alloc: Allocation | undefined): boolean {
  return alloc !== undefined && conditionOf(alloc) === "serving";
}

/** It has been found well, if only after its deadline. */
export function isSound(alloc: Allocation): boolean {
  return alloc.health === "healthy" || alloc.health === "recovered";
}

export function isHealthy(alloc: Allocation | undefined): boolean {
  return alloc?.health === "healthy" && isServing(alloc);
}
