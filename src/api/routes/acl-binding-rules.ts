import type * as z from "zod";
import { BIND_TYPES, type BindingRule } from "../../model/acl/auth-method.ts";
import { bindNameFault, selectorFault } from "../../model/acl/bindings.ts";
import { block, oneOf, text } from "../../model/job/blocks/fields.ts";
import { Refusal } from "../../model/refusal.ts";
import type { BindingRuleReply } from "../../model/replies/login.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { MANAGES_ACCESS } from "../auth/allow.ts";
import { aclNameField, idOfBodyOrPath, required } from "../auth/fields.ts";
import { textUpTo } from "../kit/bodies.ts";
import { byIdPrefix, listQuery, listResponse } from "../kit/listing.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { found } from "../reads/found.ts";
import { bindingRuleToWire } from "../wire/login.ts";

const ruleBody = block(
  {
    ID: text,
    Description: textUpTo(256),
    AuthMethod: aclNameField.optional(),
    Selector: textUpTo(4096).unwrap().optional(),
    BindType: oneOf(...BIND_TYPES).optional(),
    BindName: textUpTo(256),
  },
  { dropped: ["Hash", "CreateTime", "ModifyTime", "CreateIndex", "ModifyIndex"], clearable: ["Selector"] },
);

function checkRule({ selector, bindType, bindName }: Pick<BindingRule, "selector" | "bindType" | "bindName">): void {
  const ofManagement = bindName === "" ? null : "must be empty for management";
  const faults = {
    Selector: selector === "" ? null : selectorFault(selector),
    BindName: bindType === "management" ? ofManagement : bindNameFault(bindName),
  };
  for (const [field, fault] of Object.entries(faults)) {
    if (fault !== null) throw new Refusal(400, `invalid request: ${field}: ${fault}`);
  }
}

/** A change keeps the method, binding and selector that it leaves out. Nomad clears the last, which lets everyone in. */
async function putRule(call: Call<unknown, z.infer<typeof ruleBody>>): Promise<BindingRuleReply> {
  const { body, region, store, param } = call;
  const id = idOfBodyOrPath(body.ID, param("id"));
  const existing = id === "" ? undefined : found(await store.get("bindingRule", id), "ACL binding rule");
  const bindType = required(body.BindType ?? existing?.bindType, "BindType");
  const rule = {
    id,
    description: body.Description,
    method: required(body.AuthMethod ?? existing?.method, "AuthMethod"),
    selector: body.Selector ?? existing?.selector ?? "",
    bindType,
    bindName: body.BindName || (bindType !== "management" && existing?.bindName) || "",
  };
  checkRule(rule);
  return bindingRuleToWire(await region.execute("putBindingRule", { rule }));
}

const writesRule = { method: WRITE, permission: MANAGES_ACCESS, body: ruleBody, handle: putRule };

export const aclBindingRuleRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/acl/binding-rules",
    summary: "List binding rules",
    permission: MANAGES_ACCESS,
    query: listQuery,
    watch: () => [watchKey.all("bindingRule")],
    handle: (call) =>
      listResponse(call, {
        kind: "bindingRule",
        selection: byIdPrefix(call.query.prefix),
        present: (rows) => rows.map(({ record }) => bindingRuleToWire(record)),
      }),
  }),
  route({ ...writesRule, path: "/v1/acl/binding-rule", summary: "Create a binding rule" }),
  route({ ...writesRule, path: "/v1/acl/binding-rule/:id", summary: "Change a binding rule, for the logins to come" }),
  route({
    method: "GET",
    path: "/v1/acl/binding-rule/:id",
    summary: "Read a binding rule",
    permission: MANAGES_ACCESS,
    watch: ({ param }) => [watchKey.one("bindingRule", param("id"))],
    handle: async ({ store, param }) =>
      bindingRuleToWire(found(await store.get("bindingRule", param("id")), "ACL binding rule")),
  }),
  route({
    method: "DELETE",
    path: "/v1/acl/binding-rule/:id",
    summary: "Delete a binding rule",
    permission: MANAGES_ACCESS,
    handle: ({ region, param }) => region.execute("deleteBindingRule", { id: param("id") }),
  }),
];
