import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { pipeline as connect } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import * as z from "zod";
import { savedKeySchema } from "../../model/replies/keyring.ts";
import { entrySchema, SNAPSHOT_VERSION } from "../../model/snapshot.ts";
import { Failure } from "../failure.ts";
import { encrypted } from "./encryption.ts";
import type { SnapshotFile } from "./snapshot-file.ts";

// A snapshot is gzipped lines of JSON: a header, the records, the pieces of each disk, and the SHA-256 of all those.

export const FORMAT = "drover-snapshot";
/** Several times the largest record. */
const MAX_LINE_BYTES = 16_000_000;
const NEWLINE = 0x0a;

const headerSchema = z.object({
  format: z.literal(FORMAT),
  version: z.int(),
  drover: z.string(),
  savedAt: z.string(),
  region: z.string(),
  index: z.int(),
  records: z.int(),
  identityKey: z.string(),
  keys: z.array(savedKeySchema).optional(),
});
/** `data` is base64. */
const pieceSchema = z.object({ disk: z.guid(), data: z.string() });
const contentSchema = z.union([entrySchema, pieceSchema]);

export type Header = z.infer<typeof headerSchema>;
export type Piece = z.infer<typeof pieceSchema>;
export type Line = Header | z.infer<typeof contentSchema>;

/** The file appears only once it is whole and on disk, and only its owner can read it. */
export async function writeSnapshot(
  path: string,
  lines: AsyncIterable<Line>,
  passphrase: string | null,
): Promise<void> {
  async function* withChecksum(): AsyncGenerator<string> {
    const hash = createHash("sha256");
    for await (const line of lines) {
      const text = `${JSON.stringify(line)}\n`;
      hash.update(text);
      yield text;
    }
    yield `${JSON.stringify({ sha256: hash.digest("hex") })}\n`;
  }

  const partial = `${path}.${process.pid}.partial`;
  try {
    await pipeline(
      withChecksum,
      createGzip(),
      (bytes: AsyncIterable<Buffer>) => (passphrase === null ? bytes : encrypted(bytes, passphrase)),
      createWriteStream(partial, { flags: "wx", mode: 0o600, flush: true }),
    );
    await rename(partial, path);
  } catch (error) {
    await rm(partial, { force: true });
    throw error instanceof Failure ? error : new Failure(`Cannot save ${path}: ${(error as Error).message}`);
  }
}

/** Gives the header and then the content. It ends without an error only if the file is whole. */
export async function* readSnapshot(file: SnapshotFile): AsyncGenerator<Line, void> {
  const hash = createHash("sha256");
  let [isFirst, isWhole] = [true, false];
  try {
    for await (const bytes of linesOf(file)) {
      const value = JSON.parse(bytes.toString());
      if (isWhole) throw new Error("it goes on after its checksum");
      if (!isFirst && "sha256" in value) {
        if (value.sha256 !== hash.digest("hex")) throw new Error("its checksum does not match");
        isWhole = true;
        continue;
      }
      hash.update(bytes);
      yield isFirst ? headerOf(value) : contentOf(value);
      isFirst = false;
    }
    if (!isWhole) throw new Error("it ends early");
  } catch (error) {
    if (error instanceof Failure) throw error;
    throw new Failure(`Cannot read ${file.path} as a Drover snapshot: ${(error as Error).message}.`);
  }
}

function headerOf(value: Partial<Header> | null): Header {
  if (value?.format === FORMAT && (value.version ?? 0) > SNAPSHOT_VERSION) {
    throw new Error(`a newer Drover (${value.drover}) saved it, so upgrade this one`);
  }
  const { data } = headerSchema.safeParse(value);
  if (!data) throw new Error("it does not start with a snapshot's header");
  return data;
}

function contentOf(value: unknown): Line {
  const { data } = contentSchema.safeParse(value);
  if (!data) throw new Error("it has a record that this Drover does not know; a newer one may have saved it");
  return data;
}

/** Each with its line break. Unlike `readline`, this bounds a line and passes on the errors of the file. */
async function* linesOf(file: SnapshotFile): AsyncGenerator<Buffer> {
  let rest = Buffer.alloc(0);
  for await (const chunk of connect(file.bytes(), createGunzip({ chunkSize: 256 * 1024 }), () => {})) {
    rest = Buffer.concat([rest, chunk]);
    for (let end = rest.indexOf(NEWLINE); end >= 0; end = rest.indexOf(NEWLINE)) {
      yield rest.subarray(0, end + 1);
      rest = rest.subarray(end + 1);
    }
    if (rest.length > MAX_LINE_BYTES) throw new Error(`it has a line of over ${MAX_LINE_BYTES} bytes`);
  }
  if (rest.length > 0) throw new Error("it ends in the middle of a line");
}
