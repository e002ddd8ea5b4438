import { type AuthMethod, type BindingRule, REDACTED } from "../../model/acl/auth-method.ts";
import type { Role } from "../../model/acl/credentials.ts";
import { formatDuration, toNs } from "../../model/job/duration.ts";
import type { AuthMethodReply, AuthMethodStub, BindingRuleReply, RoleReply } from "../../model/replies/login.ts";
import { timestamp } from "./values.ts";

export function roleToWire(role: Role): RoleReply {
  return {
    ID: role.id,
    Name: role.name,
    Description: role.description,
    Policies: role.policies.map((Name) => ({ Name })),
    CreateIndex: role.createIndex,
    ModifyIndex: role.modifyIndex,
  };
}

/** Anyone may see this much. */
export function authMethodStub({ name, type, isDefault, createIndex, modifyIndex }: AuthMethod): AuthMethodStub {
  return { Name: name, Type: type, Default: isDefault, CreateIndex: createIndex, ModifyIndex: modifyIndex };
}

export function authMethodToWire(method: AuthMethod): AuthMethodReply {
  const { config } = method;
  return {
    ...authMethodStub(method),
    TokenLocality: method.locality,
    TokenNameFormat: method.tokenNameFormat,
    MaxTokenTTL: formatDuration(toNs(method.tokenTtlMs)),
    Config: {
      ...config,
      ExpirationLeeway: formatDuration(config.ExpirationLeeway),
      NotBeforeLeeway: formatDuration(config.NotBeforeLeeway),
      ClockSkewLeeway: formatDuration(config.ClockSkewLeeway),
      OIDCClientSecret: method.hasClientSecret ? REDACTED : "",
    },
    CreateTime: timestamp(method.createdAtMs),
    ModifyTime: timestamp(method.modifiedAtMs),
  };
}

export function bindingRuleToWire(rule: BindingRule): BindingRuleReply {
  return {
    ID: rule.id,
    Description: rule.description,
    AuthMethod: rule.method,
    Selector: rule.selector,
    BindType: rule.bindType,
    BindName: rule.bindName,
    CreateTime: timestamp(rule.createdAtMs),
    ModifyTime: timestamp(rule.modifiedAtMs),
    CreateIndex: rule.createIndex,
    ModifyIndex: rule.modifyIndex,
  };
}
