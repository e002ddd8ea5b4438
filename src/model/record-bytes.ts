const BEYOND_ASCII = /[\u0080-\uffff]/;
const BEYOND_LATIN_1 = /[\u0100-\uffff]/;
const ELLIPSIS = "...";
const encoder = new TextEncoder();
const measured = new WeakMap<object, number>();

/** In UTF-8, which is how text is stored and sent. */
export function textBytes(text: string): number {
  return BEYOND_ASCII.test(text) ? encoder.encode(text).length : text.length;
}

export function jsonBytes(value: unknown): number {
  return textBytes(JSON.stringify(value));
}

/** The size of a record as JSON. Records are immutable, so each is measured once. */
export function recordBytes(record: object | undefined): number {
  if (record === undefined) return 0;
  const bytes = measured.get(record) ?? jsonBytes(record);
  measured.set(record, bytes);
  return bytes;
}

/**
 * About what a value takes when it is sent to or from a Durable Object, where one character beyond Latin-1 doubles the
 * size of its whole string. It is quicker than making JSON, and stops counting soon after `mostBytes`.
 */
export function roughBytes(value: unknown, mostBytes = Infinity): number {
  if (typeof value === "string") return characterBytes(value) + 4;
  if (typeof value !== "object" || value === null) return typeof value === "number" ? 9 : 1;
  let bytes = 4;
  if (Array.isArray(value)) {
    for (const item of value) {
      bytes += roughBytes(item, mostBytes - bytes);
      if (bytes > mostBytes) break;
    }
  } else {
    for (const key in value) {
      bytes += key.length + 2 + roughBytes((value as Record<string, unknown>)[key], mostBytes - bytes);
      if (bytes > mostBytes) break;
    }
  }
  return bytes;
}

/** A string takes one byte of memory for each character, or two if any of them is beyond Latin-1. */
export function characterBytes(text: string): number {
  return text.length * (BEYOND_LATIN_1.test(text) ? 2 : 1);
}

/** For text that quotes a user's and is then repeated or stored. It takes at most `mostBytes` inside JSON. */
export function clipped(text: string, mostBytes: number): string {
  const inJson = (part: string): number => jsonBytes(part) - 2;
  if (text.length <= mostBytes && inJson(text) <= mostBytes) return text;
  const kept: string[] = [];
  let bytes = ELLIPSIS.length;
  for (const character of text) {
    bytes += inJson(character);
    if (bytes > mostBytes) break;
    kept.push(character);
  }
  return kept.join("") + ELLIPSIS;
}
