// Polls, heartbeats, reports and usage can travel over one WebSocket. Each message is a line and then the body that HTTP
// would carry: "7 poll\n{...}" is answered by "7 200\n{...}", or by "7 404\nnode not found". Answers come in any order.

/** The runtime answers this without waking the region. It stands for the open poll or heartbeat, sent again. */
export const PING = "ping";
export const PONG = "pong";

export const CALL_KINDS = ["poll", "heartbeat", "report", "usage"] as const;
export type CallKind = (typeof CALL_KINDS)[number];

/** The status of a `Renewal`: the region itself has seen a ping, and the call stays open. */
export const RENEWED = 102;
/** An answer with this id is for every open call. */
export const EVERY_CALL = 0;

export const MAX_MESSAGES_PER_SECOND = 1000;
/** An agent sends one at a time, and another only when it has given up on that. */
export const MAX_OPEN_REPORTS = 4;

const HEAD = /^(\d{1,15}) (\w{1,16})\n/;

export interface SocketMessage {
  readonly id: number;
  /** A call's kind, or an answer's status. */
  readonly subject: string;
  readonly body: string;
}

export function writeMessage(id: number, subject: CallKind | number, body: string): string {
  return `${id} ${subject}\n${body}`;
}

export function readMessage(text: string): SocketMessage | null {
  const [head, id, subject] = HEAD.exec(text) ?? [];
  if (head === undefined || subject === undefined) return null;
  return { id: Number(id), subject, body: text.slice(head.length) };
}

/**
 * The region sees a ping up to a twelfth of the TTL late. At this pace, a node that pings is still never as silent as
 * one whose link may have failed.
 */
export function pingEveryMs(heartbeatTtlMs: number): number {
  return heartbeatTtlMs / 3;
}
