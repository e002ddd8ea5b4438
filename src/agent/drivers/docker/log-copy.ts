import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Writable } from "node:stream";
import { BYTES_PER_MB, createLogWriter, type LogStream, logFileName, logIndexes } from "../../files/log-files.ts";
import type { TaskSpec } from "../driver.ts";
import type { Engine } from "./engine.ts";
import { type Frame, readFrames } from "./frames.ts";

// The engine keeps a container's output and can replay it from a time, which Podman gives only to the second.
// So before the first output of each second, the agent notes that second and where the log files end. To resume, it
// replays that second and skips as many bytes as the files have grown. A crash at any point loses and repeats nothing.

/** The engine stamps its two streams separately, so they can be slightly out of order. */
const REORDERING_SECONDS = 5;
const SPACE = 0x20;

interface Mark {
  readonly containerId: string;
  readonly second: number;
  readonly fileIndex: number;
  readonly fileBytes: number;
}

export interface CopyOptions {
  /** If given, the output is followed for as long as this holds. */
  readonly isRunning?: () => Promise<boolean>;
  readonly signal: AbortSignal;
}

/** Appends to the task's log files whatever output they lack. */
export async function copyLogs(
  engine: Engine,
  containerId: string,
  spec: TaskSpec,
  { isRunning, signal }: CopyOptions,
): Promise<void> {
  const copies: StreamCopy[] = [];
  try {
    for (const stream of ["stdout", "stderr"] as const) copies.push(new StreamCopy(containerId, spec, stream));
    const since = Math.max(0, ...copies.map((copy) => copy.second - REORDERING_SECONDS));
    const follow = isRunning !== undefined;
    const query = { stdout: true, stderr: true, timestamps: true, follow, ...(since > 0 && { since }) };
    const output = await engine.stream("GET", `/containers/${containerId}/logs`, { query, signal });
    for await (const frames of readFrames(output)) {
      // Once a container has exited, Podman drops lines at random from output that is being followed.
      if (follow && !(await isRunning())) return;
      for (const copy of copies) await copy.append(frames);
    }
  } finally {
    for (const copy of copies) copy.close();
  }
}

class StreamCopy {
  /** The latest second that the files hold output of. */
  second = 0;
  readonly #containerId: string;
  readonly #spec: TaskSpec;
  readonly #stream: LogStream;
  readonly #markPath: string;
  readonly #writer: Writable;
  #bytesToSkip = 0;
  #caughtUp = false;

  constructor(containerId: string, spec: TaskSpec, stream: LogStream) {
    this.#containerId = containerId;
    this.#spec = spec;
    this.#stream = stream;
    this.#markPath = join(spec.dir.state, `${stream}-mark.json`);
    const mark = readMark(this.#markPath);
    if (mark?.containerId === containerId) {
      this.second = mark.second;
      this.#bytesToSkip = this.#bytesSince(mark);
    }
    this.#writer = createLogWriter(spec.dir.alloc, spec.task.Name, stream, spec.task.LogConfig);
    // Each write's callback gets the error.
    this.#writer.on("error", () => {});
  }

  async append(frames: readonly Frame[]): Promise<void> {
    const fresh: Buffer[] = [];
    for (const { stream, data } of frames) {
      if (stream !== this.#stream) continue;
      const stampEnd = data.indexOf(SPACE);
      const second = Math.floor(Date.parse(data.toString("latin1", 0, stampEnd)) / 1000);
      // Once caught up, an earlier time only means that the clock was set back.
      if (second < this.second && !this.#caughtUp) continue;
      this.#caughtUp = true;
      if (second > this.second) {
        await this.#write(fresh.splice(0));
        this.#begin(second);
      }
      const output = data.subarray(stampEnd + 1);
      fresh.push(output.subarray(this.#bytesToSkip));
      this.#bytesToSkip = Math.max(0, this.#bytesToSkip - output.length);
    }
    await this.#write(fresh);
  }

  close(): void {
    this.#writer.destroy();
  }

  async #write(chunks: readonly Buffer[]): Promise<void> {
    if (chunks.length === 0) return;
    await new Promise<void>((resolve, reject) => {
      this.#writer.write(Buffer.concat(chunks), (error) => (error ? reject(error) : resolve()));
    });
  }

  #begin(second: number): void {
    const fileIndex = this.#newestIndex();
    const mark: Mark = { containerId: this.#containerId, second, fileIndex, fileBytes: this.#sizeOf(fileIndex) ?? 0 };
    writeFileSync(`${this.#markPath}.new`, JSON.stringify(mark));
    renameSync(`${this.#markPath}.new`, this.#markPath);
    this.second = second;
    this.#bytesToSkip = 0;
  }

  #bytesSince({ fileIndex, fileBytes }: Mark): number {
    const fullFileBytes = this.#spec.task.LogConfig.MaxFileSizeMB * BYTES_PER_MB;
    const newest = this.#newestIndex();
    const kept = logIndexes(this.#spec.dir.alloc, this.#spec.task.Name, this.#stream).filter((i) => i >= fileIndex);
    const rotatedAway = Math.max(0, newest - fileIndex + 1 - kept.length);
    const keptBytes = kept.reduce((sum, index) => sum + (this.#sizeOf(index) ?? 0), 0);
    return kept.length === 0 ? 0 : Math.max(0, keptBytes + rotatedAway * fullFileBytes - fileBytes);
  }

  #newestIndex(): number {
    return logIndexes(this.#spec.dir.alloc, this.#spec.task.Name, this.#stream).at(-1) ?? 0;
  }

  #sizeOf(index: number): number | undefined {
    const path = join(this.#spec.dir.alloc.logs, logFileName(this.#spec.task.Name, this.#stream, index));
    return statSync(path, { throwIfNoEntry: false })?.size;
  }
}

/** A power cut can leave the file empty. */
function readMark(path: string): Mark | null {
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8") || "null") : null;
}
