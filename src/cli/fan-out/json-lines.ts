import type { Fault, Row, Rows } from "./row.ts";

const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/g;

/** The keys of a valid JSON object, each with its value as written. `JSON.parse` would round a long number. */
function membersOf(object: string): [key: string, written: string][] {
  const members: string[][] = [[]];
  let depth = 0;
  for (const token of object.match(TOKENS)?.slice(1, -1) ?? []) {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    if (token === "," && depth === 0) members.push([]);
    else members.at(-1)?.push(token);
  }
  return members.flatMap(([key, _colon, ...value]) => (key ? [[JSON.parse(key), value.join("")]] : []));
}

function rowOf(text: string, line: number): Row | Fault {
  try {
    JSON.parse(text);
  } catch (error) {
    return { line, message: `it is not one whole JSON value (${(error as Error).message})` };
  }
  if (!text.startsWith("{")) return { line, message: 'it is not a JSON object, such as {"key": "value"}' };

  const values = new Map<string, string>();
  for (const [key, written] of membersOf(text)) {
    if (values.has(key)) return { line, message: `it has the key "${key}" twice` };
    if (written !== "null") values.set(key, written.startsWith('"') ? JSON.parse(written) : written);
  }
  return { line, values };
}

/** Reads one JSON object from each line that is not blank. */
export function readJsonLines(text: string): Rows {
  const lines = text.split("\n").map((line) => line.trim());
  const read = lines.flatMap((line, index) => (line ? [rowOf(line, index + 1)] : []));
  return { rows: read.filter((each) => "values" in each), faults: read.filter((each) => "message" in each) };
}
