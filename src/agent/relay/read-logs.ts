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
  let index = firstIndex;
  let cursor: FileCursor | null = null;
  try {
    for (;;) {
      // Looked for before reading: once a later file exists, this one is complete.
      const next = indexes(log).find((other) => other > index);
      cursor ??= await openAt(log, index, index === firstIndex ? firstOffset : 0);
      if (cursor) yield* cursor.read();
      if (next === undefined) {
        yield "idle";
        await sleep(FOLLOW_INTERVAL_MS);
      } else {
        await cursor?.close();
        cursor = null;
        index = next;
      }
    }
  } finally {
    await cursor?.close();
  }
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
