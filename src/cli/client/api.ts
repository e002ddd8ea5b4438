import { readFileSync } from "node:fs";
import type { IncomingMessage, RequestOptions } from "node:http";
import { text } from "node:stream/consumers";
import { type Connections, proxiedConnections } from "../../http-proxy/connections.ts";
import { messageOf } from "../../model/error-message.ts";
import type { ItemOf, ListsOf, Path, ReplyOf, RoutesFor } from "../../model/replies/paths.ts";
import { Failure } from "../failure.ts";

const DEFAULT_ADDRESS = "http://127.0.0.1:4646";
/** Longer than any wait that a command asks the server for. Streams are exempt. */
const REPLY_TIMEOUT_MS = 120_000;
const LACKS_TOKEN = /^Permission denied($|: (the request has no token|ACL token))/;

export type Query = Record<string, string | number | boolean | undefined>;

export interface Connection {
  address?: string;
  token?: string;
  namespace?: string;
  region?: string;
}

/** The server's own refusal, or with status 0 the lack of any answer. */
export class ApiFailure extends Failure {
  readonly status: number;
  readonly body: string;
  /** How long the server has asked to be left alone. */
  retryAfterMs?: number;

  constructor(status: number, message: string, body = "") {
    super(message);
    this.status = status;
    this.body = body;
  }
}

function parseAddress(address: string): URL {
  if (/^(https?:\/\/|unix:\/\/\/)/.test(address) && URL.canParse(address)) return new URL(address);
  throw new Failure(`"${address}" is not an address. Set NOMAD_ADDR or --address to a URL such as ${DEFAULT_ADDRESS}.`);
}

export function refusal(status: number, body: string): ApiFailure {
  const message = body.trim().slice(0, 20_000) || `The server answered ${status}.`;
  const advice = LACKS_TOKEN.test(message)
    ? '. Set NOMAD_TOKEN or --token to a token that may do this, as from "drover login".'
    : "";
  return new ApiFailure(status, message + advice, body);
}

/** The header gives seconds, or a date. */
function retryAfterMs(header = ""): number | undefined {
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return ms >= 0 ? ms : undefined;
}

/** Nomad's HTTP API. It uses node:http because `fetch` alone would take a third of a command's start-up time. */
export class Api {
  readonly namespace: string | undefined;
  readonly #region: string | undefined;
  readonly #token: string | undefined;
  readonly #address: URL;

  constructor({ address, token, namespace, region }: Connection) {
    this.#address = parseAddress(address || DEFAULT_ADDRESS);
    this.#token = token?.trim() || undefined;
    this.namespace = namespace || undefined;
    this.#region = region || undefined;
  }

  /** The same server, for an object that names its own namespace or region. */
  within(namespace: string | null | undefined, region?: string | null): Api {
    return new Api({
      address: this.#address.href,
      token: this.#token,
      namespace: namespace || this.namespace,
      region: region || this.#region,
    });
  }

