import { closeSync, constants, fstatSync, openSync, readdirSync, realpathSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";
import { Writable } from "node:stream";
import type { LogConfig } from "../../model/job/job.ts";
import { Refusal } from "../../model/refusal.ts";
import type { AllocDir } from "./alloc-dir.ts";

// A task's output goes to `alloc/logs/<task>.<stream>.<index>`. A file is only ever appended to, and is complete
// once the next index exists. The oldest are deleted.

export type LogStream = "stdout" | "stderr";

export const BYTES_PER_MB = 1024 * 1024;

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
  if (realpathSync(dir.logs) !== dir.logs) throw new Refusal(403, "alloc/logs has been replaced by a link");
  const indexes = logIndexes(dir, task, stream);
  const index = wanted ?? indexes.at(-1) ?? 0;
  for (const old of indexes.filter((other) => other <= index - config.MaxFiles)) {
    rmSync(join(dir.logs, logFileName(task, stream, old)), { force: true });
  }
  const { O_WRONLY, O_APPEND, O_CREAT, O_NOFOLLOW, O_NONBLOCK } = constants;
  const flags = O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK;
  const fd = openSync(join(dir.logs, logFileName(task, stream, index)), flags, 0o644);
  return { fd, index, sizeBytes: fstatSync(fd).size };
}

/** Appends to a task's log and rotates it, for a driver whose tasks' output passes through the agent. */
export function createLogWriter(dir: AllocDir, task: string, stream: LogStream, config: LogConfig): Writable {
  const maxBytes = config.MaxFileSizeMB * BYTES_PER_MB;
  let { fd, index, sizeBytes } = openLog(dir, task, stream, config);

  function append(chunk: Buffer): void {
    for (let offset = 0; offset < chunk.length; ) {
      if (sizeBytes >= maxBytes) {
        const full = fd;
        ({ fd, index, sizeBytes } = openLog(dir, task, stream, config, index + 1));
        closeSync(full);
        continue;
      }
      const written = writeSync(fd, chunk, offset, Math.min(chunk.length - offset, maxBytes - sizeBytes));
      offset += written;
      sizeBytes += written;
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
