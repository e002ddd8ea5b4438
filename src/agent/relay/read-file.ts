import { setTimeout as sleep } from "node:timers/promises";
import type { StreamOptions } from "../../model/protocol/relay.ts";
import { FileCursor } from "./file-cursor.ts";
import { type Extent, FOLLOW_INTERVAL_MS, type Piece } from "./frames.ts";
import { nullIfMissing, withServedPath } from "./served-path.ts";

/** Where a stream of something `size` bytes long begins. */
export function startOffset({ origin, offset }: StreamOptions, size: number): number {
  return origin === "start" ? Math.min(offset, size) : Math.max(0, size - offset);
}

export async function* readRange(
  root: string,
  path: string,
  offset: number,
  limit: number | null,
): AsyncGenerator<Piece | Extent> {
  const cursor = await FileCursor.open(root, path);
  try {
    const { size } = await cursor.stat();
    const end = limit === null ? size : Math.min(size, offset + limit);
    cursor.offset = Math.min(offset, size);
    yield { totalBytes: end - cursor.offset };
    yield* cursor.read(end);
  } finally {
    await cursor.close();
  }
}

/** Follows the name, as `tail -F` does: a file that is replaced, such as a template's, is read again from its start. */
export async function* streamFile(root: string, path: string, options: StreamOptions): AsyncGenerator<Piece | Extent> {
  let cursor = await FileCursor.open(root, path);
  try {
    const { size } = await cursor.stat();
    cursor.offset = startOffset(options, size);
    if (!options.follow) yield { totalBytes: size - cursor.offset };
    yield* cursor.read(size);
    while (options.follow) {
      yield "idle";
      await sleep(FOLLOW_INTERVAL_MS);
      const named = await withServedPath(root, path, async (_, stats) => stats).catch(nullIfMissing);
      yield* cursor.read();
      if (named === null) {
        yield { file: path, offset: cursor.offset, event: "file deleted" };
        return;
      }
      if (named.ino !== (await cursor.stat()).ino) {
        await cursor.close();
        cursor = await FileCursor.open(root, path);
        yield { file: path, offset: 0, event: "file truncated" };
      }
    }
  } finally {
    await cursor.close();
  }
}