  url(route: string, query: Query = {}): URL {
    const base = this.#address.protocol === "unix:" ? new URL("http://localhost") : this.#address;
    const url = new URL(base.pathname.replace(/\/$/, "") + route, base);
    for (const [key, value] of Object.entries({ namespace: this.namespace, region: this.#region, ...query })) {
      if (value !== undefined) url.searchParams.set(key, String(value));
    }
    return url;
  }

  requestOptions(): { headers: Record<string, string>; ca?: Buffer; socketPath?: string } {
    const { protocol, pathname } = this.#address;
    const authority = process.env.NOMAD_CACERT;
    return {
      headers: this.#token ? { "X-Nomad-Token": this.#token } : {},
      ca: authority ? readFileSync(authority) : undefined,
      socketPath: protocol === "unix:" ? decodeURIComponent(pathname) : undefined,
    };
  }

  /** Null if the server is reached without a proxy. */
  proxied(): Promise<Connections | null> {
    return proxiedConnections(this.url("")).catch((error) => Promise.reject(new Failure(`${messageOf(error)}.`)));
  }

  unreachable(error: NodeJS.ErrnoException): ApiFailure {
    const advice = 'Start a server with "drover dev", or set NOMAD_ADDR or --address.';
    return new ApiFailure(
      0,
      `No answer from ${this.requestOptions().socketPath ?? this.#address.origin} (${error.code ?? error.message}).\n${advice}`,
    );
  }

  async #send(url: URL, options: RequestOptions, body?: unknown): Promise<IncomingMessage> {
    const { request } = url.protocol === "https:" ? await import("node:https") : await import("node:http");
    // A connection of its own, since the server may close an idle one just as it is reused.
    const agent = (await this.proxied())?.requests ?? false;
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      const sent = request(url, { ...this.requestOptions(), agent, ...options }, resolve);
      sent.on("timeout", () => sent.destroy(new Error("timed out")));
      sent.on("error", (error) => reject(this.unreachable(error)));
      sent.end(body === undefined || body instanceof Uint8Array ? body : JSON.stringify(body));
    });
    const status = reply.statusCode ?? 0;
    if (status < 300) return reply;
    const failure = refusal(status, await text(reply).catch(() => ""));
    failure.retryAfterMs = retryAfterMs(reply.headers["retry-after"]);
    throw failure;
  }

  async #read<T>(reply: IncomingMessage): Promise<T> {
    const body = await text(reply).catch((error) => Promise.reject(this.unreachable(error)));
    try {
      return JSON.parse(body || "null");
    } catch {
      const cause = /\nerror: (.*)\n$/.exec(body)?.[1];
      if (cause) throw new Failure(`The answer broke off: ${cause}`);
      throw new Failure(`${this.#address.origin} does not answer as Drover does. Check NOMAD_ADDR or --address.`);
    }
  }

  async #exchange<T>(method: string, route: string, query?: Query, body?: unknown, signal?: AbortSignal): Promise<T> {
    return this.#read(await this.#send(this.url(route, query), { method, timeout: REPLY_TIMEOUT_MS, signal }, body));
  }

  get<Route extends RoutesFor<"GET">>(route: Path<Route>, query?: Query): Promise<ReplyOf<"GET", Route>> {
    return this.#exchange("GET", route, query);
  }

  /** Gives null where `get` would fail with 404. */
  async find<Route extends RoutesFor<"GET">>(route: Path<Route>, query?: Query): Promise<ReplyOf<"GET", Route> | null> {
    try {
      return await this.get<Route>(route, query);
    } catch (error) {
      if (error instanceof ApiFailure && error.status === 404) return null;
      throw error;
    }
  }

  /** Reads every page of a list. */
  async list<Route extends ListsOf<unknown>>(route: Path<Route>, query?: Query): Promise<ItemOf<Route>[]> {
    const pages: ItemOf<Route>[][] = [];
    for await (const page of this.pages(route, query)) pages.push(page);
    return pages.flat();
  }

  /** With `per_page`, for a list that may be too long to hold. */
  async *pages<Route extends ListsOf<unknown>>(route: Path<Route>, query?: Query): AsyncGenerator<ItemOf<Route>[]> {
    let nextToken: string | undefined;
    do {
      const reply = await this.#send(this.url(route, { ...query, next_token: nextToken }), {
        timeout: REPLY_TIMEOUT_MS,
      });
      yield (await this.#read<ItemOf<Route>[] | null>(reply)) ?? [];
      nextToken = reply.headers["x-nomad-nexttoken"]?.toString();
    } while (nextToken);
  }

  put<Route extends RoutesFor<"PUT">>(
    route: Path<Route>,
    body?: unknown,
    query?: Query,
    signal?: AbortSignal,
  ): Promise<ReplyOf<"PUT", Route>> {
    return this.#exchange("PUT", route, query, body, signal);
  }

  post<Route extends RoutesFor<"POST">>(
    route: Path<Route>,
    body: unknown,
    query?: Query,
  ): Promise<ReplyOf<"POST", Route>> {
    return this.#exchange("POST", route, query, body);
  }

  delete<Route extends RoutesFor<"DELETE">>(route: Path<Route>, query?: Query): Promise<ReplyOf<"DELETE", Route>> {
    return this.#exchange("DELETE", route, query);
  }

  stream(route: Path<RoutesFor<"GET">>, query?: Query): Promise<IncomingMessage> {
    return this.#send(this.url(route, query), {});
  }
}
