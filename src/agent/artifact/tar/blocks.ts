export const BLOCK_BYTES = 512;

const BINARY_NUMBER = 0x80;

/** Reads a tar stream in exact amounts, however it arrives. */
export class BlockReader {
  readonly #chunks: AsyncIterator<Buffer>;
  #held: Buffer = Buffer.alloc(0);
  /** How much has been read. */
  offset = 0;

  constructor(source: AsyncIterable<Buffer>) {
    this.#chunks = source[Symbol.asyncIterator]();
  }

  async isAtEnd(): Promise<boolean> {
    while (this.#held.length === 0) {
      const next = await this.#chunks.next();
      if (next.done) return true;
      this.#held = next.value;
    }
    return false;
  }

  async *stream(bytes: number): AsyncGenerator<Buffer> {
    const end = this.offset + bytes;
    while (this.offset < end) {
      if (await this.isAtEnd()) throw new Error("Truncated input: the archive ends within an entry");
      yield this.#take(end - this.offset);
    }
  }

  async read(bytes: number): Promise<Buffer> {
    const parts: Buffer[] = [];
    for await (const part of this.stream(bytes)) parts.push(part);
    return Buffer.concat(parts);
  }

  /** Short, or empty, at the end of the stream. */
  async nextBlock(): Promise<Buffer> {
    const parts: Buffer[] = [];
    const end = this.offset + BLOCK_BYTES;
    while (this.offset < end && !(await this.isAtEnd())) parts.push(this.#take(end - this.offset));
    return Buffer.concat(parts);
  }

  /** Goes on to the first block that begins at or after `offset`. */
  async skipTo(offset: number): Promise<void> {
    for await (const _ of this.stream(Math.ceil(offset / BLOCK_BYTES) * BLOCK_BYTES - this.offset));
  }

  /** A decompressor checks its checksum only at the end. */
  async drain(): Promise<void> {
    while (!(await this.isAtEnd())) this.#take(this.#held.length);
  }

  #take(mostBytes: number): Buffer {
    const part = this.#held.subarray(0, mostBytes);
    this.#held = this.#held.subarray(part.length);
    this.offset += part.length;
    return part;
  }
}

function checkedSize(size: number): number {
  if (Number.isSafeInteger(size)) return size;
  throw new Error("the archive is damaged: a size or an offset is not a number");
}

/** A size or an offset in a header: twelve bytes of octal digits or, from 8 GiB on, of binary. */
export function sizeAt(block: Buffer, start: number): number {
  const field = block.subarray(start, start + 12);
  if (field[0] === BINARY_NUMBER) return checkedSize(Number(`0x${field.toString("hex", 1)}`));
  return checkedSize(Number(`0o0${field.toString("latin1").replace(/\0.*/s, "").trim()}`));
}

/** A size or an offset as pax writes it. */
export function decimalSize(text: string | undefined): number {
  return checkedSize(/^\d+$/.test(text ?? "") ? Number(text) : Number.NaN);
}
