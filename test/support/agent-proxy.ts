import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse, request as send } from "node:http";
import type { AddressInfo } from "node:net";
import type { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import { WebSocket, WebSocketServer } from "ws";

/**
 * What becomes of a WebSocket. `strip` drops the Upgrade header, `unknown` answers as a server without the route does,
 * `swallow` passes no message on, `pong` answers pings and passes nothing on, and `cut` closes at the first poll.
 */
export type SocketTreatment = "pass" | "strip" | "unknown" | "swallow" | "pong" | "cut";

/** Stands between nodes and their server, and notes what the nodes send. */
export class AgentProxy implements Disposable {
  url = "";
  sockets: SocketTreatment = "pass";
  /** Changes what the server says, by either way. */
  rewrite = (said: string): string => said;
  /** The last part of each request's path, such as `poll` or `socket`. */
  readonly requests: string[] = [];
  /** The kind of each message, such as `poll` or `ping`. */
  readonly messages: string[] = [];
  readonly #target: string;
  readonly #server = createServer((request, reply) => void this.#forward(request, reply).catch(() => reply.destroy()));
  readonly #upgrader = new WebSocketServer({ noServer: true });

  private constructor(target: string) {
    this.#target = target;
  }

  static async start(target: string): Promise<AgentProxy> {
    const proxy = new AgentProxy(target);
    proxy.#server.on("upgrade", (request, connection, head) => proxy.#upgrade(request, connection, head));
    await once(proxy.#server.listen(0, "127.0.0.1"), "listening");
    proxy.url = `http://127.0.0.1:${(proxy.#server.address() as AddressInfo).port}`;
    return proxy;
  }

  /** How many of a kind have been sent, by either way. */
  count(kind: string): number {
    return [...this.requests, ...this.messages].filter((each) => each === kind).length;
  }

  cut(): void {
    this.#server.closeAllConnections();
    for (const socket of this.#upgrader.clients) socket.terminate();
  }

  [Symbol.dispose](): void {
    this.#server.close();
    this.cut();
  }

  #note({ url = "" }: IncomingMessage): void {
    this.requests.push(new URL(url, this.url).pathname.split("/").at(-1) ?? "");
  }

  #ask({ url, method, headers }: IncomingMessage, body: string): Promise<IncomingMessage> {
    const { upgrade, connection, ...kept } = headers;
    return new Promise((resolve, reject) => {
      send(this.#target + url, { method, headers: kept, agent: false }, resolve)
        .on("error", reject)
        .end(body);
    });
  }

  async #forward(request: IncomingMessage, reply: ServerResponse): Promise<void> {
    this.#note(request);
    const answer = await this.#ask(request, await text(request));
    reply.writeHead(answer.statusCode ?? 502).end(this.rewrite(await text(answer)));
  }

  #upgrade(request: IncomingMessage, connection: Duplex, head: Buffer): void {
    this.#note(request);
    connection.on("error", () => {});
    const refuse = (status = 502): void => void connection.end(`HTTP/1.1 ${status} No\r\nContent-Length: 0\r\n\r\n`);
    if (this.sockets === "unknown") {
      refuse(404);
    } else if (this.sockets === "strip") {
      this.#ask(request, "").then(
        (answer) => refuse(answer.resume().statusCode),
        () => refuse(),
      );
    } else {
      const headers = { "X-Nomad-Token": String(request.headers["x-nomad-token"]) };
      const far = new WebSocket(this.#target + request.url, { headers, perMessageDeflate: false });
      far.on("error", () => connection.destroy()).on("close", () => connection.end());
      connection.on("close", () => far.terminate());
      far.on("open", () => this.#upgrader.handleUpgrade(request, connection, head, (near) => this.#join(near, far)));
    }
  }

  #join(near: WebSocket, far: WebSocket): void {
    near.on("error", () => {});
    far.on("message", (data) => near.send(this.rewrite(data.toString())));
    near.on("message", (data) => {
      const message = data.toString();
      const kind = /^(?:\d+ )?(\w+)/.exec(message)?.[1] ?? "";
      this.messages.push(kind);
      if (this.sockets === "cut" && kind === "poll") near.terminate();
      else if (this.sockets === "pong" && kind === "ping") near.send("pong");
      else if (this.sockets === "pass" || this.sockets === "cut") far.send(message);
    });
  }
}
