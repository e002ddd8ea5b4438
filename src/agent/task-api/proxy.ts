// It is given no way to the node's credential: a request goes on with its caller's token, or not at all.
import http, {
  type ClientRequest,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type ServerResponse,
} from "node:http";
import https from "node:https";
import type { Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import type { Connections } from "../../http-proxy/connections.ts";
import { messageOf } from "../../model/error-message.ts";
import { TASK_API_HEADER } from "../../model/protocol/task-api.ts";
import { Refusal } from "../../model/refusal.ts";
import type { AgentConfig } from "../config.ts";
import { connectionPool } from "../control/client.ts";

type Destination = Pick<AgentConfig, "server" | "region">;

const API_PATH = /^\/(v1|drover\/v1|\.well-known)\//;
const PASSED_ON = /^(x-nomad-token|authorization|accept(-encoding)?|user-agent)$/;
const OF_BODY = /^(content-(type|length)|transfer-encoding)$/;
const OF_WEB_SOCKET = /^(upgrade|sec-websocket-.*)$/;
const OF_ONE_HOP = /^(connection|keep-alive|transfer-encoding)$/;
/** A blocking query is silent for minutes, so only the system can tell that the link has gone. */
const PROBE_AFTER_MS = 30_000;

function headersWhere(headers: IncomingHttpHeaders, isKept: (name: string) => boolean): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => isKept(name)));
}

function urlOf({ server, region }: Destination, { url: written = "" }: IncomingMessage): URL {
  // Dots are resolved first, and any host that the task names is dropped.
  const { pathname = "", search = "" } = URL.parse(written, "http://task") ?? {};
  if (!API_PATH.test(pathname)) throw new Refusal(404, "the socket serves only the API");
  const url = new URL(server.replace(/\/+$/, "") + pathname + search);
  if (region !== null && !url.searchParams.get("region")) url.searchParams.set("region", region);
  return url;
}

/** Passes the requests of every task's socket to the control plane. */
class ApiProxy {
  readonly server = http.createServer();
  readonly #destination: Destination;
  readonly #pool: Connections;

  constructor(destination: Destination, pool: Connections) {
    this.#destination = destination;
    this.#pool = pool;
    this.server.on("request", (request, reply) => this.#pass(request, reply, null));
    this.server.on("upgrade", (request: IncomingMessage, socket: Socket, early: Buffer) => {
      socket.unshift(early);
      const reply = new http.ServerResponse(request);
      reply.shouldKeepAlive = false;
      reply.assignSocket(socket);
      reply.once("finish", () => socket.destroySoon());
      this.#pass(request, reply, socket);
    });
  }

  #pass(request: IncomingMessage, reply: ServerResponse, upgraded: Socket | null): void {
    const refuse = (status: number, message: string): unknown =>
      reply.headersSent
        ? reply.destroy()
        : reply.writeHead(status, { "Content-Type": "text/plain; charset=utf-8" }).end(message);
    if (!request.headers["x-nomad-token"] && !request.headers.authorization) {
      refuse(401, "Unauthorized: the socket needs a workload identity or a token");
      return;
    }
    try {
      const sent = this.#send(request, upgraded !== null);
      sent.on("error", (error) => refuse(502, `the server cannot be reached: ${messageOf(error)}`));
      sent.on("response", (answer) => relay(answer, reply));
      reply.once("close", () => reply.writableFinished || sent.destroy());
      if (upgraded === null) request.pipe(sent);
      else sent.on("upgrade", (answer, socket, early) => join(upgraded, answer, socket, early)).end();
    } catch (error) {
      refuse(error instanceof Refusal ? error.status : 400, messageOf(error));
    }
  }

  #send(request: IncomingMessage, isUpgrade: boolean): ClientRequest {
    const url = urlOf(this.#destination, request);
    // An upgrade's body is not sent. If one were announced, another task's request on the same connection would become it.
    const ofItsKind = isUpgrade ? OF_WEB_SOCKET : OF_BODY;
    const own = headersWhere(request.headers, (name) => PASSED_ON.test(name) || ofItsKind.test(name));
    if (isUpgrade) own.connection = "Upgrade";
    const agent = isUpgrade ? this.#pool.tunnels : this.#pool.requests;
    const options = { method: request.method, headers: { ...own, [TASK_API_HEADER]: "1" }, agent };
    const sent = (url.protocol === "https:" ? https : http).request(url, options);
    sent.setSocketKeepAlive(true, PROBE_AFTER_MS);
    return sent;
  }
}

function relay(answer: IncomingMessage, reply: ServerResponse): void {
  reply.writeHead(
    answer.statusCode ?? 502,
    headersWhere(answer.headers, (name) => !OF_ONE_HOP.test(name)),
  );
  reply.flushHeaders();
  pipeline(answer, reply, () => {});
}

function join(task: Socket, answer: IncomingMessage, server: Duplex, early: Buffer): void {
  const lines = Object.entries(answer.headers).map(([name, value]) => `${name}: ${value}\r\n`);
  task.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join("")}\r\n`);
  server.unshift(early);
  pipeline(task, server, () => {});
  pipeline(server, task, () => {});
}

const proxies = new WeakMap<Destination, Promise<ApiProxy>>();

export async function serveConnection(destination: Destination, socket: Socket): Promise<void> {
  const opening =
    proxies.get(destination) ?? connectionPool(destination.server).then((pool) => new ApiProxy(destination, pool));
  proxies.set(destination, opening);
  const proxy = await opening;
  if (socket.destroyed) return;
  proxy.server.emit("connection", socket);
  socket.resume();
}
