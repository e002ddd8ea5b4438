const BEYOND_ASCII = /[\u0080-\uffff]/;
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
