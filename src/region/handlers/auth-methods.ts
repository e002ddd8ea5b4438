import type { AuthMethod, BindingRule } from "../../model/acl/auth-method.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Nothing } from "../commands.ts";
import type { Context } from "../core/context.ts";
import { sealedUnder } from "../core/keys.ts";
import { revokeAuthMethod, revokeBindingRule } from "../core/revocations.ts";
import type { Handler } from "./handler.ts";

function requireRule({ state }: Context, id: string): BindingRule {
  const rule = state.get("bindingRule", id);
  if (!rule) throw new Refusal(404, "ACL binding rule not found");
  return rule;
}

export const putAuthMethod: Handler<"putAuthMethod"> = ({ state, nowMs }, { method, sealedSecret }): AuthMethod => {
  const existing = state.get("authMethod", method.name);
  if (sealedSecret === undefined && !existing?.hasClientSecret) {
    throw new Refusal(400, "invalid request: Config.OIDCClientSecret: stands for a stored secret, and there is none");
  }
  const other = [...state.all("authMethod")].find(({ isDefault, name }) => isDefault && name !== method.name);
  if (method.isDefault && other) throw new Refusal(400, `default ACL auth method already exists: ${other.name}`);
  const times = { createdAtMs: existing?.createdAtMs ?? nowMs, modifiedAtMs: nowMs };
  const key = sealedSecret === undefined ? { keyId: existing?.keyId } : sealedUnder(state, sealedSecret);
  return state.put("authMethod", { ...method, ...times, ...key }, sealedSecret);
};

export const deleteAuthMethod: Handler<"deleteAuthMethod"> = (context, { name }): Nothing => {
  const method = context.state.get("authMethod", name);
  if (!method) throw new Refusal(404, "ACL auth method not found");
  revokeAuthMethod(context, method);
  return {};
};

export const putBindingRule: Handler<"putBindingRule"> = (context, { rule }): BindingRule => {
  const { state, nowMs, newId } = context;
  const existing = rule.id === "" ? undefined : requireRule(context, rule.id);
  if (!state.get("authMethod", rule.method)) throw new Refusal(400, `ACL auth method ${rule.method} not found`);
  const times = { createdAtMs: existing?.createdAtMs ?? nowMs, modifiedAtMs: nowMs };
  return state.put("bindingRule", { ...rule, ...times, id: existing?.id ?? newId() });
};

export const deleteBindingRule: Handler<"deleteBindingRule"> = (context, { id }): Nothing => {
  revokeBindingRule(context, requireRule(context, id));
  return {};
};
