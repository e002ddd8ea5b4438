// OpenID Connect's authorization code flow. Nothing is stored between its two requests, which anyone may send: what the
// second needs of the first travels in `state`, sealed.
import { base64url } from "jose";
import * as oauth from "oauth4webapi";
import type { AuthMethod } from "../../model/acl/auth-method.ts";
import type { Claims } from "../../model/acl/bindings.ts";
import { keyIdOfSealed } from "../../model/keyring.ts";
import { Refusal } from "../../model/refusal.ts";
import { demand, denial } from "../auth/access.ts";
import { type KeyUser, readKeys } from "../keyring/key-store.ts";
import { sealerOf, unseal } from "../keyring/sealing.ts";
import { discover, providerFault, safeUrl, THROUGH_OUR_FETCH } from "./provider.ts";
import { leewaysOf, verifyJwt } from "./verify-jwt.ts";

const LOGIN_LIFE_MS = 600_000;
const FOREIGN_STATE = "this login was begun with another auth method, RedirectURI or ClientNonce, or not here at all";

/** What both requests name. */
export interface Flow {
  readonly method: AuthMethod;
  readonly redirectUri: string;
  /** Known only to the client that began, so that a callback's address alone is of no use to anyone else. */
  readonly clientNonce: string;
  readonly keys: KeyUser;
}

export interface Callback {
  readonly state: string;
  readonly code: string;
  /** Empty if the provider did not name itself, or the client does not pass that on. */
  readonly issuer: string;
}

interface Begun {
  readonly nonce: string;
  /** Empty without PKCE. */
  readonly verifier: string;
  readonly untilMs: number;
}

/** A state opens only for the very flow that it was sealed for. */
function nameOf({ method, redirectUri, clientNonce }: Flow): string {
  return JSON.stringify([method.name, method.createIndex, redirectUri, clientNonce]);
}

async function sealState(flow: Flow, begun: Begun): Promise<string> {
  const seal = await sealerOf(flow.keys);
  return base64url.encode(await seal("login", nameOf(flow), begun));
}

async function openState(flow: Flow, state: string): Promise<Begun> {
  const { keys } = await readKeys(flow.keys);
  try {
    const sealed = new TextDecoder().decode(base64url.decode(state));
    // A made-up key must not send a stranger's request on to the `Keyring`, on which every task's identity depends.
    if (keys.some(({ id }) => id === keyIdOfSealed(sealed)))
      return await unseal<Begun>(flow.keys, "login", nameOf(flow), sealed);
  } catch {
    // The refusal below is the same, whatever is wrong with it.
  }
  throw denial(FOREIGN_STATE);
}

function checkRedirectUri({ method, redirectUri }: Flow): void {
  if (method.config.AllowedRedirectURIs.includes(redirectUri)) return;
  throw new Refusal(400, `${JSON.stringify(redirectUri)} is not among the auth method's AllowedRedirectURIs`);
}

/** Where to send the browser. */
export async function beginLogin(flow: Flow): Promise<string> {
  checkRedirectUri(flow);
  const { config, hasClientSecret } = flow.method;
  const server = await discover(config.OIDCDiscoveryURL);
  const usesPkce =
    config.OIDCEnablePKCE || !hasClientSecret || server.code_challenge_methods_supported?.includes("S256");
  const begun: Begun = {
    nonce: oauth.generateRandomNonce(),
    verifier: usesPkce ? oauth.generateRandomCodeVerifier() : "",
    untilMs: Date.now() + LOGIN_LIFE_MS,
  };
  const parameters = {
    response_type: "code",
    client_id: config.OIDCClientID,
    redirect_uri: flow.redirectUri,
    scope: [...new Set(["openid", ...config.OIDCScopes])].join(" "),
    nonce: begun.nonce,
    state: await sealState(flow, begun),
    ...(usesPkce && {
      code_challenge: await oauth.calculatePKCECodeChallenge(begun.verifier),
      code_challenge_method: "S256",
    }),
  };
  const url = safeUrl(server.authorization_endpoint, "authorization_endpoint");
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  return url.href;
}

async function refusesClient(response: Response): Promise<boolean> {
  return (
    response.status === 401 || (response.status === 400 && (await response.clone().text()).includes("invalid_client"))
  );
}

/** A provider may take a client's secret in only one of two places, and its discovery document does not say which. */
async function withSecret(secret: string, send: (proof: oauth.ClientAuth) => Promise<Response>): Promise<Response> {
  if (secret === "") return send(oauth.None());
  const response = await send(oauth.ClientSecretBasic(secret));
  return (await refusesClient(response)) ? send(oauth.ClientSecretPost(secret)) : response;
}

function refusalFor(error: unknown): unknown {
  if (error instanceof oauth.ResponseBodyError)
    return denial(`the identity provider refused the login: ${error.error}`);
  if (error instanceof oauth.WWWAuthenticateChallengeError) {
    return denial("the identity provider refused the auth method's OIDCClientID or OIDCClientSecret");
  }
  if (error instanceof oauth.OperationProcessingError && error.code?.startsWith("OAUTH_JWT_")) {
    return denial(`the ID token is not for this login: ${error.message}`);
  }
  return providerFault("gave an answer that cannot be used", error);
}

/** Gives the claims of whoever has signed in at the provider. Those of the ID token win over the user's profile. */
export async function completeLogin(flow: Flow, callback: Callback, clientSecret: string): Promise<Claims> {
  checkRedirectUri(flow);
  const { nonce, verifier, untilMs } = await openState(flow, callback.state);
  demand(Date.now() < untilMs, "this login has taken too long; begin again");
  const { config } = flow.method;
  const server = await discover(config.OIDCDiscoveryURL);
  demand(["", server.issuer].includes(callback.issuer), "another issuer than the auth method's has answered");
  const tolerance = Math.max(...Object.values(leewaysOf(config)));
  const client = { client_id: config.OIDCClientID, [oauth.clockTolerance]: tolerance };
  try {
    const answer = new URLSearchParams({ code: callback.code, iss: server.issuer });
    const grant = oauth.validateAuthResponse(server, client, answer, oauth.expectNoState);
    const response = await withSecret(clientSecret, (proof) =>
      oauth.authorizationCodeGrantRequest(
        server,
        client,
        proof,
        grant,
        flow.redirectUri,
        verifier || oauth.nopkce,
        THROUGH_OUR_FETCH,
      ),
    );
    const tokens = await oauth.processAuthorizationCodeResponse(server, client, response, { expectedNonce: nonce });
    const claims = await verifyJwt(tokens.id_token ?? "", config);
    if (config.OIDCDisableUserInfo || server.userinfo_endpoint === undefined) return claims;
    const profile = await oauth.userInfoRequest(server, client, tokens.access_token, THROUGH_OUR_FETCH);
    if (!profile.ok) throw providerFault("gave no user info, which OIDCDisableUserInfo would skip", profile.status);
    return { ...(await oauth.processUserInfoResponse(server, client, claims.sub ?? "", profile)), ...claims };
  } catch (error) {
    throw refusalFor(error);
  }
}
