import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { LogType, StreamOptions } from "../../model/protocol/relay.ts";
import { Refusal } from "../../model/refusal.ts";
import type { AllocDir } from "../files/alloc-dir.ts";
import { logFileName, logIndexes } from "../files/log-files.ts";
import { FileCursor } from "./file-cursor.ts";
import { type Extent, FOLLOW_INTERVAL_MS, type Piece } from "./frames.ts";
import { startOffset } from "./read-file.ts";
import { nullIfMissing, withServedPath } from "./served-path.ts";

export interface Log {
  readonly dir: AllocDir;
  readonly task: string;
  readonly type: LogType;
}

/** How long after a line has left a file the next file may take to appear. */
const ROTATION_WAIT_MS = 2000;

/** A stretch of one of a log's files. */
interface Span {
  readonly index: number;
  readonly start: number;
  readonly end: number;
}

/** Reads a log's rotated files as one. A reader that falls behind the rotation goes on at the oldest file left. */
export async function* streamLog(log: Log, options: StreamOptions): AsyncGenerator<Piece | Extent> {
  const spans = await spansFrom(log, options);
  if (options.follow) {
    yield* follow(log, spans[0]?.index ?? 0, spans[0]?.start ?? 0);
    return;
  }
  if (spans.length === 0) throw new Refusal(404, `task "${log.task}" not started yet. No logs available`);
  yield { totalBytes: spans.reduce((sum, { start, end }) => sum + end - start, 0) };
  for (const { index, start, end } of spans) {
    const cursor = await openAt(log, index, start);
    try {
      if (cursor) yield* cursor.read(end);
    } finally {
      await cursor?.close();
    }
  }
}

async function* follow(log: Log, firstIndex: number, firstOffset: number): AsyncGenerator<Piece> {
  let [index, offset] = [firstIndex, firstOffset];
  let cursor: FileCursor | null = null;
  try {
    for (;;) {
      // Looked for before reading: once a later file exists, this one is complete.
      const next = indexes(log).find((other) => other > index);
      cursor ??= await openAt(log, index, offset);
      const movedBytes: number = cursor ? yield* readOn(log, index, cursor) : 0;
      const goesOnAt = movedBytes > 0 ? index + 1 : next;
      if (goesOnAt === undefined) {
        yield "idle";
        await sleep(FOLLOW_INTERVAL_MS);
      } else {
        await cursor?.close();
        cursor = null;
        [index, offset] = [goesOnAt, movedBytes];
      }
    }
  } finally {
    await cursor?.close();
  }
}

/** Reads what is new. If a line that was read in part has moved to the next file, it gives the size of that part. */
async function* readOn(log: Log, index: number, cursor: FileCursor): AsyncGenerator<Piece, number> {
  const reached = cursor.offset;
  for await (const piece of cursor.read()) {
    const hasShrunk = cursor.offset === 0;
    if (hasShrunk && (await isRotating(log, index))) return reached - (await cursor.stat()).size;
    yield piece;
  }
  return 0;
}

/** A file also shrinks when a task empties it, and then no other follows. */
async function isRotating(log: Log, index: number): Promise<boolean> {
  for (let waitedMs = 0; waitedMs < ROTATION_WAIT_MS; waitedMs += FOLLOW_INTERVAL_MS) {
    if (indexes(log).some((other) => other > index)) return true;
    await sleep(FOLLOW_INTERVAL_MS);
  }
  return false;
}

/** What the log holds now, from where the stream starts. The last file is always among them. */
async function spansFrom(log: Log, options: StreamOptions): Promise<Span[]> {
  const files: Span[] = [];
  for (const index of indexes(log)) {
    const stats = await withServedPath(log.dir.root, pathOf(log, index), async (_, found) => found).catch(
      nullIfMissing,
    );
    if (stats) files.push({ index, start: 0, end: stats.size });
  }
  const totalBytes = files.reduce((sum, { end }) => sum + end, 0);
  let skipBytes = startOffset(options, totalBytes);
  return files.flatMap((file) => {
    const start = Math.min(skipBytes, file.end);
    skipBytes -= start;
    return start < file.end || file === files.at(-1) ? [{ ...file, start }] : [];
  });
}

function indexes({ dir, task, type }: Log): number[] {
  if (!existsSync(dir.logs)) throw new Refusal(404, "the allocation's logs are not on its node");
  return logIndexes(dir, task, type);
}

function pathOf({ dir, task, type }: Log, index: number): string {
  return join(relative(dir.root, dir.logs), logFileName(task, type, index));
}

async function openAt(log: Log, index: number, offset: number): Promise<FileCursor | null> {
  const cursor = await FileCursor.open(log.dir.root, pathOf(log, index)).catch(nullIfMissing);
  if (cursor) cursor.offset = offset;
  return cursor;
}
