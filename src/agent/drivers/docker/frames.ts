import type { LogStream } from "../../files/log-files.ts";

const HEADER_BYTES = 8;
const STDOUT = 1;

export interface Frame {
  readonly stream: LogStream;
  readonly data: Buffer;
}

/**
 * Splits the engine's multiplexed output, and gives the frames that each chunk completes.
 * A frame's header is its stream's number, three zeros, and a big-endian length.
 */
export async function* readFrames(source: AsyncIterable<Buffer>): AsyncGenerator<Frame[]> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of source) {
    rest = rest.length === 0 ? chunk : Buffer.concat([rest, chunk]);
    const frames: Frame[] = [];
    while (rest.length >= HEADER_BYTES) {
      const end = HEADER_BYTES + rest.readUInt32BE(4);
      if (rest.length < end) break;
      frames.push({ stream: rest[0] === STDOUT ? "stdout" : "stderr", data: rest.subarray(HEADER_BYTES, end) });
      rest = rest.subarray(end);
    }
    yield frames;
  }
}
