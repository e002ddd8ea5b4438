import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { Readable } from "node:stream";
import { json, text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { type ClientOptions, WebSocket } from "ws";
import { type Connections, proxiedConnections } from "../../http-proxy/connections.ts";
import { JOIN_TOKEN_HEADER, NOT_ADMITTED, type Rejection } from "../../model/protocol/registration.ts";

export const DEFAULT_TIMEOUT_MS = 30_000;
/** workerd closes an idle connection after 5 s, so ours goes first. */
const IDLE_CONNECTION_MS = 4000;

/** The control plane answered, but not with success. */
export class ControlError extends Error {
  readonly status: number;
  /** Why the node is not let in, if that is what it says. */
  readonly rejection: Rejection | undefined;

  constructor(status: number, body: string) {
    super(`the server answered ${status}: ${body.trim().slice(0, 500)}`);
    this.status = status;
    this.rejection = (Object.keys(NOT_ADMITTED) as Rejection[]).find((name) => body.startsWith(NOT_ADMITTED[name]));
  }
}

export interface RequestOptions {
  readonly body?: string | Uint8Array | Readable;
  readonly headers?: Readonly<Record<string, string>>;
  readonly signal?: AbortSignal;
  /** How long the connection may stay silent. */
  readonly timeoutMs?: number;
}

export interface NodeSecrets {
  readonly credential: string;
  readonly joinToken: string | null;
}

function transportOf(server: string): typeof http | typeof https {
  return new URL(server).protocol === "https:" ? https : http;
}

/** Requests beyond `maxSockets` wait their turn, and their timeout starts only then. */
export async function connectionPool(server: string, maxSockets: number = Infinity): Promise<Connections> {
  const options = { keepAlive: true, maxSockets, maxFreeSockets: maxSockets, timeout: IDLE_CONNECTION_MS };
  const direct = new (transportOf(server).Agent)(options);
  return (await proxiedConnections(new URL(server), options)) ?? { requests: direct, tunnels: direct };
}

/** The agent's way to the control plane. It uses `node:http`, as `fetch` costs tens of megabytes. */
export class ControlClient {
  readonly #server: string;
  readonly #region: string | null;
  readonly #transport: typeof http | typeof https;
  readonly #pool: Connections;
  readonly #secrets: NodeSecrets;

  constructor(server: string, region: string | null, secrets: NodeSecrets, pool: Connections) {
    this.#server = server.replace(/\/+$/, "");
    this.#region = region;
    this.#secrets = secrets;
    this.#transport = transportOf(server);
    this.#pool = pool;
  }

  /** The full address of a path, which may have a query, in this node's region. */
  url(path: string): URL {
    const url = new URL(this.#server + path);
    if (this.#region !== null) url.searchParams.set("region", this.#region);
    return url;
  }

  /** The headers that every request carries. */
  headers(): Record<string, string> {
    return { "User-Agent": "drover-agent", "X-Nomad-Token": this.#secrets.credential };
  }

  /** The further headers of a registration. */
  joinHeaders(): Record<string, string> {
    const { joinToken } = this.#secrets;
    return joinToken ? { [JOIN_TOKEN_HEADER]: joinToken } : {};
  }

  /** Sends and receives JSON, once. */
  async post<Reply>(path: string, body: unknown, options: RequestOptions = {}): Promise<Reply> {
    const headers = { "Content-Type": "application/json", ...options.headers };
    return (await json(await this.request("POST", path, { ...options, headers, body: JSON.stringify(body) }))) as Reply;
  }

  /** Gives a successful response, which the caller must read or destroy. Any other status is a `ControlError`. */
  async request(method: string, path: string, options: RequestOptions = {}): Promise<IncomingMessage> {
    const response = await this.#send(method, path, options);
    const status = response.statusCode ?? 0;
    if (status < 200 || status > 299) throw new ControlError(status, await text(response));
    return response;
  }

  /** It connects as any request does. Compression would cost the region 200 kB for each node. */
  openSocket(path: string, options: ClientOptions = {}): WebSocket {
    const settings = { headers: this.headers(), agent: this.#pool.tunnels, perMessageDeflate: false };
    return new WebSocket(this.url(path), { ...settings, ...options });
  }

  #send(method: string, path: string, options: RequestOptions): Promise<IncomingMessage> {
    const { body, signal, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
    const headers = { ...this.headers(), ...options.headers };
    return new Promise((resolve, reject) => {
      const settings = { method, headers, signal, agent: this.#pool.requests, timeout: timeoutMs };
      const request = this.#transport.request(this.url(path), settings, resolve);
      request.on("error", reject);
      request.setTimeout(timeoutMs, () => request.destroy(new Error(`no answer within ${timeoutMs / 1000} s`)));
      if (body instanceof Readable) pipeline(body, request).catch(reject);
      else request.end(body);
    });
  }
}
