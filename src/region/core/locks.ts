// A renewal changes no record: it moves a time in memory, and its reply waits for the fence like any other. So a region
// that has been away cannot know of the last one, and gives each holder a whole TTL from its return.

import { type Variable, type VariableLock, variableKey } from "../../model/variable.ts";
import type { Context } from "./context.ts";

/** A deadline that is met later than this shows that the region was away, and that a renewal could not reach it. */
const LATE_MS = 2000;

/** Starts the TTL again. */
export function extendLease({ agenda, nowMs }: Context, key: string, { ttlMs }: VariableLock): void {
  agenda.leaseEnds.set(key, nowMs + ttlMs);
  agenda.deadlines.set(`lock:${key}`, nowMs + ttlMs);
}

/** Derives a lock's deadline, and takes the step that is due: to the delay, and then to no lock. */
export function reviewLock(context: Context, key: string): void {
  const { state, agenda, nowMs } = context;
  const variable = state.get("variable", key);
  const leaseEndMs = agenda.leaseEnds.get(key);
  if (variable?.lock && leaseEndMs !== undefined && nowMs < leaseEndMs) {
    agenda.deadlines.set(`lock:${key}`, leaseEndMs);
    return;
  }
  agenda.leaseEnds.delete(key);
  if (!variable?.lock) return;
  const lock = nextStage(variable.lock, leaseEndMs, nowMs);
  if (lock !== variable.lock) state.put("variable", { ...variable, lock });
  agenda.deadlines.set(`lock:${key}`, lock?.freeAtMs ?? lock?.expiresAtMs ?? null);
}

function nextStage(lock: VariableLock, leaseEndMs: number | undefined, nowMs: number): VariableLock | undefined {
  const { freeAtMs, expiresAtMs } = lock;
  if (freeAtMs !== undefined) return nowMs < freeAtMs ? lock : undefined;
  // The delay counts from now, as a holder may be waiting for the answer that tells it of its loss.
  const lapsed = { ...lock, freeAtMs: nowMs + lock.delayMs };
  if (expiresAtMs !== undefined) return nowMs < expiresAtMs ? lock : lapsed;
  const wasAway = leaseEndMs === undefined || nowMs - leaseEndMs > LATE_MS;
  // The grace is stored, or a region that sleeps whenever it is idle would give it again at each waking.
  return wasAway ? { ...lock, expiresAtMs: nowMs + lock.ttlMs } : lapsed;
}

/** For a region that has just loaded. */
export function resumeLocks({ state, agenda, nowMs }: Context): void {
  const isLocked = (variable: Variable): boolean => variable.lock !== undefined;
  for (const variable of [...state.all("variable")].filter(isLocked)) {
    agenda.deadlines.set(`lock:${variableKey(variable)}`, nowMs);
  }
}
