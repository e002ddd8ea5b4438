import { once } from "node:events";
import { chmodSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { decodeJwt, exportJWK, generateKeyPair, type JWTPayload, SignJWT } from "jose";
import Provider from "oidc-provider";
import type { Cluster, Json } from "./cluster.ts";

export const CLIENT_SECRET = "a client secret: for tests only";
const KEY = { alg: "RS256", kid: "first" };
/** Its own pages would load fonts from the internet. */
const SIGN_IN_PAGE = '<form><label>Account <input name="account"></label><button>Continue</button></form>';

/** A real OpenID provider on the loopback. Any account exists, and is in the one group that it is named after. */
export class OpenIdProvider {
  /** Changes the ID tokens that it gives. */
  tamper: ((claims: JWTPayload) => Promise<string>) | null = null;
  /** Takes a client's secret only in the form, as some providers do. */
  refusesBasic = false;
  readonly #server = createServer();
  #key: CryptoKey;
  url = "";

  static async start(redirectUris: string[]) {
    const started = new OpenIdProvider();
    await once(started.#server.listen(0, "127.0.0.1"), "listening");
    started.url = `http://127.0.0.1:${(started.#server.address() as AddressInfo).port}`;
    started.#key = (await generateKeyPair(KEY.alg, { extractable: true })).privateKey;
    await started.#serve(redirectUris);
    return started;
  }

  async #serve(redirectUris: string[]) {
    const provider = new Provider(this.url, {
      clients: [
        { client_id: "drover", client_secret: CLIENT_SECRET, redirect_uris: redirectUris },
        { client_id: "public", token_endpoint_auth_method: "none", redirect_uris: redirectUris },
      ],
      jwks: { keys: [{ ...(await exportJWK(this.#key)), ...KEY }] },
      cookies: { keys: ["for tests only"] },
      claims: { openid: ["sub"], groups: ["groups"] },
      pkce: { required: () => true },
      features: { devInteractions: { enabled: false } },
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
      findAccount: (_, sub: string) => ({ accountId: sub, claims: () => ({ sub, groups: [sub] }) }),
      renderError(context: Json, fault: object) {
        context.body = JSON.stringify(fault);
      },
    });
    provider.use(async (context: Json, next: () => Promise<void>) => {
      await next();
      if (this.tamper && context.body?.id_token)
        context.body.id_token = await this.tamper(decodeJwt(context.body.id_token));
    });
    const answer = provider.callback();
    this.#server.on("request", (request, response) => {
      response.setHeader("Connection", "close");
      if (this.refusesBasic && request.headers.authorization?.startsWith("Basic")) return response.writeHead(401).end();
      return request.url?.startsWith("/interaction/")
        ? interact(provider, request, response)
        : answer(request, response);
    });
  }

  /** The Config of an auth method of type OIDC. */
  config(AllowedRedirectURIs: string[]) {
    return {
      OIDCDiscoveryURL: this.url,
      OIDCClientID: "drover",
      OIDCClientSecret: CLIENT_SECRET,
      OIDCScopes: ["groups"],
      AllowedRedirectURIs,
      ClaimMappings: { sub: "user" },
      ListClaimMappings: { groups: "groups" },
    };
  }

  /** As a CI system signs a job's JWT. */
  sign(claims: JWTPayload, key = this.#key) {
    return new SignJWT({ iss: this.url, exp: Math.floor(Date.now() / 1000) + 600, ...claims })
      .setProtectedHeader(KEY)
      .sign(key);
  }

  /** Does what a person and their browser would, and gives the address that the provider then sends them to. */
  async signIn(authUrl: string, account: string) {
    const cookies = new Map<string, string>();
    let url = new URL(authUrl);
    while (url.origin === this.url) {
      if (url.pathname.startsWith("/interaction/")) url.searchParams.set("account", account);
      const reply = await fetch(url, { redirect: "manual", headers: { Cookie: [...cookies.values()].join("; ") } });
      for (const cookie of reply.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
      const text = await reply.text();
      if (!reply.headers.has("Location")) throw new Error(`The provider answered ${reply.status}: ${text}`);
      url = new URL(reply.headers.get("Location"), url);
    }
    return url;
  }

  stop() {
    this.#server.close();
    this.#server.closeAllConnections();
  }
}

async function interact(provider: Provider, request: IncomingMessage, response: ServerResponse) {
  const accountId = new URL(request.url, provider.issuer).searchParams.get("account");
  if (accountId === null) return response.writeHead(200, { "Content-Type": "text/html" }).end(SIGN_IN_PAGE);
  if (accountId === "nobody") return provider.interactionFinished(request, response, { error: "access_denied" });
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  return provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}

/** An environment in which opening a browser only writes the address to the file `opened`. */
export function withoutBrowser(cluster: Cluster) {
  chmodSync(cluster.file("xdg-open", `#!/bin/sh\necho "$1" > ${cluster.dir}/opened\n`), 0o755);
  return { env: { PATH: `${cluster.dir}:${process.env.PATH}`, NOMAD_TOKEN: "" } };
}
