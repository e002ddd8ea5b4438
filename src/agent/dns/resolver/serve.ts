import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { log } from "../../log.ts";
import type { Listener } from "../messages.ts";
import { framed, onFrame } from "./frames.ts";
import type { Responder } from "./responder.ts";
import type { Peer } from "./socket-owner.ts";

const MOST_CONNECTIONS = 1024;
const IDLE_CONNECTION_MS = 10_000;
/** A client that asks and does not read is hung up on. */
const MOST_UNSENT_BYTES = 256_000;

/** Answers over UDP and TCP. Rejects unless it can have both, and gives the way to stop. */
export async function serve(listener: Listener, responder: Responder): Promise<() => void> {
  const respond = (query: Buffer, peer: Peer, send: (reply: Buffer) => void): Promise<void> =>
    responder
      .respond(query, listener, peer)
      .then((reply) => void (reply && send(reply)))
      .catch((error) => log("cannot answer a DNS query", error));

  const udp = createSocket("udp4", (query, { address, port }) => {
    void respond(query, { transport: "udp", address, port }, (reply) => udp.send(reply, port, address, () => {}));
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
  return close;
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
