import { hasExpired } from "../../model/acl/credentials.ts";
import { keyOf } from "../../model/records.ts";
import type { Context } from "./context.ts";

/** Bounds the commit that one sweep makes. The rest waits for the next. */
const MAX_RECORDS_PER_SWEEP = 1000;

/** Shuts a purged node out of the join tokens so far. */
export function revokeNode({ state, nowMs }: Context, nodeId: string): void {
  const expiresAtMs = Math.max(0, ...Array.from(state.all("joinToken"), (token) => token.expiresAtMs));
  if (expiresAtMs > nowMs) state.put("revocation", { nodeId, expiresAtMs });
}

/** Expiry takes effect by the clock. This only frees the room. */
export function sweepExpired({ state, nowMs }: Context): void {
  for (const kind of ["token", "joinToken", "revocation"] as const) {
    const expired = [...state.all(kind)].filter((record) => hasExpired(record, nowMs));
    for (const record of expired.slice(0, MAX_RECORDS_PER_SWEEP)) state.delete(kind, keyOf(kind, record));
  }
}
