import {
  closeSync,
  constants,
  fstatSync,
  openSync,
  readdirSync,
  readSync,
  realpathSync,
  rmSync,
  writeSync,
} from "node:fs";
import { join } from "node:path";
import { Writable } from "node:stream";
import type { LogConfig } from "../../model/job/job.ts";
import { Refusal } from "../../model/refusal.ts";
import type { AllocDir } from "./alloc-dir.ts";
import { openToOwner } from "./read-only.ts";

// A task's output goes to `alloc/logs/<task>.<stream>.<index>`. A file is only ever appended to, and is complete
// once the next index exists. The oldest are deleted.

export type LogStream = "stdout" | "stderr";

export const BYTES_PER_MB = 1024 * 1024;

/**
 * The last eighth of a file is a reserve, used only to finish the line that reaches into it. So output need not be held
 * back to learn how long its line is, and nothing that a reader has seen is moved. A line that outgrows it is split.
 */
export const RESERVE_DIVISOR = 8;

const NEWLINE = 0x0a;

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

/** Opens a file, by default the newest, for appending, and deletes those that are too old to keep beside it. */
export function openLog(dir: AllocDir, task: string, stream: LogStream, config: LogConfig, wanted?: number): OpenLog {
  for (const folder of [dir.root, dir.shared, dir.logs]) openToOwner(folder);
  if (realpathSync(dir.logs) !== dir.logs) throw new Refusal(403, "alloc/logs has been replaced by a link");
  const indexes = logIndexes(dir, task, stream);
  const index = wanted ?? indexes.at(-1) ?? 0;
  for (const old of indexes.filter((other) => other <= index - config.MaxFiles)) {
    rmSync(join(dir.logs, logFileName(task, stream, old)), { force: true });
  }
  const { O_WRONLY, O_APPEND, O_CREAT, O_NOFOLLOW, O_NONBLOCK } = constants;
  const flags = O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK;
  const path = join(dir.logs, logFileName(task, stream, index));
  openToOwner(path);
  const fd = openSync(path, flags, 0o644);
  return { fd, index, sizeBytes: fstatSync(fd).size };
}

function endsLine({ fd, sizeBytes }: OpenLog): boolean {
  if (sizeBytes === 0) return true;
  const reader = openSync(`/proc/self/fd/${fd}`, "r");
  try {
    const last = Buffer.alloc(1);
    readSync(reader, last, 0, 1, sizeBytes - 1);
    return last[0] === NEWLINE;
  } finally {
    closeSync(reader);
  }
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
  const newest = openLog(dir, task, stream, config);
  let { fd, index, sizeBytes } = newest;
  let atLineEnd = endsLine(newest);

  /** How much of the output belongs in the current file. */
  function fittingBytes(output: Buffer): number {
    if (sizeBytes >= reserveStart && atLineEnd) return 0;
    const lastLineEnd = output.indexOf(NEWLINE, Math.max(0, reserveStart - sizeBytes - 1));
    return Math.min(lastLineEnd < 0 ? output.length : lastLineEnd + 1, maxBytes - sizeBytes);
  }

  function rotate(): void {
    const complete = fd;
    beforeRotation(index + 1);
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
