import { posix } from "node:path";
import { bytesOf, textOf } from "../language/bytes.ts";
import { type FunctionTable, fixed } from "../language/signature.ts";
import { stringMap, type Value } from "../language/value.ts";
import { display, quote } from "../language/verbs.ts";
import { digest, join, repeat, split, TEXT_FUNCTIONS, textFunction } from "./text.ts";

/** Sprig prints anything where it wants text, and leaves out nil. */
export function textsOf(values: Value): string[] {
  return (Array.isArray(values) ? values : [values]).filter((value) => value !== null).map(display);
}

function indent(width: number, text: string): string {
  const margin = repeat(width, " ");
  return margin + join(`\n${margin}`, text.split("\n"));
}

function cut(text: string, start: number, end?: number): string {
  return textOf(bytesOf(text).subarray(start, end));
}

/** The parts under the keys `_0`, `_1` and so on. A negative limit is none. */
function splitToFields(separator: string, limit: number, text: string): Value {
  const parts = split(separator, text);
  const kept =
    limit > 0 && parts.length > limit ? [...parts.slice(0, limit - 1), parts.slice(limit - 1).join(separator)] : parts;
  return stringMap(limit === 0 ? [] : kept.map((part, position) => [`_${position}`, part]));
}

function wordsOf(text: string): string[] {
  return text.split(/[\s_-]+|(?<=[\p{Ll}\d])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})/u);
}

export const SPRIG_TEXT_FUNCTIONS: FunctionTable = {
  upper: TEXT_FUNCTIONS.toUpper,
  lower: TEXT_FUNCTIONS.toLower,
  title: TEXT_FUNCTIONS.toTitle,
  trim: TEXT_FUNCTIONS.trimSpace,
  trimAll: TEXT_FUNCTIONS.trim,
  trimPrefix: TEXT_FUNCTIONS.trimPrefix,
  trimSuffix: TEXT_FUNCTIONS.trimSuffix,
  replace: TEXT_FUNCTIONS.replaceAll,
  b64enc: TEXT_FUNCTIONS.base64Encode,
  b64dec: TEXT_FUNCTIONS.base64Decode,
  sha1sum: digest("sha1"),
  sha256sum: digest("sha256"),
  sha512sum: digest("sha512"),
  nospace: textFunction((text) => text.replace(/\s/g, "")),
  snakecase: textFunction((text) => wordsOf(text).join("_").toLowerCase()),
  kebabcase: textFunction((text) => wordsOf(text).join("-").toLowerCase()),
  camelcase: textFunction((text) =>
    wordsOf(text)
      .map((word) => word.charAt(0).toUpperCase() + word.slice(1))
      .join(""),
  ),
  contains: fixed(["string", "string"], (part, text) => text.includes(part)),
  hasPrefix: fixed(["string", "string"], (prefix, text) => text.startsWith(prefix)),
  hasSuffix: fixed(["string", "string"], (suffix, text) => text.endsWith(suffix)),
  repeat: fixed(["int", "string"], repeat),
  trunc: fixed(["int", "string"], (length, text) => (length < 0 ? cut(text, length) : cut(text, 0, length))),
  substr: fixed(["int", "int", "string"], (start, end, text) =>
    cut(text, Math.max(start, 0), end < 0 ? undefined : end),
  ),
  indent: fixed(["int", "string"], indent),
  nindent: fixed(["int", "string"], (width, text) => `\n${indent(width, text)}`),
  quote: (values) =>
    join(
      " ",
      textsOf(values).map((text) => quote(text)),
    ),
  squote: (values) =>
    join(
      " ",
      textsOf(values).map((text) => `'${text}'`),
    ),
  cat: (values) => join(" ", textsOf(values)),
  join: fixed(["string", "any"], (separator, values) => join(separator, textsOf(values))),
  toString: fixed(["any"], display),
  toStrings: fixed(["any"], textsOf),
  splitList: fixed(["string", "string"], split),
  split: fixed(["string", "string"], (separator, text) => splitToFields(separator, -1, text)),
  splitn: fixed(["string", "int", "string"], splitToFields),
  base: textFunction((path) => posix.basename(path) || (path ? "/" : ".")),
  dir: textFunction((path) => posix.normalize(posix.dirname(`${path}_`))),
  ext: textFunction((path) => posix.extname(`_${path.slice(path.lastIndexOf("/") + 1)}`)),
};
