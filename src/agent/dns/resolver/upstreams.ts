// Other names go to the machine's resolvers as they came. The resolver is in the machine's network, so a stub on its loopback serves.
import { createSocket } from "node:dgram";
import { connect, isIP } from "node:net";
import { readText } from "../../files/state-file.ts";
import { DNS_PORT } from "../messages.ts";
import { framed, onFrame } from "./frames.ts";
import { CODES, type Transport } from "./replies.ts";

/** A client gives up, or asks again, after 5 s. */
const PATIENCE_MS = 4500;
/** After this the next server is asked too. */
const HEAD_START_MS = 700;
const HEADER_BYTES = 12;
const CODE_BITS = 0xf;
/** Another server may know better. */
const SETBACKS: readonly number[] = [CODES.SERVFAIL, CODES.NOTIMP, CODES.REFUSED];

export interface Upstream {
  readonly host: string;
  readonly port: number;
}

/** With none named, the C library asks the machine itself. */
export function machineResolvers(): Upstream[] {
  const lines = (readText("/etc/resolv.conf") ?? "").matchAll(/^nameserver[ \t]+([^\s#;]+)/gm);
  const hosts = [...lines].map(([, host = ""]) => host).filter((host) => isIP(host) !== 0);
  return (hosts.length > 0 ? hosts : ["127.0.0.1"]).map((host) => ({ host, port: DNS_PORT }));
}

type Exchange = (query: Buffer, upstream: Upstream, heard: (reply: Buffer | null) => void) => () => void;

/** Each sends from a port of its own, calls `heard` with null if the server is not there, and gives the way to hang up. */
const EXCHANGES: Record<Transport, Exchange> = {
  udp(query, { host, port }, heard): () => void {
    const socket = createSocket(isIP(host) === 6 ? "udp6" : "udp4");
    socket.on("error", () => heard(null)).on("message", heard);
    socket.on("connect", () => socket.send(query, (error) => error && heard(null)));
    socket.connect(port, host);
    return () => socket.close();
  },
  tcp(query, upstream, heard): () => void {
    const socket = connect(upstream).setNoDelay();
    socket.on("error", () => {}).on("close", () => heard(null));
    onFrame(socket, heard);
    socket.write(framed(query));
    return () => socket.destroy();
  },
};

/** Gives the first real answer, or else the last refusal, or null if no server said anything. */
export function forward(query: Buffer, transport: Transport, upstreams: readonly Upstream[]): Promise<Buffer | null> {
  return new Promise((resolve) => {
    const untried = [...upstreams];
    const open = new Map<Upstream, () => void>();
    let best: Buffer | null = null;
    const headStart = setInterval(askNext, HEAD_START_MS);
    const patience = setTimeout(finish, PATIENCE_MS);

    function finish(): void {
      clearInterval(headStart);
      clearTimeout(patience);
      for (const hangUp of open.values()) hangUp();
      open.clear();
      resolve(best);
    }

    function heard(upstream: Upstream, reply: Buffer | null): void {
      const hangUp = open.get(upstream);
      const isStray = reply !== null && (reply.length < HEADER_BYTES || reply.readUInt16BE() !== query.readUInt16BE());
      if (hangUp === undefined || isStray) return;
      open.delete(upstream);
      hangUp();
      best = reply ?? best;
      if (reply === null || SETBACKS.includes(reply.readUInt16BE(2) & CODE_BITS)) askNext();
      else finish();
    }

    function askNext(): void {
      const upstream = untried.shift();
      if (upstream !== undefined) {
        const hangUp = EXCHANGES[transport](query, upstream, (reply) => heard(upstream, reply));
        open.set(upstream, hangUp);
      } else if (open.size === 0) finish();
    }

    askNext();
  });
}
