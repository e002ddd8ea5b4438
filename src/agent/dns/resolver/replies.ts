import {
  type Answer,
  AUTHORITATIVE_ANSWER,
  encode,
  encodingLength,
  type Packet,
  RECURSION_AVAILABLE,
  RECURSION_DESIRED,
  TRUNCATED_RESPONSE,
} from "dns-packet";

export const CODES = { NOERROR: 0, FORMERR: 1, SERVFAIL: 2, NXDOMAIN: 3, NOTIMP: 4, REFUSED: 5 } as const;
export const OPCODE_BITS = 0x7800;

const PLAIN_UDP_BYTES = 512;
/** More would be sent in fragments. */
const MOST_UDP_BYTES = 1232;
const MOST_TCP_BYTES = 65_535;

export type Transport = "udp" | "tcp";

export interface Outcome {
  readonly code: keyof typeof CODES;
  readonly answers?: readonly Answer[];
  readonly authorities?: Answer[];
  readonly additionals?: readonly Answer[];
}

/** As many of the records as fit in the room, from the first. */
function fitting(records: readonly Answer[], roomBytes: number): Answer[] {
  const headerBytes = encodingLength({});
  let leftBytes = roomBytes;
  const firstOut = records.findIndex((record) => {
    leftBytes -= encodingLength({ answers: [record] }) - headerBytes;
    return leftBytes < 0;
  });
  return records.slice(0, firstOut < 0 ? records.length : firstOut);
}

/** A reply over UDP that lacks answers says so, and the client asks again over TCP. */
export function replyTo(query: Packet, outcome: Outcome, transport: Transport): Buffer {
  const { code, answers: all = [], authorities, additionals: helpful = [] } = outcome;
  const edns = query.additionals?.find((record) => record.type === "OPT");
  const udpBytes = Math.min(Math.max(edns?.udpPayloadSize ?? 0, PLAIN_UDP_BYTES), MOST_UDP_BYTES);
  const mostBytes = transport === "tcp" ? MOST_TCP_BYTES : udpBytes;
  const ownEdns = edns ? [{ ...edns, udpPayloadSize: MOST_UDP_BYTES, ednsVersion: 0, flags: 0, options: [] }] : [];
  const bare = { id: query.id, questions: query.questions?.slice(0, 1), authorities, additionals: ownEdns };

  const answers = fitting(all, mostBytes - encodingLength(bare));
  const additionals = [...fitting(helpful, mostBytes - encodingLength({ ...bare, answers })), ...ownEdns];
  let flags = CODES[code] | RECURSION_AVAILABLE | ((query.flags ?? 0) & (RECURSION_DESIRED | OPCODE_BITS));
  if (code === "NOERROR" || code === "NXDOMAIN") flags |= AUTHORITATIVE_ANSWER;
  if (answers.length < all.length && transport === "udp") flags |= TRUNCATED_RESPONSE;
  return encode({ ...bare, type: "response", flags, answers, additionals });
}
