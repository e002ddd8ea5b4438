import { z } from "zod";
import { MIN_ROOT_SECRET_LENGTH, type Token } from "../../model/acl/credentials.ts";
import { hashOf } from "../../model/acl/secrets.ts";
import { block, flag, listOf, oneOf, orNull, text } from "../../model/job/blocks/fields.ts";
import { Refusal } from "../../model/refusal.ts";
import type { TokenReply } from "../../model/replies/acl.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { secretOf } from "../auth/access.ts";
import { allow } from "../auth/allow.ts";
import { policyNameField, ttlField } from "../auth/fields.ts";
import type { Permission } from "../auth/permission.ts";
import { textUpTo, writeBody } from "../kit/bodies.ts";
import { byIdPrefix, listQuery, listResponse } from "../kit/listing.ts";
import { flagParameter } from "../kit/parameters.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { found } from "../reads/found.ts";
import { tokenStub, tokenToWire } from "../wire/acl.ts";

const MAX_POLICIES_PER_TOKEN = 64;
const NO_ROLES = "roles are not supported; name the token's policies";

const management = allow.withAcls(allow.management);

const itself: Permission = {
  needs: "that very token",
  allows: ({ caller, param }) => caller.kind === "token" && caller.token.accessorId === param("id"),
};

const tokenBody = block(
  {
    AccessorID: text,
    Name: textUpTo(256),
    Type: oneOf("client", "management"),
    Policies: listOf(policyNameField).refine(
      (names) => names.length <= MAX_POLICIES_PER_TOKEN,
      `must be at most ${MAX_POLICIES_PER_TOKEN} names`,
    ),
    Global: flag,
    ExpirationTTL: ttlField,
    ExpirationTime: orNull(z.iso.datetime({ offset: true }).transform(Date.parse)),
  },
  { dropped: ["SecretID", "Hash", "CreateTime", "CreateIndex", "ModifyIndex"], refused: { Roles: NO_ROLES } },
)
  .refine((body) => body.Type === "management" || body.Policies.length > 0, "a client token needs Policies")
  .refine((body) => body.Type === "client" || body.Policies.length === 0, "a management token takes no Policies");

type TokenCall = Call<unknown, z.infer<typeof tokenBody>>;

async function create({ body, env, region }: TokenCall): Promise<TokenReply> {
  if (body.Global && env.REGIONS.length > 1) {
    throw new Refusal(400, "invalid request: Global: a token belongs to one region; create one in each");
  }
  const ttlMs = body.ExpirationTime === null ? body.ExpirationTTL : body.ExpirationTime - Date.now();
  if (ttlMs !== null && ttlMs <= 0) throw new Refusal(400, "invalid request: ExpirationTime: has passed");
  const secret = crypto.randomUUID();
  const fields = { name: body.Name, type: body.Type, policies: body.Policies, global: body.Global };
  return tokenToWire(await region.execute("createToken", { ...fields, secretHash: hashOf(secret), ttlMs }), secret);
}

async function update({ body, region, store }: TokenCall, accessorId: string): Promise<TokenReply> {
  checkFixedFields(body, found(await store.get("token", accessorId), "ACL token"));
  const changes = { accessorId, name: body.Name, type: body.Type, policies: body.Policies };
  return tokenToWire(await region.execute("updateToken", changes));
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
    async handle({ body, query, region, request }) {
      if (secretOf(request).length < MIN_ROOT_SECRET_LENGTH) {
        throw new Refusal(400, `ROOT_SECRET could be guessed: set one of ${MIN_ROOT_SECRET_LENGTH} characters or more`);
      }
      const secret = body.BootstrapSecret ?? crypto.randomUUID();
      if (secret === secretOf(request)) throw new Refusal(400, "invalid request: BootstrapSecret: is the root secret");
      return tokenToWire(await region.execute("bootstrap", { secretHash: hashOf(secret), reset: query.reset }), secret);
    },
  }),
  route({
    method: "GET",
    path: "/v1/acl/tokens",
    summary: "List tokens, without their secrets",
    permission: management,
    query: z.object({ ...listQuery.shape, global: flagParameter }),
    watch: () => [watchKey.all("token")],
    handle: (call) =>
      listResponse(call, {
        kind: "token",
        selection: { ...byIdPrefix(call.query.prefix), ...(call.query.global && { fields: { global: 1 } }) },
        present: (rows) => rows.map(({ record }) => tokenStub(record)),
      }),
  }),
  route({
    method: WRITE,
    path: "/v1/acl/token",
    summary: "Create a token",
    permission: management,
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
      return tokenToWire(found(token, "ACL token"), secretOf(request));
    },
  }),
  route({
    method: "GET",
    path: "/v1/acl/token/:id",
    summary: "Read a token, without its secret",
    permission: allow.withAcls(allow.either(allow.management, itself)),
    watch: ({ param }) => [watchKey.one("token", param("id"))],
    handle: async ({ store, param }) => tokenToWire(found(await store.get("token", param("id")), "ACL token")),
  }),
  route({
    method: WRITE,
    path: "/v1/acl/token/:id",
    summary: "Change a token's name, type or policies",
    permission: management,
    body: tokenBody,
    handle: (call) => update(call, call.param("id")),
  }),
  route({
    method: "DELETE",
    path: "/v1/acl/token/:id",
    summary: "Revoke a token, which also ends its open requests",
    permission: management,
    handle: ({ region, param }) => region.execute("deleteToken", { accessorId: param("id") }),
  }),
];
