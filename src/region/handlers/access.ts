import { hasExpired, type Token } from "../../model/acl/credentials.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Nothing } from "../commands.ts";
import type { Context } from "../core/context.ts";
import { revokeToken, sweepExpired } from "../core/revocations.ts";
import type { Handler } from "./handler.ts";

function requireToken({ state }: Context, accessorId: string): Token {
  const token = state.get("token", accessorId);
  if (!token) throw new Refusal(404, "ACL token not found");
  return token;
}

/** A reset revokes the token that the last bootstrap made, as it may have been lost to someone. */
export const bootstrap: Handler<"bootstrap"> = (context, { secretHash, reset }): Token => {
  const { state, nowMs, newId } = context;
  const tokens = [...state.all("token")];
  const manager = tokens.find((token) => token.type === "management" && !hasExpired(token, nowMs));
  if (manager && !reset) {
    const remedy = 'if its token is lost, run "drover acl bootstrap --reset"';
    throw new Refusal(400, `ACL bootstrap already done (reset index: ${manager.createIndex}); ${remedy}`);
  }
  if (tokens.some((token) => token.secretHash === secretHash)) {
    throw new Refusal(400, "invalid request: BootstrapSecret: is the secret of a token already");
  }
  for (const token of tokens.filter((each) => each.bootstrap)) revokeToken(context, token);
  return state.put("token", {
    accessorId: newId(),
    secretHash,
    name: "Bootstrap Token",
    type: "management",
    policies: [],
    global: false,
    bootstrap: true,
    createdAtMs: nowMs,
    expiresAtMs: null,
  });
};

export const createToken: Handler<"createToken"> = (context, { ttlMs, ...fields }): Token => {
  const { state, nowMs, newId } = context;
  sweepExpired(context);
  const expiresAtMs = ttlMs === null ? null : nowMs + ttlMs;
  return state.put("token", { ...fields, accessorId: newId(), bootstrap: false, createdAtMs: nowMs, expiresAtMs });
};

export const updateToken: Handler<"updateToken"> = (context, changes): Token =>
  context.state.put("token", { ...requireToken(context, changes.accessorId), ...changes });

export const deleteToken: Handler<"deleteToken"> = (context, { accessorId }): Nothing => {
  revokeToken(context, requireToken(context, accessorId));
  return {};
};

export const putPolicy: Handler<"putPolicy"> = ({ state }, { policy, source }): Nothing => {
  state.put("policy", policy, JSON.stringify(source));
  return {};
};

export const deletePolicy: Handler<"deletePolicy"> = ({ state }, { name }): Nothing => {
  state.delete("policy", name);
  return {};
};
