import { MAX_LOGINS_PER_METHOD, MAX_LOGINS_PER_SUBJECT } from "../../model/acl/auth-method.ts";
import {
  hasExpired,
  type Login,
  NO_BINDING,
  NO_ONE_TIME_TOKEN,
  type OneTimeToken,
  type Token,
} from "../../model/acl/credentials.ts";
import { Refusal } from "../../model/refusal.ts";
import { scheduleCollection } from "../core/collection.ts";
import type { Context } from "../core/context.ts";
import { sweepExpired } from "../core/revocations.ts";
import { createToken } from "./access.ts";
import type { Handler } from "./handler.ts";

const ONE_TIME_TOKEN_LIFE_MS = 600_000;

function checkRoomFor({ state, nowMs }: Context, { method, subject }: Login): void {
  const ofMethod = [...state.all("token")].filter(
    (token) => token.login?.method === method && !hasExpired(token, nowMs),
  );
  const ofSubject = ofMethod.filter((token) => token.login?.subject === subject);
  const refusal = (holder: string, limit: number): Refusal =>
    new Refusal(429, `${holder} has reached its limit of ${limit} tokens; use one of them, or shorten MaxTokenTTL`);
  if (ofSubject.length >= MAX_LOGINS_PER_SUBJECT) throw refusal("this subject", MAX_LOGINS_PER_SUBJECT);
  if (ofMethod.length >= MAX_LOGINS_PER_METHOD) throw refusal("this auth method", MAX_LOGINS_PER_METHOD);
}

export const login: Handler<"login"> = (context, { login: who, methodIndex, name, bindings, secretHash }): Token => {
  const { state } = context;
  const method = state.get("authMethod", who.method);
  if (method?.modifyIndex !== methodIndex) throw new Refusal(409, "the auth method has just changed; log in again");
  const roleIds = [...state.all("role")].filter((role) => bindings.roles.includes(role.name)).map(({ id }) => id);
  const policies = bindings.policies.filter((policy) => state.get("policy", policy));
  if (!bindings.isManagement && roleIds.length + policies.length === 0) throw new Refusal(403, NO_BINDING);
  checkRoomFor(context, who);
  scheduleCollection(context);
  return createToken(context, {
    ...(bindings.isManagement ? { type: "management", policies: [] } : { type: "client", policies, roleIds }),
    name,
    secretHash,
    global: method.locality === "global",
    ttlMs: method.tokenTtlMs,
    login: who,
  });
};

/** A token has one at a time, so that no token can crowd out the others'. */
export const createOneTimeToken: Handler<"createOneTimeToken"> = (context, fields): OneTimeToken => {
  const { state, nowMs } = context;
  sweepExpired(context);
  for (const earlier of [...state.all("oneTimeToken")]) {
    if (earlier.accessorId === fields.accessorId) state.delete("oneTimeToken", earlier.secretHash);
  }
  scheduleCollection(context);
  return state.put("oneTimeToken", { ...fields, expiresAtMs: nowMs + ONE_TIME_TOKEN_LIFE_MS });
};

export const exchangeOneTimeToken: Handler<"exchangeOneTimeToken"> = ({ state, nowMs }, { secretHash }): Token => {
  const oneTime = state.get("oneTimeToken", secretHash);
  const token = oneTime && !hasExpired(oneTime, nowMs) ? state.get("token", oneTime.accessorId) : undefined;
  if (!token || hasExpired(token, nowMs)) throw new Refusal(403, NO_ONE_TIME_TOKEN);
  state.delete("oneTimeToken", secretHash);
  return token;
};
