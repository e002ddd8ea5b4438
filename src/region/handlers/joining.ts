import { hasExpired, type JoinToken } from "../../model/acl/credentials.ts";
import { checkCluster, type NodeFingerprint, notAdmitted } from "../../model/protocol/registration.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Admission, Nothing } from "../commands.ts";
import type { Context } from "../core/context.ts";
import { revokeJoinToken, sweepExpired } from "../core/revocations.ts";
import type { Handler } from "./handler.ts";
import { registerNode } from "./registration.ts";

export const createJoinToken: Handler<"createJoinToken"> = (context, { secretHash, pool, ttlMs }): JoinToken => {
  const { state, nowMs, newId } = context;
  sweepExpired(context);
  return state.put("joinToken", { id: newId(), secretHash, pool, createdAtMs: nowMs, expiresAtMs: nowMs + ttlMs });
};

export const deleteJoinToken: Handler<"deleteJoinToken"> = (context, { id }): Nothing => {
  const token = [...context.state.all("joinToken")].find((each) => each.id === id);
  if (!token) throw new Refusal(404, "join token not found");
  revokeJoinToken(context, token);
  return {};
};

/** The join token, or why it does not admit this node. */
function joinTokenFor({ state, nowMs }: Context, nodeId: string, secretHash: string | null): JoinToken | string {
  const token = secretHash === null ? undefined : state.get("joinToken", secretHash);
  if (!token) return "it has no valid join token";
  if (hasExpired(token, nowMs)) return "its join token has expired";
  const revokedAt = state.get("revocation", nodeId)?.modifyIndex ?? 0;
  return revokedAt > token.createIndex ? "it was purged after its join token was made" : token;
}

function checkNameIsFree({ state }: Context, { id, name }: NodeFingerprint): void {
  if (state.node(id)?.name === name) return;
  for (const other of state.all("node")) {
    if (other.name !== name) continue;
    throw new Refusal(409, `another node is named ${JSON.stringify(name)}; purge that node, or choose another --name`);
  }
}

/** A node that has joined, and has not been purged, needs a join token again only to leave the pool that it was allowed. */
export const joinNode: Handler<"joinNode"> = (context, { fingerprint, joinTokenHash, arrival }): Admission => {
  const { state } = context;
  const { former } = arrival;
  const known = state.node(fingerprint.id) ?? (former && !former.purged ? former : undefined);
  const token = joinTokenFor(context, fingerprint.id, joinTokenHash);
  if (!known && !former) checkCluster(arrival.clusterId, state.cluster().id);
  if (!known && typeof token === "string") throw notAdmitted(former, token);

  const fits = (pool: string | null | undefined): boolean => (pool ?? fingerprint.pool) === fingerprint.pool;
  const keepsItsTerms = typeof token === "string" || (known !== undefined && fits(known.allowedPool));
  const allowedPool = keepsItsTerms ? known?.allowedPool : (token.pool ?? undefined);
  if (!fits(allowedPool)) {
    throw new Refusal(403, `Permission denied: the node's join token allows only --node-pool ${allowedPool}`);
  }
  checkNameIsFree(context, fingerprint);

  const admission = registerNode(context, { ...fingerprint, arrival });
  const node = admission.isContested ? undefined : state.node(fingerprint.id);
  if (node && node.allowedPool !== allowedPool) state.put("node", { ...node, allowedPool });
  return admission;
};
