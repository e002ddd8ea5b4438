import { once } from "node:events";
import type { Readable } from "node:stream";
import type { WebSocket } from "ws";
import * as z from "zod";
import { RELAY_PULSE_MS } from "../../model/protocol/relay.ts";
import type { ExecSession } from "../drivers/driver.ts";
import { parseQuietly } from "../parse-quietly.ts";

const dimension = z.int().min(0).max(65_535).default(0);

/** What Nomad's clients send. An empty one is a heartbeat. */
const inputSchema = z.object({
  stdin: z.object({ data: z.base64().nullish(), close: z.boolean().nullish() }).nullish(),
  tty_size: z.object({ height: dimension, width: dimension }).nullish(),
});

const CLOSE_NORMAL = 1000;
const CLOSE_BAD_DATA = 1007;

/**
 * Speaks Nomad's exec protocol on a socket, still connecting, whose far end is the client. Each direction waits for
 * its reader. Returns once the client has left, and kills the command if that came first.
 */
export async function bridgeExec(socket: WebSocket, session: ExecSession): Promise<void> {
  // An error is followed by `close`, and a command may well exit without reading its input.
  socket.on("error", () => {});
  session.stdin.on("error", () => {});
  const left = new Promise<void>((resolve) => socket.once("close", resolve));
  takeInput(socket, session);
  // While input is paused, only a failed write shows that the client has gone.
  const pulse = setInterval(() => {
    if (socket.isPaused && socket.bufferedAmount === 0) socket.send("{}");
  }, RELAY_PULSE_MS);
  try {
    const exitCode = await Promise.race([giveOutput(socket, session), left]);
    if (exitCode === undefined) throw new Error("the client left");
    await send(socket, { exited: true, result: { exit_code: exitCode } });
  } catch {
    session.kill();
    for (const stream of [session.stdin, session.stdout, session.stderr]) stream.destroy();
    socket.terminate();
  } finally {
    clearInterval(pulse);
  }
  // Closing starts a deadline, so it waits for the pong that shows the client to have read everything.
  socket.resume();
  socket.once("pong", () => socket.close(CLOSE_NORMAL));
  if (socket.readyState === socket.OPEN) socket.ping();
  await left;
}

function takeInput(socket: WebSocket, session: ExecSession): void {
  const { stdin } = session;
  for (const event of ["drain", "close", "finish"]) stdin.on(event, () => socket.resume());
  socket.on("message", (message) => {
    const input = parseQuietly(inputSchema, message.toString());
    if (input === null) return socket.close(CLOSE_BAD_DATA, "not a message of the exec protocol");
    if (input.tty_size) session.resize(input.tty_size.height, input.tty_size.width);
    if (!stdin.writable) return;
    if (input.stdin?.data && !stdin.write(Buffer.from(input.stdin.data, "base64"))) socket.pause();
    if (input.stdin?.close) stdin.end();
  });
}

async function giveOutput(socket: WebSocket, session: ExecSession): Promise<number> {
  await once(socket, "open");
  await Promise.all([forward(socket, "stdout", session.stdout), forward(socket, "stderr", session.stderr)]);
  return session.exitCode;
}

async function forward(socket: WebSocket, name: "stdout" | "stderr", output: Readable): Promise<void> {
  for await (const chunk of output) await send(socket, { [name]: { data: Buffer.from(chunk).toString("base64") } });
  await send(socket, { [name]: { close: true } });
}

/** Settles once the system has taken the message, which it does no faster than the client reads. */
function send(socket: WebSocket, message: object): Promise<void> {
  return new Promise((resolve, reject) => {
    socket.send(JSON.stringify(message), (error) => (error ? reject(error) : resolve()));
  });
}
