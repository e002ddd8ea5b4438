import { once } from "node:events";
import { createServer, type IncomingMessage, type OutgoingHttpHeaders, type Server } from "node:http";
import type { NodeFingerprint } from "../../model/protocol/registration.ts";
import { Refusal } from "../../model/refusal.ts";
import type { ConsulApiSettings } from "../config.ts";
import type { Discovery } from "../discovery/discovery.ts";
import { log, messageOf } from "../log.ts";
import { pause } from "../pause.ts";
import { Catalogue, type View } from "./catalogue.ts";
import { type Query, readQuery } from "./query.ts";
import { adviceOn, type Call, ROUTES, type Route } from "./routes.ts";

const LOOPBACK = "127.0.0.1";
/** A web page can point a name of its own at the loopback, but then sends that name. */
const OWN_HOST = /^(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?$/i;
const MAX_CONNECTIONS = 4096;
/** How long a call waits for a new node to hear the catalogue. */
const FIRST_HEARD_WITHIN_MS = 5000;
/** Longer than Go's clients keep a connection, so that none is closed just as it is used. */
const KEEP_ALIVE_MS = 120_000;

export interface ConsulApiNode {
  readonly discovery: Discovery;
  readonly fingerprint: NodeFingerprint;
  /** Null while it is in touch with the control plane. */
  readonly cutOffForMs: number | null;
}

interface Reply {
  readonly status: number;
  readonly headers: OutgoingHttpHeaders;
  readonly body: string;
}

function errorReply(status: number, message: string): Reply {
  return { status, headers: { "Content-Type": "text/plain; charset=utf-8" }, body: `${message}\n` };
}

function decodedPath({ pathname }: URL): string {
  try {
    return decodeURIComponent(pathname);
  } catch {
    throw new Refusal(400, "the path has a bad escape");
  }
}

/** Aborts after a time, and lets go of its timer when the parent aborts. */
function within(ms: number, parent: AbortSignal): AbortSignal {
  const controller = new AbortController();
  void pause(ms, parent).then(() => controller.abort());
  return controller.signal;
}

/** The read side of Consul's HTTP API, answered from what the node last heard. */
class ConsulApi {
  readonly address: string;
  readonly server: Server;
  readonly #node: ConsulApiNode;
  readonly #catalogue: Catalogue;

  constructor(node: ConsulApiNode, { port, namespaces }: ConsulApiSettings) {
    this.address = `${LOOPBACK}:${port}`;
    this.#node = node;
    this.#catalogue = new Catalogue(node.discovery, namespaces);
    this.server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, async (request, response) => {
      const closed = new AbortController();
      response.once("close", () => closed.abort());
      const { status, headers, body } = await this.#reply(request, closed.signal).catch((error) => {
        if (error instanceof Refusal) return errorReply(error.status, error.message);
        log("cannot answer a call of Consul's API", error);
        return errorReply(500, messageOf(error));
      });
      response.writeHead(status, { ...headers, "X-Content-Type-Options": "nosniff" }).end(body);
    });
    this.server.maxConnections = MAX_CONNECTIONS;
  }

  async #reply({ method, url: target = "", headers }: IncomingMessage, closed: AbortSignal): Promise<Reply> {
    if (!OWN_HOST.test(headers.host ?? "")) throw new Refusal(403, `ask for ${this.address}, and no other host`);
    const url = URL.parse(target, `http://${this.address}`);
    if (url === null) throw new Refusal(400, "the URL is not valid");
    const path = decodedPath(url);
    const route = method === "GET" ? ROUTES.find((each) => each.path.test(path)) : undefined;
    // To Consul's clients, 404 would say that a key or a service does not exist.
    if (!route) return errorReply(501, `Drover is not Consul, and does not serve ${method} ${path}. ${adviceOn(path)}`);

    const query = readQuery(url.searchParams, route.takes ?? [], headers["x-consul-namespace"]?.toString());
    const [, name = ""] = route.path.exec(path) ?? [];
    const self = { node: this.#node.fingerprint, address: this.address };
    const view = (): View => this.#catalogue.view(query);
    await this.#catalogue.untilHeard(within(FIRST_HEARD_WITHIN_MS, closed));
    const body = await this.#bodyOnceNew(route, { name, query, self, view }, closed);
    if (body === undefined) return { status: 404, headers: this.#headers(query), body: "" };
    return { status: 200, headers: { ...this.#headers(query), "Content-Type": "application/json" }, body };
  }

  /** Only a caller that has the present index waits. A higher one is from another catalogue, and so out of date too. */
  async #bodyOnceNew(route: Route, call: Call, closed: AbortSignal): Promise<string | undefined> {
    const { index, wait, pretty } = call.query;
    const read = (): string | undefined => JSON.stringify(route.answer(call), null, pretty ? 4 : undefined);
    const known = read();
    if (index !== this.#index) return known;
    const over = within(wait, closed);
    let body = known;
    while (body === known && !over.aborted) {
      await this.#catalogue.untilChanged(over);
      body = read();
    }
    return body;
  }

  /** To a client, 0 means that it has none. */
  get #index(): number {
    return Math.max(1, this.#catalogue.index);
  }

  /** Every answer is from the node's copy, whatever was asked for, and says so. */
  #headers({ cached }: Query): OutgoingHttpHeaders {
    const { cutOffForMs } = this.#node;
    const ageMs = Math.round(cutOffForMs ?? 0);
    return {
      "X-Consul-Index": this.#index,
      "X-Consul-Effective-Consistency": "stale",
      "X-Consul-KnownLeader": `${cutOffForMs === null}`,
      "X-Consul-LastContact": ageMs,
      ...(cached && { "X-Cache": "HIT", Age: Math.floor(ageMs / 1000) }),
      ...(this.#catalogue.isPartial && { "X-Consul-Results-Filtered-By-ACLs": "true" }),
    };
  }
}

/** Gives the address on which it listens. */
export async function serveConsulApi(node: ConsulApiNode, settings: ConsulApiSettings): Promise<string> {
  const api = new ConsulApi(node, settings);
  await once(api.server.listen(settings.port, LOOPBACK), "listening").catch((error) => {
    throw new Error(`cannot serve Consul's API (${messageOf(error)}); free the port, or give --consul-api-port`);
  });
  api.server.on("error", (error) => log("Consul's API cannot take a connection", error));
  return api.address;
}
