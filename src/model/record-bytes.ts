const measured = new WeakMap<object, number>();

/** The length of a record as JSON. Records are immutable, so each is measured once. */
export function recordBytes(record: object | undefined): number {
  if (record === undefined) return 0;
  const bytes = measured.get(record) ?? JSON.stringify(record).length;
  measured.set(record, bytes);
  return bytes;
}
