import { csvParseRows } from "d3-dsv";
import { fromBase64, toBase64 } from "../../model/base64.ts";
import { HclError, HclLimitError, quote, ValueError, ValueLimitError } from "../error.ts";
import { dataScope } from "../evaluation/compute.ts";
import { evaluate } from "../evaluation/evaluate.ts";
import type { CallContext } from "../evaluation/scope.ts";
import { ITEM_SIZE } from "../limits.ts";
import { SourceFile } from "../source-file.ts";
import { parseJson } from "../syntax/json-parser.ts";
import { checkSize } from "../values/size.ts";
import { asString, toJsonText, type Value } from "../values/value.ts";
import { asIs, type FunctionTable, fixed } from "./define.ts";

/** Parsing a character costs more than copying it. */
export const PARSED_CHARACTERS_PER_STEP = 2;

export const ENCODING_FUNCTIONS: FunctionTable = {
  base64decode: fixed([asString], decodeBase64),
  base64encode: fixed([asString], (text) => toBase64(utf8Bytes(text))),
  csvdecode: fixed([asString], decodeCsv),
  jsondecode: fixed([asString], decodeJson),
  jsonencode: fixed([asIs], encodeJson),
  urlencode: fixed([asString], (text) =>
    new URLSearchParams({ "": text }).toString().slice(1).replaceAll("*", "%2A").replaceAll("%7E", "~"),
  ),
};

export function utf8Bytes(text: string): Uint8Array {
  return new TextEncoder().encode(text);
}

export function utf8Text(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new ValueError("The content is not UTF-8 text.");
  }
}

/** Go's JSON also escapes the characters that mean something in HTML. */
export function encodeJson(value: Value): string {
  const toEscape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return toJsonText(value).replace(/[<>&\u2028\u2029]/g, toEscape);
}

function decodeBase64(text: string): string {
  let bytes: Uint8Array;
  try {
    bytes = fromBase64(text);
  } catch {
    throw new ValueError(`${quote(text)} is not Base64.`);
  }
  return utf8Text(bytes);
}

function decodeJson(text: string, { budget }: CallContext): Value {
  budget.spend(text.length / PARSED_CHARACTERS_PER_STEP);
  try {
    return evaluate(parseJson(new SourceFile("JSON", text)), dataScope(budget));
  } catch (error) {
    if (!(error instanceof HclError)) throw error;
    const message = `At line ${error.line}, column ${error.column}: ${error.reason}`;
    throw error instanceof HclLimitError ? new ValueLimitError(message) : new ValueError(message);
  }
}

function decodeCsv(text: string, { budget }: CallContext): Value {
  budget.spend(text.length / PARSED_CHARACTERS_PER_STEP);
  const [header, ...rows] = csvParseRows(new SourceFile("CSV", text).text).filter((row) => row.length > 1 || row[0]);
  if (!header) throw new ValueError("The header line is missing.");
  if (new Set(header).size < header.length) throw new ValueError("Two columns have the same name.");
  checkSize(rows.length * header.length * ITEM_SIZE);
  return rows.map((row, index) => {
    if (row.length !== header.length) {
      throw new ValueError(`Row ${index + 1} has ${row.length} fields, but the header has ${header.length}.`);
    }
    return new Map(header.map((name, column) => [name, row[column] ?? ""]));
  });
}
