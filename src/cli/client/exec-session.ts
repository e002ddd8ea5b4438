import { connect, type Socket } from "node:net";
import { text } from "node:stream/consumers";
import WebSocket from "ws";
import { Failure } from "../failure.ts";
import { type Api, refusal } from "./api.ts";

const HEARTBEAT_MS = 10_000;

export interface ExecRequest {
  /** Of the route that says what to run, and where. */
  url: URL;
  tty: boolean;
  stdin: boolean;
  onOutput: (stream: "stdout" | "stderr", bytes: Buffer) => void;
}

interface ExecMessage {
  stdout?: { data?: string };
  stderr?: { data?: string };
  exited?: boolean;
  result?: { exit_code?: number };
}

/** Sends this process's input and window size. Gives a function that undoes all that. */
function attachInput(socket: WebSocket, request: ExecRequest): () => void {
  const { stdin, stdout } = process;
  const send = (message: object, onSent?: () => void): void => socket.send(JSON.stringify(message), onSent);
  const sendSize = (): void => send({ tty_size: { height: stdout.rows, width: stdout.columns } });
  const sendBytes = (bytes: Buffer): void => {
    stdin.pause();
    send({ stdin: { data: bytes.toString("base64") } }, () => stdin.resume());
  };
  const heartbeat = setInterval(() => send({}), HEARTBEAT_MS);
  const isRaw = request.tty && request.stdin && stdin.isTTY;

  if (isRaw) stdin.setRawMode(true);
  if (request.tty && stdout.isTTY) {
    sendSize();
    stdout.on("resize", sendSize);
  }
  if (request.stdin) stdin.on("data", sendBytes).once("end", () => send({ stdin: { close: true } }));
  else send({ stdin: { close: true } });

  return () => {
    clearInterval(heartbeat);
    stdout.off("resize", sendSize);
    if (isRaw) stdin.setRawMode(false);
    stdin.destroy();
  };
}

/** Runs a command in a task, joined to this process's input, and gives its exit code. */
export async function runExecSession(api: Api, request: ExecRequest): Promise<number> {
  const { socketPath, ...options } = api.requestOptions();
  const throughSocket = socketPath === undefined ? {} : { createConnection: (): Socket => connect(socketPath) };
  const socket = new WebSocket(request.url, { ...options, ...throughSocket, agent: (await api.proxied())?.tunnels });
  let detachInput = (): void => {};
  try {
    return await new Promise<number>((resolve, reject) => {
      socket.on("open", () => {
        detachInput = attachInput(socket, request);
      });
      socket.on("message", (data) => {
        const message = JSON.parse(data.toString()) as ExecMessage;
        for (const stream of ["stdout", "stderr"] as const) {
          const bytes = message[stream]?.data;
          if (bytes) request.onOutput(stream, Buffer.from(bytes, "base64"));
        }
        if (message.exited) resolve(message.result?.exit_code ?? 0);
      });
      socket.on("unexpected-response", (_, reply) => {
        text(reply).then((body) => reject(refusal(reply.statusCode ?? 0, body)), reject);
      });
      socket.on("error", (error) => reject(api.unreachable(error)));
      socket.on("close", (_, reason) =>
        reject(new Failure(reason.toString() || "The connection broke before the command ended.")),
      );
    });
  } finally {
    detachInput();
    socket.terminate();
  }
}
