// What requests take of the heap while the region holds them, as state/heap-costs.ts says it of records.
import { sum } from "../../model/counts.ts";

/** The runtime's side of a call from the Worker that has not been answered. */
export const OPEN_CALL_BYTES = 3000;
/** A commit is held as its changes, as their rows, and as the request to D1. */
export const COPIES_OF_A_COMMIT = 3;

/** Its closures and its timeout. */
const WAIT_BYTES = 600;
const WATCH_BYTES = 200;
/** A poll lists its node's allocations, whose ids it shares with them. */
const KNOWN_ALLOCATION_BYTES = 24;

export function waitBytes(keys: readonly string[]): number {
  return WAIT_BYTES + sum(keys.map((key) => WATCH_BYTES + key.length));
}

export function parkedPollBytes(watchKeys: readonly string[], allocations: number): number {
  return waitBytes(watchKeys) + allocations * KNOWN_ALLOCATION_BYTES;
}
