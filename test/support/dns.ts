import { createSocket } from "node:dgram";
import { once } from "node:events";
import { connect } from "node:net";
import { decode, encode, type Packet, RECURSION_DESIRED, streamEncode } from "dns-packet";
import { onFrame } from "../../src/agent/dns/resolver/frames.ts";
import type { Json } from "./cluster.ts";

export interface Asking {
  type?: string;
  tcp?: boolean;
  /** The loopback address to send from. */
  from?: string;
  edns?: number;
  timeoutMs?: number;
}

/** Asks a server on 127.0.0.1, and gives its whole reply. */
export async function dig(port: number, name: string, asking: Asking = {}): Promise<Json> {
  const { type = "A", tcp = false, from = "127.0.0.1", edns, timeoutMs = 10_000 } = asking;
  const additionals = edns ? [{ type: "OPT", name: ".", udpPayloadSize: edns }] : [];
  const query = { type: "query", id: 7, flags: RECURSION_DESIRED, questions: [{ type, name }], additionals } as Packet;
  const signal = AbortSignal.timeout(timeoutMs);
  if (tcp) {
    const socket = connect({ host: "127.0.0.1", port, localAddress: from });
    onFrame(socket, (reply) => socket.emit("reply", reply));
    socket.write(streamEncode(query));
    return decode((await once(socket, "reply", { signal }).finally(() => socket.destroy()))[0]);
  }
  const socket = createSocket("udp4").bind(0, from);
  socket.send(encode(query), port, "127.0.0.1");
  return decode((await once(socket, "message", { signal }).finally(() => socket.close()))[0]);
}

/** The data of the answers in order, or the code of a reply that is a failure. */
export async function lookUp(port: number, name: string, asking: Asking = {}): Promise<Json> {
  const { rcode, answers } = await dig(port, name, asking);
  return rcode === "NOERROR" ? answers.map(({ data }: Json) => data).sort() : rcode;
}
