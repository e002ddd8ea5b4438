import type { Agent, AgentOptions, ClientRequest } from "node:http";
import type { Socket } from "node:net";
import { HttpProxyAgent } from "http-proxy-agent";
import { HttpsProxyAgent } from "https-proxy-agent";
import { messageOf } from "../model/error-message.ts";

/** For a request that has no timeout of its own. */
const TUNNEL_TIMEOUT_MS = 30_000;

/** How one server is reached. */
export interface Connections {
  readonly requests: Agent;
  /** For what a proxy must pass on unread, such as a WebSocket. */
  readonly tunnels: Agent;
}

export type ConnectionOptions = AgentOptions & { readonly signal?: AbortSignal };

type Target = Parameters<HttpsProxyAgent<string>["connect"]>[1];

/** The library would pass a proxy's refusal off as the server's answer, and an agent takes some of those as final. */
class TunnelAgent extends HttpsProxyAgent<string> {
  override async connect(request: ClientRequest & { timeout?: number }, target: Target): Promise<Socket> {
    let status = 0;
    request.once("proxyConnect", ({ statusCode }) => (status = statusCode));
    // A request's timeout begins only once it has a socket, and the pool's is meant for idle ones.
    this.connectOpts.timeout = request.timeout ?? TUNNEL_TIMEOUT_MS;
    try {
      const socket = await super.connect(request, target);
      if (status !== 200) throw new Error(`it answered ${status}`);
      return socket;
    } catch (error) {
      throw new Error(`the proxy ${this.proxy.host} made no tunnel to ${target.host}: ${messageOf(error)}`);
    }
  }
}

/** Plain HTTP is handed to the proxy as it is, since many make tunnels only to port 443. */
export function connectionsThrough(proxy: URL, server: URL, options: ConnectionOptions): Connections {
  const tunnels = new TunnelAgent(proxy, options);
  return { tunnels, requests: server.protocol === "https:" ? tunnels : new HttpProxyAgent(proxy, options) };
}
