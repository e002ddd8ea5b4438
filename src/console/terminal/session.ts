import type { Terminal } from "@xterm/xterm";
import { fromBase64 } from "../../model/base64.ts";
import type { FilledPath } from "../../model/replies/paths.ts";
import { token, withQuery } from "../data/client.ts";
import { parameter } from "../navigation/location.ts";

const HEARTBEAT_MS = 10_000;

export type ExecPath = FilledPath<"/v1/client/allocation/:id/exec" | "/v1/job/:id/action">;

export type Ending = { readonly exitCode: number } | { readonly cause: string };

interface Frame {
  readonly stdout?: { readonly data?: string };
  readonly stderr?: { readonly data?: string };
  readonly exited?: boolean;
  readonly result?: { readonly exit_code?: number };
}

function socketAddress(path: ExecPath): URL {
  const query = { tty: true, ws_handshake: true, region: parameter("region") };
  return new URL(withQuery(path, query), location.origin.replace(/^http/, "ws"));
}

/** Joins a terminal to a command in a task. Gives the function that hangs up, which kills the command. */
export function runSession(path: ExecPath, terminal: Terminal, onEnd: (ending: Ending) => void): () => void {
  const socket = new WebSocket(socketAddress(path));
  const listening = new AbortController();
  const { signal } = listening;
  // A browser cannot set a socket's headers, so the token is its first message. What is typed meanwhile waits behind it.
  const unsent: object[] = [{ version: 1, auth_token: token.value }];
  const send = (frame: object): void => {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(frame));
    else unsent.push(frame);
  };
  const sendSize = (): void => send({ tty_size: { height: terminal.rows, width: terminal.cols } });
  const sendBytes = (bytes: string): void => send({ stdin: { data: btoa(bytes) } });
  const sendText = (text: string): void =>
    sendBytes(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""));
  const inputs = [terminal.onData(sendText), terminal.onBinary(sendBytes), terminal.onResize(sendSize)];
  const heartbeat = setInterval(() => send({}), HEARTBEAT_MS);

  const hangUp = (): void => {
    listening.abort();
    clearInterval(heartbeat);
    for (const input of inputs) input.dispose();
    terminal.options.disableStdin = true;
    socket.close(1000);
  };
  const end = (ending: Ending): void => {
    hangUp();
    onEnd(ending);
  };
  const take = ({ stdout, stderr, exited, result }: Frame): void => {
    for (const data of [stdout?.data, stderr?.data]) {
      if (data) terminal.write(fromBase64(data));
    }
    if (exited) end({ exitCode: result?.exit_code ?? 0 });
  };

  socket.addEventListener("open", () => unsent.splice(0).forEach(send), { signal });
  socket.addEventListener("message", ({ data }) => take(JSON.parse(data)), { signal });
  socket.addEventListener("close", ({ reason }) => end({ cause: reason || "the connection broke" }), { signal });
  sendSize();
  return hangUp;
}
