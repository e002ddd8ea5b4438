import type * as z from "zod";
import { AUTH_METHOD_TYPES, type AuthMethod, REDACTED, TOKEN_LOCALITIES } from "../../model/acl/auth-method.ts";
import { DEFAULT_TOKEN_NAME_FORMAT, tokenNameFormatFault } from "../../model/acl/bindings.ts";
import { block, flag, oneOf } from "../../model/job/blocks/fields.ts";
import { Refusal } from "../../model/refusal.ts";
import type { AuthMethodReply } from "../../model/replies/login.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { allow, MANAGES_ACCESS } from "../auth/allow.ts";
import { aclNameField, ONE_REGION, required, ttlField } from "../auth/fields.ts";
import { sealerOf } from "../keyring/sealing.ts";
import { nameOfBodyOrPath, textUpTo } from "../kit/bodies.ts";
import { listQuery, nameStartsWith, wholeListResponse } from "../kit/listing.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { configFaults, configField, type WrittenConfig } from "../login/method-config.ts";
import { found } from "../reads/found.ts";
import { authMethodStub, authMethodToWire } from "../wire/login.ts";

const LONGEST_TOKEN_TTL_MS = 720 * 3_600_000;

/** As in Nomad, a change keeps what it leaves out, but for `Default`. */
const methodBody = block(
  {
    Name: aclNameField.optional(),
    Type: oneOf(...AUTH_METHOD_TYPES).optional(),
    TokenLocality: oneOf(...TOKEN_LOCALITIES).optional(),
    TokenNameFormat: textUpTo(256),
    MaxTokenTTL: ttlField.refine(
      (ms) => ms === null || (ms >= 1000 && ms <= LONGEST_TOKEN_TTL_MS),
      "must be from 1s to 720h",
    ),
    Default: flag,
    Config: configField.optional(),
  },
  { dropped: ["Hash", "CreateTime", "ModifyTime", "CreateIndex", "ModifyIndex"] },
);

function asWritten({ config, hasClientSecret }: AuthMethod): WrittenConfig {
  return { ...config, OIDCClientSecret: hasClientSecret ? REDACTED : "" };
}

async function putMethod(call: Call<unknown, z.infer<typeof methodBody>>): Promise<AuthMethodReply> {
  const { body, env, region, store, param } = call;
  const name = nameOfBodyOrPath(aclNameField, body.Name, param("name"));
  const existing = await store.get("authMethod", name);
  const written = required(body.Config ?? (existing && asWritten(existing)), "Config");
  const { OIDCClientSecret: secret, ...config } = written;
  const method = {
    name,
    type: required(body.Type ?? existing?.type, "Type"),
    locality: body.TokenLocality ?? existing?.locality ?? "local",
    tokenNameFormat: body.TokenNameFormat || (existing?.tokenNameFormat ?? DEFAULT_TOKEN_NAME_FORMAT),
    tokenTtlMs: required(body.MaxTokenTTL ?? existing?.tokenTtlMs, "MaxTokenTTL"),
    isDefault: body.Default,
    config,
    hasClientSecret: secret !== "",
  };
  const faults = await configFaults(method.type, written);
  const formatFault = tokenNameFormatFault(method.tokenNameFormat, config);
  if (formatFault !== null) faults.push(`TokenNameFormat: ${formatFault}`);
  if (method.locality === "global" && env.REGIONS.length > 1) faults.push(`TokenLocality: ${ONE_REGION}`);
  if (faults.length > 0) throw new Refusal(400, `invalid request: ${faults.join("; ")}`);

  const seal = await sealerOf(call);
  const sealedSecret = secret === REDACTED ? undefined : await seal("authMethod", name, secret);
  return authMethodToWire(await region.execute("putAuthMethod", { method, sealedSecret }));
}

const writesMethod = { method: WRITE, permission: MANAGES_ACCESS, body: methodBody, handle: putMethod };

export const aclAuthMethodRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/acl/auth-methods",
    summary: "List the names and types of the auth methods",
    permission: allow.withAcls(allow.anyone),
    query: listQuery,
    watch: ({ access }) => (access.caller.kind === "stranger" ? null : [watchKey.all("authMethod")]),
    async handle(call) {
      const stubs = (await call.store.all("authMethod")).map(({ record }) => authMethodStub(record));
      return wholeListResponse(call, stubs, nameStartsWith);
    },
  }),
  route({ ...writesMethod, path: "/v1/acl/auth-method", summary: "Create or change an auth method" }),
  route({ ...writesMethod, path: "/v1/acl/auth-method/:name", summary: "Change an auth method" }),
  route({
    method: "GET",
    path: "/v1/acl/auth-method/:name",
    summary: "Read an auth method, without its client secret",
    permission: MANAGES_ACCESS,
    watch: ({ param }) => [watchKey.one("authMethod", param("name"))],
    handle: async ({ store, param }) =>
      authMethodToWire(found(await store.get("authMethod", param("name")), "ACL auth method")),
  }),
  route({
    method: "DELETE",
    path: "/v1/acl/auth-method/:name",
    summary: "Delete an auth method with its binding rules, and revoke its tokens",
    permission: MANAGES_ACCESS,
    handle: ({ region, param }) => region.execute("deleteAuthMethod", { name: param("name") }),
  }),
];
