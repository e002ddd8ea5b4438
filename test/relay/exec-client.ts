import { once } from "node:events";
import { text } from "node:stream/consumers";
import { WebSocket } from "ws";
import type { Cluster } from "../support/cluster.ts";

export function openSocket(cluster: Cluster, path: string) {
  return new WebSocket(cluster.url + path, { perMessageDeflate: false });
}

/** Resolves when the socket is open, or rejects with the status and body that refused it. */
export function opened(socket: WebSocket) {
  return new Promise<void>((resolve, reject) => {
    socket.once("open", resolve).on("error", reject);
    socket.once("unexpected-response", async (_, reply) => {
      reject(new Error(`${reply.statusCode} ${await text(reply)}`));
      socket.terminate();
    });
  });
}

/** Speaks Nomad's exec protocol, as its CLI does. */
export class ExecClient {
  readonly socket: WebSocket;
  stdout = "";
  stderr = "";
  exitCode: number | null = null;

  private constructor(socket: WebSocket) {
    this.socket = socket;
    socket.on("message", (message) => {
      const frame = JSON.parse(message.toString());
      this.stdout += Buffer.from(frame.stdout?.data ?? "", "base64").toString("latin1");
      this.stderr += Buffer.from(frame.stderr?.data ?? "", "base64").toString("latin1");
      if (frame.exited) this.exitCode = frame.result.exit_code;
    });
  }

  static async start(cluster: Cluster, allocId: string, command: unknown, { tty = false, task = "main" } = {}) {
    const query = new URLSearchParams({ task, tty: `${tty}`, command: JSON.stringify(command) });
    const client = new ExecClient(openSocket(cluster, `/v1/client/allocation/${allocId}/exec?${query}`));
    await opened(client.socket);
    return client;
  }

  send(frame: object) {
    return new Promise((resolve) => this.socket.send(JSON.stringify(frame), resolve));
  }

  type(input: string | Buffer) {
    return this.send({ stdin: { data: Buffer.from(input).toString("base64") } });
  }

  async ended() {
    if (this.socket.readyState !== WebSocket.CLOSED) await once(this.socket, "close");
    return { stdout: this.stdout, stderr: this.stderr, exitCode: this.exitCode };
  }
}
