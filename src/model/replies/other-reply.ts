import type * as z from "zod";

/** A reply that is not one JSON value. */
export interface OtherReply {
  readonly status: 101 | 200 | 204;
  readonly description: string;
  /** The schema of each piece, by content type; null where the body is bare bytes. */
  readonly content?: Readonly<Record<string, z.ZodType | null>>;
}

export const WEB_SOCKET: OtherReply = { status: 101, description: "A WebSocket." };

export function noBody(status: 200 | 204): OtherReply {
  return { status, description: "It has no body." };
}

export function stream(description: string, content: OtherReply["content"]): OtherReply {
  return { status: 200, description, content };
}
