import { type AuthMethod, authMethodId, type BindingRule } from "../../model/acl/auth-method.ts";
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

export function revokeBindingRule({ state }: Context, { id }: BindingRule): void {
  state.delete("bindingRule", id);
  state.put("revokedToken", { id });
}

/** Its provider is no longer trusted, and so neither are those whom it let in. */
export function revokeAuthMethod(context: Context, method: AuthMethod): void {
  const { state } = context;
  state.delete("authMethod", method.name);
  state.put("revokedToken", { id: authMethodId(method) });
  for (const rule of [...state.all("bindingRule")]) if (rule.method === method.name) revokeBindingRule(context, rule);
  for (const token of [...state.all("token")]) if (token.login?.method === method.name) revokeToken(context, token);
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
