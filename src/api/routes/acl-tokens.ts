import * as z from "zod";
import { MIN_ROOT_SECRET_LENGTH, type Token } from "../../model/acl/credentials.ts";
import { hashOf } from "../../model/acl/secrets.ts";
import { block, flag, listOf, oneOf, orNull, text } from "../../model/job/blocks/fields.ts";
import { Refusal } from "../../model/refusal.ts";
import type { TokenReply } from "../../model/replies/acl.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { secretOf } from "../auth/access.ts";
import { allow, MANAGES_ACCESS } from "../auth/allow.ts";
import { aclNameField, MAX_LINKS, ONE_REGION, ttlField } from "../auth/fields.ts";
import type { Permission } from "../auth/permission.ts";
import { textUpTo, writeBody } from "../kit/bodies.ts";
import { byIdPrefix, listQuery, listResponse } from "../kit/listing.ts";
import { flagParameter } from "../kit/parameters.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { found } from "../reads/found.ts";
import { presentToken, presentTokenStubs } from "../reads/tokens.ts";

const itself: Permission = {
  needs: "that very token",
  allows: ({ caller, param }) => caller.kind === "token" && caller.token.accessorId === param("id"),
};

function linksTo<Link>(link: z.ZodType<Link>): z.ZodType<Link[]> {
  return listOf(link).refine((links) => links.length <= MAX_LINKS, `must be at most ${MAX_LINKS} names`);
}

function countLinks({ Policies, Roles }: Record<"Policies" | "Roles", unknown[]>): number {
  return Policies.length + Roles.length;
}

const tokenBody = block(
  {
    AccessorID: text,
    Name: textUpTo(256),
    Type: oneOf("client", "management"),
    Policies: linksTo(aclNameField),
    Roles: linksTo(block({ ID: text, Name: text })),
    Global: flag,
    ExpirationTTL: ttlField,
    ExpirationTime: orNull(z.iso.datetime({ offset: true }).transform(Date.parse)),
  },
  { dropped: ["SecretID", "Hash", "CreateTime", "CreateIndex", "ModifyIndex"] },
)
  .refine((body) => body.Type === "management" || countLinks(body) > 0, "a client token needs Policies or Roles")
  .refine((body) => body.Type === "client" || countLinks(body) === 0, "a management token takes no Policies or Roles");

type TokenCall = Call<unknown, z.infer<typeof tokenBody>>;

/** A link's id wins over its name, which may have changed since the token was read. */
async function roleIdsOf({ body, store }: TokenCall): Promise<string[] | undefined> {
  if (body.Roles.length === 0) return undefined;
  const roles = (await store.all("role")).map(({ record }) => record);
  const ids = body.Roles.map(({ ID, Name }) => {
    const role = roles.find(({ id, name }) => (ID === "" ? name === Name : id === ID));
    if (role === undefined) throw new Refusal(400, `invalid request: Roles: cannot find role ${ID || Name}`);
    return role.id;
  });
  return [...new Set(ids)];
}

async function create(call: TokenCall): Promise<TokenReply> {
  const { body, env, region, store } = call;
  if (body.Global && env.REGIONS.length > 1) {
    throw new Refusal(400, `invalid request: Global: ${ONE_REGION}`);
  }
  const ttlMs = body.ExpirationTime === null ? body.ExpirationTTL : body.ExpirationTime - Date.now();
  if (ttlMs !== null && ttlMs <= 0) throw new Refusal(400, "invalid request: ExpirationTime: has passed");
  const secret = crypto.randomUUID();
  const fields = { name: body.Name, type: body.Type, policies: body.Policies, roleIds: await roleIdsOf(call) };
  const terms = { global: body.Global, secretHash: hashOf(secret), ttlMs };
  return presentToken(store, await region.execute("createToken", { ...fields, ...terms }), secret);
}

async function update(call: TokenCall, accessorId: string): Promise<TokenReply> {
  const { body, region, store } = call;
  checkFixedFields(body, found(await store.get("token", accessorId), "ACL token"));
  const changes = {
    accessorId,
    name: body.Name,
    type: body.Type,
    policies: body.Policies,
    roleIds: await roleIdsOf(call),
  };
  return presentToken(store, await region.execute("updateToken", changes));
}

