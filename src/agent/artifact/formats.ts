import { spawn } from "node:child_process";
import { once } from "node:events";
import { createReadStream } from "node:fs";
import { pipeline, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { createGunzip } from "node:zlib";

type Compression = "gz" | "bz2" | "xz";

export interface Format {
  readonly extension: string;
  /** Null for a single compressed file. */
  readonly container: "tar" | "zip" | null;
  readonly compression: Compression | null;
}

/** `tar.gz` comes before `gz`, as the first extension that matches decides. */
export const FORMATS: readonly Format[] = [
  { extension: "tar.gz", container: "tar", compression: "gz" },
  { extension: "tgz", container: "tar", compression: "gz" },
  { extension: "tar.bz2", container: "tar", compression: "bz2" },
  { extension: "tbz2", container: "tar", compression: "bz2" },
  { extension: "tar.xz", container: "tar", compression: "xz" },
  { extension: "txz", container: "tar", compression: "xz" },
  { extension: "tar", container: "tar", compression: null },
  { extension: "zip", container: "zip", compression: null },
  { extension: "gz", container: null, compression: "gz" },
  { extension: "bz2", container: null, compression: "bz2" },
  { extension: "xz", container: null, compression: "xz" },
];

const GZIP_MAGIC = Buffer.from([0x1f, 0x8b]);

/** A gzipped archive is often named `.tar` all the same, as `tar` itself does not mind. */
export async function compressionOf(path: string, format: Format | null): Promise<Compression | null> {
  if (format?.extension !== "tar") return format?.compression ?? null;
  const start = await buffer(createReadStream(path, { end: GZIP_MAGIC.length - 1 }));
  return start.equals(GZIP_MAGIC) ? "gz" : null;
}

export async function openDecompressed(path: string, compression: Compression | null): Promise<Readable> {
  switch (compression) {
    case null:
      return createReadStream(path);
    case "gz":
      // A failure also destroys the last stream, which is where the reader learns of it.
      return pipeline(createReadStream(path), createGunzip(), () => {});
    case "bz2":
      return Readable.from(bunzip(path));
    case "xz": {
      const { default: xz } = await import("xz-decompress");
      return Readable.fromWeb(new xz.XzReadableStream(Readable.toWeb(createReadStream(path))));
    }
  }
}

/** By the machine's `bzip2`: the libraries decode all that they are given at once, which a small file can make huge. */
async function* bunzip(path: string): AsyncGenerator<Buffer> {
  const child = spawn("bzip2", ["--decompress", "--stdout", path], { stdio: ["ignore", "pipe", "ignore"] });
  try {
    await once(child, "spawn");
    const exited = once(child, "exit");
    yield* child.stdout;
    const [exitCode] = await exited;
    if (exitCode !== 0) throw new Error("the download is not a whole bzip2 file");
  } finally {
    child.kill();
  }
}
