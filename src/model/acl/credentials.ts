import type { Stamped } from "../stamped.ts";
import type { PolicyRules } from "./policy-rules.ts";

export const MIN_ROOT_SECRET_LENGTH = 16;

export const NO_BINDING = "Permission denied: no binding rule gives this login a role or a policy that exists";
export const NO_ONE_TIME_TOKEN = "Permission denied: the one-time token is unknown, used or expired";

/** Who a token was given to, on the word of an identity provider. */
export interface Login {
  readonly method: string;
  readonly subject: string;
}

export interface Token extends Stamped {
  readonly accessorId: string;
  readonly secretHash: string;
  readonly name: string;
  readonly type: "management" | "client";
  /** Names. One that no policy has grants nothing. */
  readonly policies: readonly string[];
  /** One that no role has grants nothing. */
  readonly roleIds?: readonly string[];
  readonly login?: Login;
  readonly global: boolean;
  /** The root secret made it, and a reset replaces it. */
  readonly bootstrap: boolean;
  readonly createdAtMs: number;
  readonly expiresAtMs: number | null;
}

export interface Role extends Stamped {
  readonly id: string;
  readonly name: string;
  readonly description: string;
  readonly policies: readonly string[];
}

export interface OneTimeToken extends Stamped {
  readonly secretHash: string;
  readonly accessorId: string;
  /** The secret of the token that it stands for, which only its own secret opens. */
  readonly sealedSecret: string;
  readonly expiresAtMs: number;
}

/** The tasks that a policy is attached to. An empty part matches all. */
export interface Workload {
  readonly namespace: string;
  readonly jobId: string;
  readonly group: string;
  readonly task: string;
}

/** Its text is stored beside it, as its details. */
export interface Policy extends Stamped {
  readonly name: string;
  readonly description: string;
  readonly rules: PolicyRules;
  readonly workload: Workload | null;
}

export interface JoinToken extends Stamped {
  readonly id: string;
  readonly secretHash: string;
  /** Null allows any pool. */
  readonly pool: string | null;
  readonly createdAtMs: number;
  readonly expiresAtMs: number;
}

/** Keeps a purged node from coming back on a join token that it already has. It lasts as long as those tokens do. */
export interface Revocation extends Stamped {
  readonly nodeId: string;
  readonly expiresAtMs: number;
}

/** A token, a join token, an auth method or a binding rule that was deleted. No restore brings it back. */
export interface RevokedToken extends Stamped {
  /** A token's accessor, a join token's or a rule's id, or an `authMethodId`. */
  readonly id: string;
}

export function hasExpired({ expiresAtMs }: { readonly expiresAtMs: number | null }, nowMs: number): boolean {
  return expiresAtMs !== null && expiresAtMs <= nowMs;
}

export function covers(attached: Workload, task: Workload): boolean {
  const parts = ["jobId", "group", "task"] as const;
  return attached.namespace === task.namespace && parts.every((part) => ["", task[part]].includes(attached[part]));
}
