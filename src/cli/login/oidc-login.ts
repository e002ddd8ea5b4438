import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { TokenReply } from "../../model/replies/acl.ts";
import type { Api } from "../client/api.ts";
import { Failure } from "../failure.ts";
import { printAside } from "../terminal/print.ts";
import { openInBrowser } from "./browser.ts";

const CALLBACK_PATH = "/oidc/callback";
/** The server takes no later answer. */
const PATIENCE_MS = 600_000;

async function listen(address: string): Promise<Server> {
  const [, host = "", port] = /^\[?(.+?)\]?:([1-9]\d{0,4})$/.exec(address) ?? [];
  if (port === undefined) throw new Failure(`--oidc-callback-addr must be HOST:PORT, not "${address}".`);
  try {
    const server = createServer().listen(Number(port), host);
    await once(server, "listening");
    return server;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new Failure(`Cannot listen on ${address} (${code}). Is another login waiting? Or give --oidc-callback-addr.`);
  }
}

/** Any page can send a browser to this port, so only a request with this login's `state` counts. */
function nextCallback(server: Server, state: string | null): Promise<URLSearchParams> {
  return new Promise((resolve, reject) => {
    const late = new Failure("Nobody signed in within ten minutes. Try again.");
    setTimeout(() => reject(late), PATIENCE_MS).unref();
    server.on("request", ({ url = "" }, response) => {
      const query = new URLSearchParams(url.slice(CALLBACK_PATH.length));
      const isOurs = url.startsWith(`${CALLBACK_PATH}?`) && query.get("state") === state;
      if (isOurs) response.once("close", () => resolve(query));
      response.writeHead(isOurs ? 200 : 404, { "Content-Type": "text/plain; charset=utf-8", Connection: "close" });
      response.end(isOurs ? "You can close this page, and go back to the terminal.\n" : "No login waits for this.\n");
    });
  });
}

/** Sends the browser to the provider, which sends it back to a port of this machine. */
export async function logInWithBrowser(api: Api, AuthMethodName: string, address: string): Promise<TokenReply> {
  const server = await listen(address);
  try {
    const flow = { AuthMethodName, RedirectURI: `http://${address}${CALLBACK_PATH}`, ClientNonce: randomUUID() };
    const { AuthURL } = await api.put("/v1/acl/oidc/auth-url", flow);
    const callback = nextCallback(server, new URL(AuthURL).searchParams.get("state"));
    printAside("Sign in with your browser. If it does not open, go to:");
    printAside(AuthURL);
    const [query] = await Promise.all([callback, openInBrowser(AuthURL)]);
    if (query.has("error")) {
      throw new Failure(`The identity provider refused: ${query.get("error_description") || query.get("error")}`);
    }
    const answer = { State: query.get("state"), Code: query.get("code"), Iss: query.get("iss") };
    return await api.put("/v1/acl/oidc/complete-auth", { ...flow, ...answer });
  } finally {
    server.close();
    server.closeAllConnections();
  }
}
