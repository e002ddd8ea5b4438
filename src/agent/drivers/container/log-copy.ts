import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Writable } from "node:stream";
import { BYTES_PER_MB } from "../../../model/units.ts";
import { createLogWriter, type LogStream, logFileName, logIndexes } from "../../files/log-files.ts";
import type { TaskSpec } from "../driver.ts";
import type { Engine } from "./engine.ts";
import { type Frame, readFrames, readTerminalLog } from "./frames.ts";

// The engine keeps a container's output and can replay it from a time, which Podman gives only to the second.
// So before the first output of each second, the agent notes that second and where the log files end. To resume, it
// replays that second and skips as many bytes as the files have grown. A crash at any point loses and repeats nothing.
// A rotation moves the note to the new file, since the size of a file that has been deleted cannot be known.

/** The engine stamps its two streams separately, so they can be slightly out of order. */
const REORDERING_SECONDS = 5;
const SPACE = 0x20;

interface Checkpoint {
  readonly containerId: string;
  readonly second: number;
  readonly fileIndex: number;
  /** Where in that file the second's output begins. Negative if it began in an earlier file. */
  readonly fileBytes: number;
}

export interface CopyOptions {
  /** If given, the output is followed for as long as this holds. */
  readonly isRunning?: () => Promise<boolean>;
  readonly hasTerminal?: boolean;
  readonly signal: AbortSignal;
}

/** Appends to the task's log files whatever output they lack. */
export async function copyLogs(
  engine: Engine,
  containerId: string,
  spec: TaskSpec,
  { isRunning, hasTerminal = false, signal }: CopyOptions,
): Promise<void> {
  const copies: StreamCopy[] = [];
  try {
    for (const stream of ["stdout", "stderr"] as const) copies.push(new StreamCopy(containerId, spec, stream));
    const since = Math.max(0, ...copies.map((copy) => copy.second - REORDERING_SECONDS));
    const follow = isRunning !== undefined;
    const query = { stdout: true, stderr: true, timestamps: true, follow, ...(since > 0 && { since }) };
    // Podman may stamp a terminal's output in the middle of a line, but its own route has frames even then.
    const api = hasTerminal && (await engine.version()).isPodman ? "/libpod" : "";
    const output = await engine.stream("GET", `${api}/containers/${containerId}/logs`, { query, signal });
    for await (const frames of hasTerminal && api === "" ? readTerminalLog(output) : readFrames(output)) {
      // Once a container has exited, Podman drops lines at random from output that is being followed.
      if (follow && !(await isRunning())) return;
      for (const copy of copies) await copy.append(frames);
    }
  } finally {
    for (const copy of copies) copy.close();
  }
}

class StreamCopy {
  readonly #spec: TaskSpec;
  readonly #stream: LogStream;
  readonly #checkpointPath: string;
  readonly #writer: Writable;
  #checkpoint: Checkpoint;
  #bytesToSkip = 0;
  #caughtUp = false;

  constructor(containerId: string, spec: TaskSpec, stream: LogStream) {
    this.#spec = spec;
    this.#stream = stream;
    this.#checkpointPath = join(spec.dir.state, `${stream}-mark.json`);
    const checkpoint = readCheckpoint(this.#checkpointPath);
    const resumes = checkpoint?.containerId === containerId;
    this.#checkpoint = resumes ? checkpoint : { containerId, second: 0, ...this.#end() };
    this.#bytesToSkip = Math.max(0, this.#bytesSinceCheckpoint());
    this.#writer = createLogWriter(spec.dir.alloc, spec.task.Name, stream, spec.task.LogConfig, (fileIndex) =>
      this.#save({ ...this.#checkpoint, fileIndex, fileBytes: -this.#bytesSinceCheckpoint() }),
    );
    // Each write's callback gets the error.
    this.#writer.on("error", () => {});
  }

  /** The latest second that the files hold output of. */
  get second(): number {
    return this.#checkpoint.second;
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
        this.#save({ ...this.#checkpoint, second, ...this.#end() });
        this.#bytesToSkip = 0;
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

  #save(checkpoint: Checkpoint): void {
    writeFileSync(`${this.#checkpointPath}.new`, JSON.stringify(checkpoint));
    renameSync(`${this.#checkpointPath}.new`, this.#checkpointPath);
    this.#checkpoint = checkpoint;
  }

  #end(): Pick<Checkpoint, "fileIndex" | "fileBytes"> {
    const fileIndex = this.#indexes().at(-1) ?? 0;
    return { fileIndex, fileBytes: this.#sizeOf(fileIndex) };
  }

  /** Negative while the checkpoint lies in a line that is on its way to the next file. */
  #bytesSinceCheckpoint(): number {
    const { fileIndex, fileBytes } = this.#checkpoint;
    const kept = this.#indexes().filter((index) => index >= fileIndex);
    const keptBytes = kept.reduce((sum, index) => sum + this.#sizeOf(index), 0);
    // Version 0.1.0 left its note behind in a rotation, and filled each file to the last byte.
    const deletedFiles = (kept[0] ?? fileIndex) - fileIndex;
    const deletedBytes = deletedFiles * this.#spec.task.LogConfig.MaxFileSizeMB * BYTES_PER_MB;
    return keptBytes + deletedBytes - fileBytes;
  }

  #indexes(): number[] {
    return logIndexes(this.#spec.dir.alloc, this.#spec.task.Name, this.#stream);
  }

  #sizeOf(index: number): number {
    const path = join(this.#spec.dir.alloc.logs, logFileName(this.#spec.task.Name, this.#stream, index));
    return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  }
}

/** A power cut can leave the file empty. */
function readCheckpoint(path: string): Checkpoint | null {
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8") || "null") : null;
}
