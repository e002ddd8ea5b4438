// How Nomad's JSON writes values that Drover keeps differently.

export function timestamp(atMs: number): string;
export function timestamp(atMs: number | null | undefined): string | null;
export function timestamp(atMs: number | null | undefined): string | null {
  return atMs === null || atMs === undefined ? null : new Date(atMs).toISOString();
}

/** Go writes an empty list or map as null. */
export function nullIfEmpty<T extends object>(collection: T | null | undefined): T | null {
  return collection && Object.keys(collection).length > 0 ? collection : null;
}

export function mapValues<From, To>(
  map: Readonly<Record<string, From>>,
  convert: (value: From, key: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, convert(value, key)]));
}

/** Errors or warnings as the one string that Nomad's CLI prints. */
export function bulletList(noun: "warning" | "error", lines: readonly string[]): string {
  if (lines.length === 0) return "";
  const heading = `${lines.length} ${noun}${lines.length === 1 ? "" : "s"}:`;
  return [heading, "", ...lines.map((line) => `* ${line}`)].join("\n");
}
