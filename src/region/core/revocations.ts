import { hasExpired, type JoinToken, type Token } from "../../model/acl/credentials.ts";
import { keyOf } from "../../model/records.ts";
import type { Context } from "./context.ts";

/** Bounds the commit that one sweep makes. The rest waits for the next. */
const MAX_RECORDS_PER_SWEEP = 1000;

/** Shuts a purged node out of the join tokens so far. */
export function revokeNode({ state, nowMs }: Context, nodeId: string): void {
  const expiresAtMs = Math.max(0, ...Array.from(state.all("joinToken"), (token) => token.expiresAtMs));
  if (expiresAtMs > nowMs) state.put("revocation", { nodeId, expiresAtMs });
}

export function revokeToken({ state }: Context, { accessorId }: Token): void {
  state.delete("token", accessorId);
  state.put("revokedToken", { id: accessorId });
}

export function revokeJoinToken({ state }: Context, { id, secretHash }: JoinToken): void {
  state.delete("joinToken", secretHash);
  state.put("revokedToken", { id });
}

/** Expiry takes effect by the clock. This only frees the room. */
export function sweepExpired({ state, nowMs }: Context): void {
  for (const kind of ["token", "oneTimeToken", "joinToken", "revocation"] as const) {
    const expired = [...state.all(kind)].filter((record) => hasExpired(record, nowMs));
    for (const record of expired.slice(0, MAX_RECORDS_PER_SWEEP)) state.delete(kind, keyOf(kind, record));
  }
}

/** Whether anything is left of logins. Nobody looks after those, so they are collected with no further request. */
export function hasLogins({ state }: Context): boolean {
  return state.count("oneTimeToken") > 0 || [...state.all("token")].some(({ login }) => login !== undefined);
}
