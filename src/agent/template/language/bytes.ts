import { isUtf8 } from "node:buffer";

// Go's strings are bytes, and templates do write keystores through `base64Decode`. So a byte that is not UTF-8 is held
// as a lone surrogate, U+DC80 to U+DCFF, which no real text contains.
const RAW_BYTE_BASE = 0xdc00;
const RAW_BYTES = /([\udc80-\udcff]+)/u;

export function textOf(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  return bytes
    .toString("latin1")
    .replace(/[\x80-\xff]/g, (byte) => String.fromCharCode(RAW_BYTE_BASE + byte.charCodeAt(0)));
}

export function bytesOf(text: string): Buffer {
  // Splitting on a captured pattern puts the raw runs at odd positions, and Latin-1 keeps each one's low byte.
  const runs = text.split(RAW_BYTES).map((run, position) => Buffer.from(run, position % 2 ? "latin1" : "utf8"));
  return Buffer.concat(runs);
}