/** Clients send back what they read, so these may be given, but only as they are. */
function checkFixedFields(body: TokenCall["body"], token: Token): void {
  const ttlMs = token.expiresAtMs && token.expiresAtMs - token.createdAtMs;
  const isKept = {
    AccessorID: ["", token.accessorId].includes(body.AccessorID),
    Global: !body.Global || token.global,
    ExpirationTime: [null, token.expiresAtMs].includes(body.ExpirationTime),
    ExpirationTTL: [null, ttlMs].includes(body.ExpirationTTL),
  };
  const changed = Object.entries(isKept).find(([, kept]) => !kept);
  if (changed) throw new Refusal(400, `invalid request: ${changed[0]}: cannot be changed; create another token`);
}

export const aclTokenRoutes: Route[] = [
  route({
    method: WRITE,
    path: "/v1/acl/bootstrap",
    summary: "Make the first management token, or replace it",
    permission: allow.withAcls(allow.rootSecret),
    query: z.object({ reset: flagParameter }),
    body: writeBody({ BootstrapSecret: z.guid("must be a UUID").optional() }),
    async handle({ body, query, region, request, store }) {
      if (secretOf(request).length < MIN_ROOT_SECRET_LENGTH) {
        throw new Refusal(400, `ROOT_SECRET could be guessed: set one of ${MIN_ROOT_SECRET_LENGTH} characters or more`);
      }
      const secret = body.BootstrapSecret ?? crypto.randomUUID();
      if (secret === secretOf(request)) throw new Refusal(400, "invalid request: BootstrapSecret: is the root secret");
      const token = await region.execute("bootstrap", { secretHash: hashOf(secret), reset: query.reset });
      return presentToken(store, token, secret);
    },
  }),
  route({
    method: "GET",
    path: "/v1/acl/tokens",
    summary: "List tokens, without their secrets",
    permission: MANAGES_ACCESS,
    query: z.object({ ...listQuery.shape, global: flagParameter }),
    watch: () => [watchKey.all("token")],
    handle: (call) =>
      listResponse(call, {
        kind: "token",
        selection: { ...byIdPrefix(call.query.prefix), ...(call.query.global && { fields: { global: 1 } }) },
        present: (rows) => presentTokenStubs(call.store, rows),
      }),
  }),
  route({
    method: WRITE,
    path: "/v1/acl/token",
    summary: "Create a token",
    permission: MANAGES_ACCESS,
    body: tokenBody,
    handle: (call) => (call.body.AccessorID === "" ? create(call) : update(call, call.body.AccessorID)),
  }),
  route({
    method: "GET",
    path: "/v1/acl/token/self",
    summary: "Describe the request's own token",
    permission: allow.withAcls(allow.anyToken),
    async handle({ access: { caller }, request, store }) {
      const token = caller.kind === "token" ? await store.get("token", caller.token.accessorId) : null;
      return presentToken(store, found(token, "ACL token"), secretOf(request));
    },
  }),
  route({
    method: "GET",
    path: "/v1/acl/token/:id",
    summary: "Read a token, without its secret",
    permission: allow.withAcls(allow.either(allow.management, itself)),
    watch: ({ param }) => [watchKey.one("token", param("id"))],
    handle: async ({ store, param }) => presentToken(store, found(await store.get("token", param("id")), "ACL token")),
  }),
  route({
    method: WRITE,
    path: "/v1/acl/token/:id",
    summary: "Change a token's name, type, policies or roles",
    permission: MANAGES_ACCESS,
    body: tokenBody,
    handle: (call) => update(call, call.param("id")),
  }),
  route({
    method: "DELETE",
    path: "/v1/acl/token/:id",
    summary: "Revoke a token, which also ends its open requests",
    permission: MANAGES_ACCESS,
    handle: ({ region, param }) => region.execute("deleteToken", { accessorId: param("id") }),
  }),
];
