import type { WebSocket } from "ws";
import { messageOf } from "../../model/error-message.ts";
import { type RelayRequest, relayRoute } from "../../model/protocol/relay.ts";
import { Refusal } from "../../model/refusal.ts";
import { log } from "../log.ts";
import type { NodeHandle } from "../runner/handles.ts";
import { answer, type BytesRequest, findAllocation, findTask } from "./answers.ts";
import { ControlSocket } from "./control-socket.ts";
import { bridgeExec } from "./exec-bridge.ts";

/** Streams and sessions may last for ever, so they are counted apart, and never keep a restart from being served. */
const MAX_OPEN = { streams: 256, requests: 256 };
const MAX_MESSAGE_BYTES = 1024 * 1024;

const open = { streams: 0, requests: 0 };

/** Dials out to a relay, and answers the one request that it holds. */
export async function serveRelay(node: NodeHandle, relayId: string): Promise<void> {
  const control = new ControlSocket(dial(node, relayRoute.control(node.fingerprint.id, relayId)));
  const request = await control.request().catch(() => null);
  if (request === null) return log(`Could not reach relay ${relayId}`, control.signal.reason);
  const pool = request.kind === "exec" || ("options" in request && request.options.follow) ? "streams" : "requests";
  open[pool] += 1;
  try {
    if (open[pool] > MAX_OPEN[pool]) throw new Refusal(429, `the node has ${MAX_OPEN[pool]} ${pool} open, its limit`);
    if (request.kind === "exec") await serveExec(node, relayId, control, request);
    else await serveBytes(node, control, request);
    control.end();
  } catch (error) {
    if (control.signal.aborted) return;
    if (!(error instanceof Refusal)) log(`Could not answer a ${request.kind} request`, error);
    control.refuse(error instanceof Refusal ? error : new Refusal(503, messageOf(error)));
  } finally {
    open[pool] -= 1;
  }
}

function dial({ client }: NodeHandle, path: string): WebSocket {
  // Compressed, a megabyte in the system's buffers could stand for a gigabyte of output.
  return client.openSocket(path, { perMessageDeflate: false, maxPayload: MAX_MESSAGE_BYTES });
}

/** Accepts only once there is a first chunk, so that whatever goes wrong before then is the reply's status. */
async function serveBytes(node: NodeHandle, control: ControlSocket, request: BytesRequest): Promise<void> {
  for await (const chunk of answer(node, request)) {
    control.signal.throwIfAborted();
    control.accept("totalBytes" in chunk ? chunk.totalBytes : undefined);
    if (Buffer.isBuffer(chunk)) await control.write(chunk);
  }
  control.accept();
}

async function serveExec(
  node: NodeHandle,
  relayId: string,
  control: ControlSocket,
  { allocId, task, command, tty }: Extract<RelayRequest, { kind: "exec" }>,
): Promise<void> {
  if (!node.config.allowsRemoteExec) throw new Refusal(403, "this node's configuration sets disable_remote_exec");
  const alloc = findAllocation(node, allocId);
  await alloc.tasksFound();
  const { process } = findTask(alloc, task);
  if (process === null) throw new Refusal(409, `task "${task}" is not running`);
  const session = await process.exec({ command, tty });
  let isOver = false;
  void process.wait().then(() => isOver || session.kill());
  const socket = dial(node, relayRoute.session(node.fingerprint.id, relayId));
  control.signal.addEventListener("abort", () => socket.terminate());
  await bridgeExec(socket, session);
  isOver = true;
}
