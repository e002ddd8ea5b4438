const SPACE = 0x20;
const NEWLINE = 0x0a;

/** What extended headers say of the next entry. A key may come more than once. */
export type Records = readonly (readonly [key: string, value: string])[];

/** Each record is `LENGTH KEY=VALUE` and a newline, where the length counts all of that in bytes. */
export function parseRecords(body: Buffer): Records {
  const records: [string, string][] = [];
  for (let start = 0; start < body.length && body[start] !== 0; ) {
    const space = body.indexOf(SPACE, start);
    const end = start + Number(body.toString("latin1", start, space));
    const text = body.toString("utf8", space + 1, end - 1);
    const equals = text.indexOf("=");
    if (space < 0 || body[end - 1] !== NEWLINE || equals < 1) {
      throw new Error("the archive is damaged: an extended header cannot be read");
    }
    records.push([text.slice(0, equals), text.slice(equals + 1)]);
    start = end;
  }
  return records;
}

/** The last record counts, and an empty value is none. */
export function recordOf(records: Records, wanted: string): string | undefined {
  return records.findLast(([key]) => key === wanted)?.[1] || undefined;
}
