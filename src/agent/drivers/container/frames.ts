import type { LogStream } from "../../files/log-files.ts";

const HEADER_BYTES = 8;
const STDOUT = 1;
/** The engine's own errors. */
const SYSTEM = 3;
const NEWLINE = 0x0a;
/** Docker logs a longer line in parts of this size, each with a timestamp. */
const LONGEST_PART_BYTES = 16_384;
const TIMESTAMP = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z /;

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
      const data = rest.subarray(HEADER_BYTES, end);
      if (rest[0] === SYSTEM) {
        yield frames;
        throw new Error(data.toString().trim());
      }
      frames.push({ stream: rest[0] === STDOUT ? "stdout" : "stderr", data });
      rest = rest.subarray(end);
    }
    yield frames;
  }
}

/** Docker gives the log of a container with a terminal no frames. Each message still begins with its timestamp. */
export async function* readTerminalLog(source: AsyncIterable<Buffer>): AsyncGenerator<Frame[]> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of source) {
    rest = rest.length === 0 ? chunk : Buffer.concat([rest, chunk]);
    const frames: Frame[] = [];
    for (let length = messageLength(rest); length > 0; length = messageLength(rest)) {
      frames.push({ stream: "stdout", data: rest.subarray(0, length) });
      rest = rest.subarray(length);
    }
    yield frames;
  }
  if (rest.length > 0) yield [{ stream: "stdout", data: rest }];
}

/** 0 if the first message has not ended yet. */
function messageLength(output: Buffer): number {
  const lineEnd = output.indexOf(NEWLINE) + 1;
  // Bytes that are not UTF-8 come back as three each, so a part may be longer than it was.
  const overflow = output.toString("latin1", LONGEST_PART_BYTES, lineEnd || output.length);
  const nextPart = overflow.search(TIMESTAMP);
  return nextPart < 0 ? lineEnd : LONGEST_PART_BYTES + nextPart;
}
