import { dump, load, YAML11_SCHEMA } from "js-yaml";
import { stringify as stringifyToml } from "smol-toml";
import { checkListLength, MAX_NESTING } from "../language/limits.ts";
import { type FunctionTable, fixed } from "../language/signature.ts";
import { type Callable, checkWalkable, Struct, sortedEntries, type Value } from "../language/value.ts";
import { hex } from "../language/verbs.ts";

/** Maps are sorted by key, and a struct keeps the order of its fields. */
function entriesOf(value: Map<string, Value> | Struct): [string, Value][] {
  return value instanceof Struct ? [...value.fields] : sortedEntries(value);
}

function encodedForm(value: Value): Value {
  return value instanceof Struct ? (value.traits.encoded ?? value) : value;
}

/** `JSON.stringify` cannot write a 64-bit integer, and puts keys that look like numbers first. */
function writeJson(operand: Value, indent: string, margin: string): string {
  const value = encodedForm(operand);
  if (typeof value === "bigint") return String(value);
  if (value === null || typeof value !== "object") return JSON.stringify(value);

  const inner = margin + indent;
  const colon = indent ? ": " : ":";
  const members = Array.isArray(value)
    ? value.map((element) => writeJson(element, indent, inner))
    : entriesOf(value).map(([key, entry]) => JSON.stringify(key) + colon + writeJson(entry, indent, inner));
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  return members.length === 0 ? `${open}${close}` : `${open}${inner}${members.join(`,${inner}`)}${margin}${close}`;
}

function jsonWriter({ pretty, escapeHtml }: { pretty: boolean; escapeHtml: boolean }): Callable {
  const escaped = escapeHtml ? /[<>&\u2028\u2029]/g : /[\u2028\u2029]/g;
  return fixed(["any"], (value) => {
    checkWalkable(value);
    const json = pretty ? writeJson(value, "  ", "\n") : writeJson(value, "", "");
    return json.replace(escaped, (character) => `\\u${hex(character.charCodeAt(0), 4)}`);
  });
}

function toPlain(operand: Value): unknown {
  const value = encodedForm(operand);
  if (typeof value === "bigint") return Number(value);
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map(toPlain);
  return Object.fromEntries(entriesOf(value).map(([key, entry]) => [key, toPlain(entry)]));
}

/** It counts as it goes, as YAML's aliases can make a short text a huge value. */
function fromPlain(root: unknown, readNumber: (number: number) => Value): Value {
  let elements = 0;
  const convert = (plain: unknown, depth: number): Value => {
    checkListLength(elements++);
    if (depth > MAX_NESTING) throw new Error(`the value is nested more than ${MAX_NESTING} deep`);
    if (typeof plain === "number") return readNumber(plain);
    if (typeof plain === "string" || typeof plain === "boolean") return plain;
    if (plain instanceof Date) return plain.toISOString().replace(/(T00:00:00)?\.000Z$/, (_, day) => (day ? "" : "Z"));
    if (Array.isArray(plain)) return plain.map((element) => convert(element, depth + 1));
    if (typeof plain !== "object" || plain === null) return null;
    return new Map(Object.entries(plain).map(([key, entry]) => [key, convert(entry, depth + 1)]));
  };
  return convert(root, 0);
}

function parser(format: string, parse: (text: string) => unknown, readNumber: (number: number) => Value): Callable {
  return fixed(["string"], (text) => {
    if (text.trim() === "") return new Map();
    let plain: unknown;
    try {
      plain = parse(text);
    } catch {
      // The parser's own message quotes the text, which may be a secret.
      throw new Error(`the text is not ${format}`);
    }
    return fromPlain(plain, readNumber);
  });
}

export const ENCODING_FUNCTIONS = {
  toJSON: jsonWriter({ pretty: false, escapeHtml: true }),
  toJSONPretty: jsonWriter({ pretty: true, escapeHtml: true }),
  toUnescapedJSON: jsonWriter({ pretty: false, escapeHtml: false }),
  toUnescapedJSONPretty: jsonWriter({ pretty: true, escapeHtml: false }),
  toYAML: fixed(["any"], (value) => {
    checkWalkable(value);
    return dump(toPlain(value), { seqNoIndent: true, quoteStyle: "double", lineWidth: -1, noRefs: true }).trim();
  }),
  toTOML: fixed(["map"], (value) => {
    checkWalkable(value);
    return stringifyToml(toPlain(value)).trim();
  }),
  parseJSON: parser("JSON", JSON.parse, (number) => number),
  parseYAML: parser(
    "YAML",
    (text) => load(text, { schema: YAML11_SCHEMA }),
    (number) => (Number.isSafeInteger(number) ? BigInt(number) : number),
  ),
} satisfies FunctionTable;
