import { once } from "node:events";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import { type AddressInfo, connect, type Socket } from "node:net";
import { pipeline } from "node:stream";

const LOGIN = "ops:p@ss";

/** A forward proxy that wants a login. To it every host is this machine, so a name in `.test` works only through it. */
export class HttpProxy {
  /** Such as `GET http://files.test:80/a` or `CONNECT files.test:443`. */
  readonly seen: string[] = [];
  readonly #server = createServer((asked, reply) => this.#forward(asked, reply));
  readonly #sockets = new Set<Socket>();

  static async start() {
    const proxy = new HttpProxy();
    proxy.#server.on("connect", (asked, socket) => proxy.#tunnel(asked, socket));
    proxy.#server.on("connection", (socket) => proxy.#sockets.add(socket.on("error", () => {})));
    await once(proxy.#server.listen(0, "127.0.0.1"), "listening");
    return proxy;
  }

  get host() {
    return `127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  get url() {
    return `http://${LOGIN.replace("@", "%40")}@${this.host}`;
  }

  stop() {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #admits({ method, url, headers }: IncomingMessage) {
    this.seen.push(`${method} ${url}`);
    return headers["proxy-authorization"] === `Basic ${btoa(LOGIN)}`;
  }

  #forward(asked: IncomingMessage, reply: ServerResponse) {
    if (!this.#admits(asked)) return void reply.writeHead(407, { "Proxy-Authenticate": "Basic" }).end();
    const { port, pathname, search } = new URL(asked.url ?? "");
    const { "proxy-authorization": _login, ...headers } = asked.headers;
    const options = { host: "127.0.0.1", port, path: pathname + search, method: asked.method, headers, agent: false };
    const sent = request(options, (answer) => {
      pipeline(answer, reply.writeHead(answer.statusCode ?? 502, answer.headers), () => {});
    });
    asked.pipe(sent.on("error", () => reply.destroy()));
    reply.once("close", () => sent.destroy());
  }

  #tunnel(asked: IncomingMessage, socket: Socket) {
    if (!this.#admits(asked)) return void socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    const [host, port] = (asked.url ?? "").split(":");
    if (host === "silent.test") return;
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(socket, connect(Number(port), "127.0.0.1"), socket, () => {});
  }
}
