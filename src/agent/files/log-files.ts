import {
  closeSync,
  constants,
  fstatSync,
  ftruncateSync,
  openSync,
  readdirSync,
  readSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { join } from "node:path";
import { Writable } from "node:stream";
import type { LogConfig } from "../../model/job/job.ts";
import { Refusal } from "../../model/refusal.ts";
import { BYTES_PER_MB } from "../../model/units.ts";
import type { AllocDir } from "./alloc-dir.ts";
import { openToOwner } from "./read-only.ts";

// A task's output goes to `alloc/logs/<task>.<stream>.<index>`. A file is complete once the next index exists, and the
// oldest are deleted. Output is never held back to learn how long its line is. A line that turns out not to fit moves
// to the start of the next file, so only one that is longer than a whole file is split.

export type LogStream = "stdout" | "stderr";

/**
 * The last eighth of a file is a reserve, used only to finish the line that reaches into it. So lines of ordinary
 * length never move, which matters to other programs: they read a file again from its start when it shrinks.
 */
export const RESERVE_DIVISOR = 8;

const NEWLINE = 0x0a;
const READ_BYTES = 65_536;

export function logFileName(task: string, stream: LogStream, index: number): string {
  return `${task}.${stream}.${index}`;
}

/** The indexes of the files that exist, lowest first. */
export function logIndexes(dir: AllocDir, task: string, stream: LogStream): number[] {
  const prefix = `${task}.${stream}.`;
  return readdirSync(dir.logs)
    .filter((name) => name.startsWith(prefix) && /^\d{1,15}$/.test(name.slice(prefix.length)))
    .map((name) => Number(name.slice(prefix.length)))
    .sort((a, b) => a - b);
}

export interface OpenLog {
  readonly fd: number;
  readonly index: number;
  readonly sizeBytes: number;
}

/** The folder, once it is known to be the real one and can be written to. */
function logsFolder(dir: AllocDir): string {
  for (const folder of [dir.root, dir.shared, dir.logs]) openToOwner(folder);
  if (realpathSync(dir.logs) !== dir.logs) throw new Refusal(403, "alloc/logs has been replaced by a link");
  return dir.logs;
}

/** Opens a file, by default the newest, for appending, and deletes those that are too old to keep beside it. */
export function openLog(dir: AllocDir, task: string, stream: LogStream, config: LogConfig, wanted?: number): OpenLog {
  const folder = logsFolder(dir);
  const indexes = logIndexes(dir, task, stream);
  const index = wanted ?? indexes.at(-1) ?? 0;
  for (const old of indexes.filter((other) => other <= index - config.MaxFiles)) {
    rmSync(join(folder, logFileName(task, stream, old)), { force: true });
  }
  const { O_WRONLY, O_APPEND, O_CREAT, O_NOFOLLOW, O_NONBLOCK } = constants;
  const flags = O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK;
  const path = join(folder, logFileName(task, stream, index));
  openToOwner(path);
  const fd = openSync(path, flags, 0o644);
  const stats = fstatSync(fd);
  // A task that may make device files could otherwise have its output written to one of the node's disks.
  if (stats.isBlockDevice() || stats.isCharacterDevice()) {
    closeSync(fd);
    throw new Refusal(403, `alloc/logs/${logFileName(task, stream, index)} has been replaced by a device`);
  }
  return { fd, index, sizeBytes: stats.size };
}

/** A descriptor stays with the real folder, whatever a task puts in its place. */
export function openLogsFolder(dir: AllocDir): number {
  return openSync(logsFolder(dir), constants.O_DIRECTORY | constants.O_NOFOLLOW);
}

function withReader<Result>(fd: number, use: (reader: number) => Result): Result {
  const reader = openSync(`/proc/self/fd/${fd}`, "r");
  try {
    return use(reader);
  } finally {
    closeSync(reader);
  }
}

export function readAt(reader: number, position: number, bytes: number): Buffer {
  const buffer = Buffer.allocUnsafe(bytes);
  return buffer.subarray(0, readSync(reader, buffer, 0, bytes, position));
}

/** The offset just after the file's last line break, or 0. */
function lastLineStart(reader: number): number {
  for (let end = fstatSync(reader).size; end > 0; end -= READ_BYTES) {
    const start = Math.max(0, end - READ_BYTES);
    const found = readAt(reader, start, end - start).lastIndexOf(NEWLINE);
    if (found >= 0) return start + found + 1;
  }
  return 0;
}

/** Moves an unfinished last line to a file of its own, unless it is all that there is. Says whether it did. */
function setLineAside(fd: number, path: string): boolean {
  return withReader(fd, (reader) => {
    const { size } = fstatSync(reader);
    const start = lastLineStart(reader);
    if (start === 0 || start === size) return false;
    for (let at = start; at < size; at += READ_BYTES) {
      writeFileSync(path, readAt(reader, at, READ_BYTES), { flag: at === start ? "w" : "a", mode: 0o644 });
    }
    ftruncateSync(fd, start);
    return true;
  });
}

/**
 * Appends to a task's log and rotates it, for a driver whose tasks' output passes through the agent.
 * `beforeRotation` is called with the next index once the current file is complete, and before any is deleted.
 */
export function createLogWriter(
  dir: AllocDir,
  task: string,
  stream: LogStream,
  config: LogConfig,
  beforeRotation: (nextIndex: number) => void,
): Writable {
  const maxBytes = config.MaxFileSizeMB * BYTES_PER_MB;
  const reserveStart = maxBytes - maxBytes / RESERVE_DIVISOR;
  let { fd, index, sizeBytes } = openLog(dir, task, stream, config);
  let atLineEnd = withReader(fd, lastLineStart) === sizeBytes;

  /** How much of the output belongs in the current file. */
  function fittingBytes(output: Buffer): number {
    if (sizeBytes >= reserveStart && atLineEnd) return 0;
    const lastLineEnd = output.indexOf(NEWLINE, Math.max(0, reserveStart - sizeBytes - 1));
    return Math.min(lastLineEnd < 0 ? output.length : lastLineEnd + 1, maxBytes - sizeBytes);
  }

  function rotate(): void {
    const complete = fd;
    const aside = join(dir.state, `${task}.${stream}.next`);
    const hasLineAside = setLineAside(complete, aside);
    beforeRotation(index + 1);
    if (hasLineAside) renameSync(aside, join(logsFolder(dir), logFileName(task, stream, index + 1)));
    ({ fd, index, sizeBytes } = openLog(dir, task, stream, config, index + 1));
    closeSync(complete);
  }

  function append(chunk: Buffer): void {
    for (let rest = chunk; rest.length > 0; ) {
      const fitting = fittingBytes(rest);
      if (fitting <= 0) {
        rotate();
        continue;
      }
      const written = writeSync(fd, rest, 0, fitting);
      sizeBytes += written;
      atLineEnd = rest[written - 1] === NEWLINE;
      rest = rest.subarray(written);
    }
  }

  return new Writable({
    write(chunk: Buffer, _encoding, done): void {
      try {
        append(chunk);
        done();
      } catch (error) {
        done(error as Error);
      }
    },
    destroy(error, done): void {
      closeSync(fd);
      done(error);
    },
  });
}
