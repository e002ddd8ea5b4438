import { once } from "node:events";
import { createServer, type IncomingMessage, type OutgoingHttpHeaders, type ServerResponse } from "node:http";
import { messageOf } from "../../model/error-message.ts";
import { LOOPBACK } from "../../model/job/sidecars.ts";
import type { NodeFingerprint } from "../../model/protocol/registration.ts";
import { Refusal } from "../../model/refusal.ts";
import type { ConsulApiSettings } from "../config.ts";
import type { Discovery } from "../discovery/discovery.ts";
import { log } from "../log.ts";
import type { AllocHandle } from "../runner/handles.ts";
import { isOwnHost, mayAsk } from "./callers.ts";
import { Catalogue, type View } from "./catalogue.ts";
import { Consistency } from "./consistency.ts";
import { type Query, readQuery } from "./query.ts";
import { adviceOn, ROUTES } from "./routes.ts";
import { within } from "./within.ts";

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
  allocations(): Iterable<AllocHandle>;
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

/** The read side of Consul's HTTP API, answered from what the node last heard. */
class ConsulApi {
  readonly address: string;
  readonly #node: ConsulApiNode;
  readonly #settings: ConsulApiSettings;
  readonly #catalogue: Catalogue;
  readonly #consistency: Consistency;

  constructor(node: ConsulApiNode, settings: ConsulApiSettings) {
    this.address = `${LOOPBACK}:${settings.port}`;
    this.#node = node;
    this.#settings = settings;
    this.#catalogue = new Catalogue(node.discovery, settings.namespaces);
    this.#consistency = new Consistency(node, this.#catalogue);
  }

  async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const closed = new AbortController();
    response.once("close", () => closed.abort());
    const { status, headers, body } = await this.#reply(request, closed.signal).catch((error) => {
      if (error instanceof Refusal) return errorReply(error.status, error.message);
      log("cannot answer a call of Consul's API", error);
      return errorReply(500, messageOf(error));
    });
    // A stranger keeps none of the connections that there is room for.
    response.shouldKeepAlive &&= status !== 403;
    response.writeHead(status, { ...headers, "X-Content-Type-Options": "nosniff" }).end(body);
  }

  async #reply({ method, url: target = "", headers, socket }: IncomingMessage, closed: AbortSignal): Promise<Reply> {
    const { addresses, namespaces, datacenter } = this.#settings;
    if (!mayAsk(socket.remoteAddress ?? "", this.#node.allocations(), namespaces)) {
      throw new Refusal(
        403,
        "this is served only to the node itself, and to its tasks in the namespaces that it shows",
      );
    }
    if (!isOwnHost(headers.host ?? "", addresses)) throw new Refusal(403, `ask for ${this.address}, and no other host`);
    const url = URL.parse(target, `http://${this.address}`);
    if (url === null) throw new Refusal(400, "the URL is not valid");
    const path = decodedPath(url);
    const route = method === "GET" ? ROUTES.find((each) => each.path.test(path)) : undefined;
    // To Consul's clients, 404 would say that a key or a service does not exist.
    if (!route) return errorReply(501, `Drover is not Consul, and does not serve ${method} ${path}. ${adviceOn(path)}`);

    const query = readQuery(url.searchParams, route.takes ?? [], headers["x-consul-namespace"]?.toString());
    const [, name = ""] = route.path.exec(path) ?? [];
    const self = { node: this.#node.fingerprint, address: this.address };
    const view = (): View => this.#catalogue.view({ ns: query.ns, dc: query.dc === datacenter ? undefined : query.dc });
    const read = (): string | undefined =>
      JSON.stringify(route.answer({ name, query, self, view }), null, query.pretty ? 4 : undefined);
    await this.#catalogue.untilHeard(within(FIRST_HEARD_WITHIN_MS, closed));
    await this.#untilNew(read, query, closed);
    const isConfirmed = query.consistent && !route.isOfNodeAlone && (await this.#consistency.confirm(path, closed));
    const [body, told] = [read(), this.#headers(query, isConfirmed)];
    if (body === undefined) return { status: 404, headers: told, body: "" };
    return { status: 200, headers: { ...told, "Content-Type": "application/json" }, body };
  }

  /** Only a caller that has the present index waits. A higher one is from another catalogue, and so out of date too. */
  async #untilNew(read: () => string | undefined, { index, wait }: Query, closed: AbortSignal): Promise<void> {
    if (index !== this.#index) return;
    const known = read();
    const over = within(wait, closed);
    do await this.#catalogue.untilChanged(over);
    while (read() === known && !over.aborted);
  }

  /** To a client, 0 means that it has none. */
  get #index(): number {
    return Math.max(1, this.#catalogue.index);
  }

  #headers({ cached }: Query, isConfirmed: boolean): OutgoingHttpHeaders {
    const { cutOffForMs } = this.#node;
    const ageMs = Math.round(cutOffForMs ?? 0);
    return {
      "X-Consul-Index": this.#index,
      "X-Consul-Effective-Consistency": isConfirmed ? "consistent" : "stale",
      "X-Consul-KnownLeader": `${cutOffForMs === null}`,
      "X-Consul-LastContact": ageMs,
      ...(cached && { "X-Cache": "HIT", Age: Math.floor(ageMs / 1000) }),
      ...(this.#catalogue.isPartial && { "X-Consul-Results-Filtered-By-ACLs": "true" }),
    };
  }
}

/** Gives its address on the loopback. */
export async function serveConsulApi(node: ConsulApiNode, settings: ConsulApiSettings): Promise<string> {
  const api = new ConsulApi(node, settings);
  for (const host of new Set([LOOPBACK, ...settings.addresses])) {
    const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, reply) => api.answer(request, reply));
    server.maxConnections = MAX_CONNECTIONS;
    await once(server.listen(settings.port, host), "listening").catch((error) => {
      throw new Error(`cannot serve Consul's API (${messageOf(error)}); free the port, or give --consul-api-port`);
    });
    server.on("error", (error) => log("Consul's API cannot take a connection", error));
  }
  return api.address;
}
