import type { Frame } from "../../model/replies/relayed.ts";
/** The most bytes of a file in one frame. */
export const FRAME_BYTES = 64 * 1024;
/** How often a follower looks for more. Polling, unlike inotify, works on every file system and has no quota. */
export const FOLLOW_INTERVAL_MS = 100;
const HEARTBEAT_MS = 1_000;
const NOTHING = Buffer.alloc(0);

/** Comes first from a reader that knows how much it will find. */
export interface Extent {
  readonly totalBytes: number;
}

/** What a reader found. `offset` is the position after the data. */
export type Piece =
  | { readonly file: string; readonly offset: number; readonly data: Buffer }
  | { readonly file: string; readonly offset: number; readonly event: "file truncated" | "file deleted" }
  | "idle";

/** Nomad's stream frames, or with `plain` the bytes alone. Every piece yields, so the caller can stop at any. */
export async function* encodePieces(
  pieces: AsyncIterable<Piece | Extent>,
  plain: boolean,
): AsyncGenerator<Buffer | Extent> {
  let lastSentAt = Number.NEGATIVE_INFINITY;
  for await (const piece of pieces) {
    if (piece !== "idle" && "totalBytes" in piece) {
      if (plain) yield piece;
    } else if (plain) {
      yield piece !== "idle" && "data" in piece ? piece.data : NOTHING;
    } else if (piece !== "idle" || performance.now() - lastSentAt >= HEARTBEAT_MS) {
      yield Buffer.from(JSON.stringify(frame(piece)));
      lastSentAt = performance.now();
    } else {
      yield NOTHING;
    }
  }
}

function frame(piece: Piece): Frame {
  if (piece === "idle") return {};
  const content: Frame = "data" in piece ? { Data: piece.data.toString("base64") } : { FileEvent: piece.event };
  return { ...content, File: piece.file, Offset: piece.offset };
}
