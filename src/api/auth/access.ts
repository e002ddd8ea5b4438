import { hasExpired, type Token, type Workload } from "../../model/acl/credentials.ts";
import type { NamespaceCapability } from "../../model/acl/policy-rules.ts";
import { Rights } from "../../model/acl/rights.ts";
import { hashOf, NODE_CREDENTIAL_PREFIX, nodeIdOf } from "../../model/acl/secrets.ts";
import { hasExited } from "../../model/allocation.ts";
import { Refusal } from "../../model/refusal.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { RecordReader } from "../../store/reader.ts";
import type { Env } from "../env.ts";
import { readerOf } from "../kit/reader.ts";
import { verifyIdentity } from "./identity-tokens.ts";
import { grantsOf, workloadOf } from "./workloads.ts";

const MAX_SECRET_LENGTH = 8192;
const UNKNOWN_TOKEN = "ACL token not found";
export const NO_TOKEN = "the request has no token";

export type Caller =
  /** The server has no root secret, so it asks nobody who they are. */
  | { readonly kind: "local" }
  | { readonly kind: "stranger" }
  | { readonly kind: "root" }
  | { readonly kind: "token"; readonly token: Token }
  | { readonly kind: "task"; readonly allocId: string; readonly workload: Workload }
  /** It holds the credential of this id. Whether such a node is in the region is another question. */
  | { readonly kind: "node"; readonly nodeId: string };

/** Who makes a request in one region, and what they may do there. */
export interface Access {
  readonly caller: Caller;
  readonly rights: Rights;
  /** The names of the policies behind `rights`. */
  readonly policies: readonly string[];
  /** It holds until this time, or until one of the watch keys changes after the index. */
  readonly lease: { readonly untilMs: number; readonly keys: readonly string[]; readonly index: number };
}

function plainAccess(caller: Caller, rights = Rights.NONE): Access {
  return { caller, rights, policies: [], lease: { untilMs: Number.POSITIVE_INFINITY, keys: [], index: 0 } };
}

export const LOCAL = plainAccess({ kind: "local" }, Rights.ALL);
export const STRANGER = plainAccess({ kind: "stranger" });

/** Nomad's clients know this refusal by its first words. The reason says what is missing, and never what exists. */
export function denial(reason: string): Refusal {
  return new Refusal(403, `Permission denied: ${reason}`);
}

export function demand(isAllowed: boolean, reason: string): void {
  if (!isAllowed) throw denial(reason);
}

/** Only for a namespace that the request names, or one whose record the caller may read. */
export function namespaceInWords(namespace: string): string {
  return namespace === "*" ? "some namespace" : `namespace ${JSON.stringify(namespace)}`;
}

export function demandInNamespace(rights: Rights, namespace: string, capability: NamespaceCapability): void {
  demand(rights.inNamespace(namespace, capability), `this needs ${capability} in ${namespaceInWords(namespace)}`);
}

/** Empty if there is none. Never from the query or a cookie: the one is logged, and a browser sends the other unasked. */
export function secretOf({ headers }: Request): string {
  return headers.get("X-Nomad-Token") || (/^Bearer +(.+)$/i.exec(headers.get("Authorization") ?? "")?.[1] ?? "");
}

/** Reads storage each time, so that a revocation holds from its commit on. Refuses a secret that is worth nothing. */
export async function identify(env: Env, region: string, secret: string): Promise<Access> {
  if (!env.ROOT_SECRET) return LOCAL;
  checkLength(secret);
  const hash = hashOf(secret);
  if (isRootSecret(env.ROOT_SECRET, hash)) return plainAccess({ kind: "root" });
  if (secret.startsWith(NODE_CREDENTIAL_PREFIX)) return plainAccess({ kind: "node", nodeId: nodeIdOf(secret) });
  const store = readerOf(env, region);
  return secret.includes(".") ? identifyTask(env, region, store, secret) : identifyToken(store, hash);
}

/** What comes through a task's socket needs a live identity or token, even on a server that asks nobody else for one. */
export async function identifyThroughSocket(env: Env, region: string, secret: string): Promise<Access> {
  if (!env.ROOT_SECRET) {
    checkLength(secret);
    await identifyTask(env, region, readerOf(env, region), secret);
    return LOCAL;
  }
  const access = await identify(env, region, secret);
  const { kind } = access.caller;
  demand(kind === "task" || kind === "token", "a task's socket needs its identity or an ACL token");
  return access;
}

function checkLength(secret: string): void {
  demand(secret !== "", NO_TOKEN);
  demand(secret.length <= MAX_SECRET_LENGTH, UNKNOWN_TOKEN);
}

function isRootSecret(rootSecret: string, hash: string): boolean {
  const encoder = new TextEncoder();
  return crypto.subtle.timingSafeEqual(encoder.encode(hashOf(rootSecret)), encoder.encode(hash));
}

async function identifyToken(store: RecordReader, secretHash: string): Promise<Access> {
  const [row] = await store.first("token", { name: secretHash }, 1);
  if (row === undefined) throw denial(UNKNOWN_TOKEN);
  const token = row.record;
  demand(!hasExpired(token, Date.now()), "ACL token expired");
  const { roleIds = [] } = token;
  const roles = [...(await store.getMany("role", roleIds)).values()];
  const policies = [...new Set([token, ...roles].flatMap((holder) => holder.policies))];
  const rules = Array.from((await store.getMany("policy", policies)).values(), (policy) => policy.rules);
  const keys = [
    watchKey.one("token", token.accessorId),
    ...roleIds.map((id) => watchKey.one("role", id)),
    ...policies.map((name) => watchKey.one("policy", name)),
  ];
  return {
    caller: { kind: "token", token },
    rights: token.type === "management" ? Rights.ALL : new Rights(rules),
    policies,
    lease: { untilMs: token.expiresAtMs ?? Number.POSITIVE_INFINITY, keys, index: store.index ?? 0 },
  };
}

async function identifyTask(env: Env, region: string, store: RecordReader, secret: string): Promise<Access> {
  const bearer = await verifyIdentity({ env, region: { name: region }, store }, secret);
  if (bearer === null) throw denial("the token is no valid identity for this API");
  const alloc = await store.get("allocation", bearer.allocId);
  if (alloc === null || hasExited(alloc) || (alloc.absence === "lost" && alloc.desired !== "run")) {
    throw denial("the token's allocation has ended");
  }
  const workload = await workloadOf(store, alloc, bearer.task);
  const { policies, rights } = await grantsOf(store, workload);
  const keys = [watchKey.one("allocation", alloc.id), watchKey.all("policy"), watchKey.removedKeys];
  return {
    caller: { kind: "task", allocId: alloc.id, workload },
    rights,
    policies: policies.map((policy) => policy.name),
    lease: { untilMs: bearer.expiresAtMs, keys, index: store.index ?? 0 },
  };
}
