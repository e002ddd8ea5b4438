import { createHash, createHmac } from "node:crypto";
import { bytesOf, textOf } from "../language/bytes.ts";
import { checkTextLength } from "../language/limits.ts";
import { type FunctionTable, fixed } from "../language/signature.ts";
import { type Callable, stringMap, type Value } from "../language/value.ts";
import { display } from "../language/verbs.ts";

export function split(separator: string, text: string): string[] {
  return separator === "" ? [...text] : text.split(separator);
}

export function join(separator: string, parts: readonly string[]): string {
  checkTextLength(parts.reduce((length, part) => length + part.length + separator.length, -separator.length));
  return parts.join(separator);
}

export function repeat(count: number, text: string): string {
  if (count < 0) throw new Error("the count must not be negative");
  checkTextLength(count * text.length);
  return text.repeat(count);
}

function replaceAll(old: string, replacement: string, text: string): string {
  return join(replacement, old === "" ? ["", ...text, ""] : text.split(old));
}

function trimPrefix(prefix: string, text: string): string {
  return text.startsWith(prefix) ? text.slice(prefix.length) : text;
}

function trimSuffix(suffix: string, text: string): string {
  return text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text;
}

function trimCharacters(characters: string, text: string): string {
  const [all, unwanted] = [[...text], new Set(characters)];
  const isKept = (character: string): boolean => !unwanted.has(character);
  return all.slice(all.findIndex(isKept), all.findLastIndex(isKept) + 1).join("");
}

export function textFunction(change: (text: string) => Value): Callable {
  return fixed(["string"], change);
}

export function digest(algorithm: string): Callable {
  return textFunction((text) => createHash(algorithm).update(bytesOf(text)).digest("hex"));
}

function encodeBase64(text: string): string {
  return bytesOf(text).toString("base64");
}

function decodeBase64(text: string): string {
  const digits = text.replace(/[\r\n]/g, "");
  if (digits.length % 4 !== 0 || !/^[\w+/-]*={0,2}$/.test(digits)) throw new Error("the text is not base64");
  return textOf(Buffer.from(digits, "base64"));
}

function splitTrimmed(separator: string, text: string): string[] {
  return text.trim() === "" ? [] : split(separator, text.trim());
}

function splitToMap(between: string, within: string, text: string): Value {
  const pairs = splitTrimmed(between, text)
    .map((pair) => pair.split(within))
    .filter((parts) => parts.length > 1);
  return stringMap(pairs.map(([key = "", ...rest]) => [key, rest.join(within)]));
}

/** Leaves empty lines empty. */
function indent(width: number, text: string): string {
  const margin = repeat(width, " ");
  return join(
    "\n",
    text.split("\n").map((line) => line && margin + line),
  );
}

export const TEXT_FUNCTIONS = {
  toLower: textFunction((text) => text.toLowerCase()),
  toUpper: textFunction((text) => text.toUpperCase()),
  toTitle: textFunction((text) => text.replace(/(?<![\p{L}\p{N}_])\p{L}/gu, (letter) => letter.toUpperCase())),
  trimSpace: textFunction((text) => text.trim()),
  trim: fixed(["string", "string"], trimCharacters),
  trimPrefix: fixed(["string", "string"], trimPrefix),
  trimSuffix: fixed(["string", "string"], trimSuffix),
  replaceAll: fixed(["string", "string", "string"], replaceAll),
  split: fixed(["string", "string"], splitTrimmed),
  splitToMap: fixed(["string", "string", "string"], splitToMap),
  join: fixed(["string", "list"], (separator, parts) => join(separator, parts.map(display))),
  indent: fixed(["int", "string"], indent),
  base64Encode: textFunction(encodeBase64),
  base64URLEncode: textFunction((text) => encodeBase64(text).replaceAll("+", "-").replaceAll("/", "_")),
  base64Decode: textFunction(decodeBase64),
  base64URLDecode: textFunction(decodeBase64),
  md5sum: digest("md5"),
  sha256Hex: digest("sha256"),
  hmacSHA256Hex: fixed(["string", "string"], (message, key) =>
    createHmac("sha256", bytesOf(key)).update(bytesOf(message)).digest("hex"),
  ),
} satisfies FunctionTable;
