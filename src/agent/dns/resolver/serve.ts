import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { setImmediate } from "node:timers/promises";
import { log } from "../../log.ts";
import type { Listener } from "../messages.ts";
import { framed, onFrame } from "./frames.ts";
import type { Responder } from "./responder.ts";
import type { Peer } from "./socket-owner.ts";

const MOST_CONNECTIONS = 1024;
const IDLE_CONNECTION_MS = 10_000;
/** A client that asks and does not read is hung up on. */
const MOST_UNSENT_BYTES = 256_000;

export interface Serving {
  /** Resolves once the datagrams that have reached it so far have their replies. */
  answered(): Promise<unknown>;
  close(): void;
}

/** Answers over UDP and TCP. Rejects unless it can have both. */
export async function serve(listener: Listener, responder: Responder): Promise<Serving> {
  const unanswered = new Set<Promise<unknown>>();
  const respond = (query: Buffer, peer: Peer, send: (reply: Buffer) => unknown): Promise<void> =>
    responder
      .respond(query, listener, peer)
      .then(async (reply) => void (reply && (await send(reply))))
      .catch((error) => log("cannot answer a DNS query", error));

  const udp = createSocket("udp4", (query, { address, port }) => {
    const send = (reply: Buffer): Promise<unknown> => new Promise((sent) => udp.send(reply, port, address, sent));
    const answered: Promise<unknown> = respond(query, { transport: "udp", address, port }, send).then(() =>
      unanswered.delete(answered),
    );
    unanswered.add(answered);
  });
  const tcp = createServer({ noDelay: true, allowHalfOpen: true }, (socket) => converse(socket, respond));
  tcp.maxConnections = MOST_CONNECTIONS;
  const close = (): void => {
    udp.close();
    tcp.close();
  };
  try {
    const bound = once(udp, "listening");
    udp.bind(listener.port, listener.host);
    await bound;
    await once(tcp.listen(listener.port, listener.host), "listening");
  } catch (error) {
    close();
    throw error;
  }
  for (const server of [udp, tcp]) server.on("error", (error: Error) => log("cannot take a DNS query", error));
  const answered = async (): Promise<unknown> => {
    // Between these two, the event loop reads what is waiting in the socket.
    await setImmediate();
    await setImmediate();
    return Promise.all(unanswered);
  };
  return { answered, close };
}

function converse(
  socket: Socket,
  respond: (query: Buffer, peer: Peer, send: (reply: Buffer) => void) => Promise<void>,
): void {
  const peer: Peer = { transport: "tcp", address: socket.remoteAddress ?? "", port: socket.remotePort ?? 0 };
  const unanswered = new Set<Promise<void>>();
  socket.setTimeout(IDLE_CONNECTION_MS, () => socket.destroy()).on("error", () => {});
  socket.on("end", () => void Promise.all(unanswered).then(() => socket.end()));
  onFrame(socket, (query) => {
    const answered = respond(query, peer, (reply) => {
      if (socket.writableLength > MOST_UNSENT_BYTES) socket.destroy();
      else socket.write(framed(reply));
    }).finally(() => unanswered.delete(answered));
    unanswered.add(answered);
  });
}
