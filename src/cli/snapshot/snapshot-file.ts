import { type FileHandle, open } from "node:fs/promises";
import { decrypted, fileKeyOf, HEADER_BYTES, isEncrypted } from "./encryption.ts";

/** A file to be read, perhaps several times. If it turns out to be encrypted, it asks for its passphrase once. */
export class SnapshotFile {
  readonly path: string;
  readonly #passphrase: () => Promise<string>;
  #key: Uint8Array | null = null;

  constructor(path: string, passphrase: () => Promise<string>) {
    this.path = path;
    this.#passphrase = passphrase;
  }

  /** Known once it has been read. */
  get isEncrypted(): boolean {
    return this.#key !== null;
  }

  /** Its content, with any encryption taken off. It never seeks, so a pipe can be inspected. */
  async *bytes(): AsyncGenerator<Uint8Array> {
    const handle = await open(this.path);
    try {
      const start = await readStart(handle);
      if (isEncrypted(start)) this.#key ??= await fileKeyOf(start, await this.#passphrase());
      const whole = joined(start, handle.createReadStream());
      yield* this.#key ? decrypted(whole, this.#key) : whole;
    } finally {
      await handle.close();
    }
  }
}

/** A pipe gives only what its writer has written so far. */
async function readStart(handle: FileHandle): Promise<Buffer> {
  const start = Buffer.alloc(HEADER_BYTES);
  let filled = 0;
  while (filled < start.length) {
    const { bytesRead } = await handle.read(start, filled, start.length - filled, null);
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  return start.subarray(0, filled);
}

async function* joined(start: Buffer, rest: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  yield start;
  yield* rest;
}
