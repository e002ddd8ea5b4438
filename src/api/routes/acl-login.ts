// The ways to a token for someone who has none. Whatever proves nothing is refused here, and never reaches the region.
import type { AuthMethod } from "../../model/acl/auth-method.ts";
import { bind, type Claims, mapClaims, subjectOf, tokenNameOf } from "../../model/acl/bindings.ts";
import { hasExpired, NO_BINDING, NO_ONE_TIME_TOKEN } from "../../model/acl/credentials.ts";
import { hashOf } from "../../model/acl/secrets.ts";
import { requiredText, text } from "../../model/job/blocks/fields.ts";
import { Refusal } from "../../model/refusal.ts";
import type { TokenReply } from "../../model/replies/acl.ts";
import type { Row } from "../../store/reader.ts";
import { denial, secretOf } from "../auth/access.ts";
import { allow } from "../auth/allow.ts";
import { aclNameField } from "../auth/fields.ts";
import type { Permission } from "../auth/permission.ts";
import { unseal } from "../keyring/sealing.ts";
import { writeBody } from "../kit/bodies.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { beginLogin, completeLogin, type Flow } from "../login/oidc.ts";
import { openWith, sealUnder } from "../login/one-time-secret.ts";
import { verifyJwt } from "../login/verify-jwt.ts";
import { presentToken } from "../reads/tokens.ts";
import { timestamp } from "../wire/values.ts";

const forStrangers = { method: WRITE, permission: allow.withAcls(allow.anyone), maxBodyBytes: 65_536 };

const holdsAclToken: Permission = { needs: "an ACL token", allows: ({ caller }) => caller.kind === "token" };

const flowFields = { AuthMethodName: aclNameField, RedirectURI: requiredText, ClientNonce: requiredText };
type FlowCall = Call<unknown, Record<keyof typeof flowFields, string>>;

async function readMethod({ store }: Call, name: string, type: AuthMethod["type"]): Promise<Row<"authMethod">> {
  const row = await store.getWithDetails("authMethod", name);
  if (row === null) throw new Refusal(400, `auth method ${JSON.stringify(name)} not found`);
  if (row.record.type !== type) throw new Refusal(400, `auth method ${JSON.stringify(name)} is not of type ${type}`);
  return row;
}

function flowOf(call: FlowCall, method: AuthMethod): Flow {
  return { method, redirectUri: call.body.RedirectURI, clientNonce: call.body.ClientNonce, keys: call };
}

/** Takes claims that have been verified. */
async function logIn({ store, region }: Call, method: AuthMethod, claims: Claims): Promise<TokenReply> {
  if (method.config.VerboseLogging) console.log(`claims for auth method ${method.name}: ${JSON.stringify(claims)}`);
  const mapped = mapClaims(claims, method.config);
  const rules = (await store.all("bindingRule", { fields: { method: method.name } })).map(({ record }) => record);
  const bindings = bind(rules, mapped, method.config);
  if (!bindings.isManagement && bindings.roles.length + bindings.policies.length === 0)
    throw new Refusal(403, NO_BINDING);
  const secret = crypto.randomUUID();
  const token = await region.execute("login", {
    login: { method: method.name, subject: subjectOf(claims) },
    methodIndex: method.modifyIndex,
    name: tokenNameOf(method, mapped),
    bindings,
    secretHash: hashOf(secret),
  });
  return presentToken(store, token, secret);
}

export const aclLoginRoutes: Route[] = [
  route({
    ...forStrangers,
    path: "/v1/acl/login",
    summary: "Give a token for a JWT that an auth method trusts",
    body: writeBody({ AuthMethodName: aclNameField, LoginToken: requiredText }),
    async handle(call) {
      const { record: method } = await readMethod(call, call.body.AuthMethodName, "JWT");
      return logIn(call, method, await verifyJwt(call.body.LoginToken.trim(), method.config));
    },
  }),
  route({
    ...forStrangers,
    path: "/v1/acl/oidc/auth-url",
    summary: "Begin a login at an OpenID provider",
    body: writeBody(flowFields),
    async handle(call) {
      const { record: method } = await readMethod(call, call.body.AuthMethodName, "OIDC");
      return { AuthURL: await beginLogin(flowOf(call, method)) };
    },
  }),
  route({
    ...forStrangers,
    path: "/v1/acl/oidc/complete-auth",
    summary: "Give a token for what the OpenID provider sent the browser back with",
    body: writeBody({ ...flowFields, State: requiredText, Code: requiredText, Iss: text }),
    async handle(call) {
      const { AuthMethodName, State: state, Code: code, Iss: issuer } = call.body;
      const { record: method, details } = await readMethod(call, AuthMethodName, "OIDC");
      const secret = await unseal<string>(call, "authMethod", method.name, details);
      return logIn(call, method, await completeLogin(flowOf(call, method), { state, code, issuer }, secret));
    },
  }),
  route({
    method: WRITE,
    path: "/v1/acl/token/onetime",
    summary: "Make a secret that can be exchanged for the request's own token, once and within ten minutes",
    permission: allow.withAcls(holdsAclToken),
    async handle({ access: { caller }, request, region }) {
      if (caller.kind !== "token") throw denial(`this needs ${holdsAclToken.needs}`);
      const secret = crypto.randomUUID();
      const { accessorId, expiresAtMs, createIndex, modifyIndex } = await region.execute("createOneTimeToken", {
        accessorId: caller.token.accessorId,
        secretHash: hashOf(secret),
        sealedSecret: await sealUnder(secret, secretOf(request)),
      });
      const made = { OneTimeSecretID: secret, AccessorID: accessorId, ExpiresAt: timestamp(expiresAtMs) };
      return { OneTimeToken: { ...made, CreateIndex: createIndex, ModifyIndex: modifyIndex }, Index: region.index };
    },
  }),
  route({
    ...forStrangers,
    path: "/v1/acl/token/onetime/exchange",
    summary: "Give the token that a one-time secret stands for",
    body: writeBody({ OneTimeSecretID: requiredText }),
    async handle({ body: { OneTimeSecretID: secret }, region, store }) {
      const oneTime = await store.get("oneTimeToken", hashOf(secret));
      if (oneTime === null || hasExpired(oneTime, Date.now())) throw new Refusal(403, NO_ONE_TIME_TOKEN);
      const token = await region.execute("exchangeOneTimeToken", { secretHash: oneTime.secretHash });
      return {
        Token: await presentToken(store, token, await openWith(secret, oneTime.sealedSecret)),
        Index: region.index,
      };
    },
  }),
];
