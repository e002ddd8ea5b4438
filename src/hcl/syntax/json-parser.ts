import { HclError, locate } from "../error.ts";
import type { SourceFile } from "../source-file.ts";
import { parseNumber } from "../values/number.ts";
import { Lexer } from "./lexer.ts";
import type { Expression, ObjectEntry } from "./tree.ts";

const SPACE = /[ \t\r\n]*/y;
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const STRING_PART = /[^"\\\n]+|\\./y;

/** No HCL body starts with a brace. */
export function isJson(file: SourceFile): boolean {
  return file.text.trimStart().startsWith("{");
}

/** Reads JSON into the same tree as HCL. `JSON.parse` would give no places for errors, and no limit on nesting. */
export function parseJson(file: SourceFile): Expression {
  const lexer = new Lexer(file);
  const value = parseValue(lexer);
  lexer.match(SPACE);
  if (lexer.offset < file.text.length) throw invalid(lexer, "nothing more");
  return value;
}

function parseValue(lexer: Lexer): Expression {
  lexer.countToken();
  lexer.match(SPACE);
  const at = lexer.here();
  if (accept(lexer, "[")) return { kind: "tuple", at, items: parseItems(lexer, "]", parseValue) };
  if (accept(lexer, "{")) return { kind: "object", at, entries: parseItems(lexer, "}", parseEntry) };
  const number = lexer.match(NUMBER);
  if (number) return { kind: "literal", at, value: locate(at, () => parseNumber(number)) };
  const word = lexer.match(/true|false|null/y);
  if (word) return { kind: "literal", at, value: word === "null" ? null : word === "true" };
  return parseString(lexer, "a value");
}

function parseItems<Item>(lexer: Lexer, closer: string, parseItem: (lexer: Lexer) => Item): Item[] {
  return lexer.nested("same", () => {
    const items: Item[] = [];
    if (accept(lexer, closer)) return items;
    do items.push(parseItem(lexer));
    while (accept(lexer, ","));
    if (!accept(lexer, closer)) throw invalid(lexer, `"," or "${closer}"`);
    return items;
  });
}

function parseEntry(lexer: Lexer): ObjectEntry {
  const key = parseString(lexer, "a key in double quotes");
  if (!accept(lexer, ":")) throw invalid(lexer, '":"');
  return { key, value: parseValue(lexer) };
}

function parseString(lexer: Lexer, wanted: string): Expression {
  lexer.match(SPACE);
  const at = lexer.here();
  if (!accept(lexer, '"')) throw invalid(lexer, wanted);
  while (lexer.match(STRING_PART));
  if (!lexer.match(/"/y)) throw invalid(lexer, "a closing quote");
  try {
    return { kind: "literal", at, value: JSON.parse(lexer.file.text.slice(at.offset, lexer.offset)) };
  } catch {
    throw new HclError(at, "Invalid JSON: this string has a bad escape or a control character.");
  }
}

function accept(lexer: Lexer, character: string): boolean {
  lexer.match(SPACE);
  const found = lexer.file.text[lexer.offset] === character;
  if (found) lexer.offset++;
  return found;
}

function invalid(lexer: Lexer, wanted: string): HclError {
  return new HclError(lexer.here(), `Invalid JSON: expected ${wanted}.`);
}
