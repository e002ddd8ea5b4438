import type { Stats } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { FRAME_BYTES, type Piece } from "./frames.ts";
import { openServedFile } from "./served-path.ts";

/** A place in an open file, which may grow or shrink while it is read. */
export class FileCursor {
  readonly #handle: FileHandle;
  readonly #path: string;
  offset = 0;

  private constructor(handle: FileHandle, path: string) {
    this.#handle = handle;
    this.#path = path;
  }

  static async open(root: string, path: string): Promise<FileCursor> {
    return new FileCursor(await openServedFile(root, path), path);
  }

  stat(): Promise<Stats> {
    return this.#handle.stat();
  }

  /** Reads up to `end` or to the file's present end, so it finishes however fast the file grows. */
  async *read(end: number = Number.POSITIVE_INFINITY): AsyncGenerator<Piece> {
    const { size } = await this.stat();
    if (size < this.offset) {
      this.offset = 0;
      yield { file: this.#path, offset: 0, event: "file truncated" };
    }
    const stop = Math.min(end, size);
    while (this.offset < stop) {
      const buffer = Buffer.allocUnsafe(Math.min(FRAME_BYTES, stop - this.offset));
      const { bytesRead } = await this.#handle.read({ buffer, position: this.offset });
      if (bytesRead === 0) return;
      this.offset += bytesRead;
      yield { file: this.#path, offset: this.offset, data: buffer.subarray(0, bytesRead) };
    }
  }

  close(): Promise<void> {
    return this.#handle.close();
  }
}
