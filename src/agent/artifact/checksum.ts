import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { posix } from "node:path";
import { pipeline } from "node:stream/promises";

const ALGORITHMS_BY_DIGITS = new Map([
  [32, "md5"],
  [40, "sha1"],
  [64, "sha256"],
  [128, "sha512"],
]);

export interface Checksum {
  readonly algorithm: string;
  readonly hex: string;
}

/** Reads `sha256:<hex>`, or bare digits, whose length then tells the algorithm. */
export function parseChecksum(text: string): Checksum {
  const [, named, hex = ""] = /^(?:(\w+):)?([\da-f]+)$/.exec(text.trim().toLowerCase()) ?? [];
  const algorithm = ALGORITHMS_BY_DIGITS.get(hex.length);
  if (algorithm && (named ?? algorithm) === algorithm) return { algorithm, hex };
  throw new Error(`checksum "${text}" is not md5:, sha1:, sha256: or sha512: with the right number of hex digits`);
}

/** Finds a file's line in the output of `sha256sum` and its kin, in GNU's form or BSD's. */
export function findChecksum(listing: string, fileName: string): Checksum {
  for (const line of listing.split("\n")) {
    const gnu = /^(?<hex>[\da-f]+)(?:\s+\*?(?<name>.+))?$/i;
    const bsd = /^\w+ ?\((?<name>.+)\) ?= (?<hex>[\da-f]+)$/i;
    const { hex, name = fileName } = (gnu.exec(line.trim()) ?? bsd.exec(line.trim()))?.groups ?? {};
    if (hex && posix.basename(name) === fileName) return parseChecksum(hex);
  }
  throw new Error(`the checksum file has no line for "${fileName}"`);
}

export async function verifyChecksum(path: string, { algorithm, hex }: Checksum): Promise<void> {
  const hash = createHash(algorithm);
  await pipeline(createReadStream(path), hash);
  const actual = hash.digest("hex");
  if (actual !== hex) throw new Error(`checksums did not match: expected ${algorithm}:${hex}, got ${actual}`);
}
