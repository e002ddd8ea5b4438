import { ValueError } from "../error.ts";
import type { CallContext } from "../evaluation/scope.ts";
import { ITEM_SIZE } from "../limits.ts";
import { checkSize } from "../values/size.ts";
import { asInteger, asList, asString, type Value } from "../values/value.ts";
import { asIs, type FunctionTable, fixed, variadic } from "./define.ts";

/** A character as a reader sees it: a flag, or a base with its accents, skin tones and joined emoji. */
const CHARACTER = /\r\n|\p{RI}{2}|.(?:[\p{M}\p{Emoji_Modifier}]|\u200D\p{Extended_Pictographic}?){0,32}/gsu;

/** Handling characters one by one is slower than handling a string whole. */
const CHARACTERS_PER_STEP = 4;

export const STRING_FUNCTIONS: FunctionTable = {
  chomp: fixed([asString], (text) => text.slice(0, trimmedLength(text, new Set("\r\n")))),
  endswith: fixed([asString, asString], (text, suffix) => text.endsWith(suffix)),
  indent: fixed([asInteger, asString], indent),
  join: variadic(2, asIs, ([separator = null, ...lists]) =>
    join(lists.flatMap(asList).map(asString), asString(separator)),
  ),
  lower: fixed([asString], (text) => text.toLowerCase()),
  replace: fixed([asString, asString, asString], replace),
  split: fixed([asString, asString], (separator, text) => split(text, separator)),
  startswith: fixed([asString, asString], (text, prefix) => text.startsWith(prefix)),
  strcontains: fixed([asString, asString], (text, part) => text.includes(part)),
  strlen: fixed([asString], (text, context) => characters(text, context).length),
  strrev: fixed([asString], (text, context) => characters(text, context).reverse().join("")),
  substr: fixed([asString, asInteger, asInteger], substring),
  title: fixed([asString], (text) => text.replace(/(?<![\p{L}\p{N}_])\p{Ll}/gu, upper)),
  trim: fixed([asString, asString], trim),
  trimprefix: fixed([asString, asString], (text, prefix) =>
    text.startsWith(prefix) ? text.slice(prefix.length) : text,
  ),
  trimspace: fixed([asString], (text) => text.trim()),
  trimsuffix: fixed([asString, asString], trimSuffix),
  upper: fixed([asString], upper),
};

export function characters(text: string, { budget }: CallContext): string[] {
  budget.spend(text.length / CHARACTERS_PER_STEP);
  return text.match(CHARACTER) ?? [];
}

/** Letter by letter, as in Nomad: "ß" has no single capital, and stays. */
function upper(text: string): string {
  return text.replace(/[^ß]+/g, (run) => run.toUpperCase());
}

function split(text: string, separator: string): string[] {
  if (separator !== "") return text.split(separator);
  checkSize(text.length * ITEM_SIZE);
  return Array.from(text);
}

function join(items: string[], separator: string): string {
  checkSize((items.length - 1) * separator.length);
  return items.join(separator);
}

function replace(text: string, search: string, replacement: string, { budget }: CallContext): string {
  const pieces = search === "" ? ["", ...split(text, ""), ""] : split(text, search);
  budget.spend(pieces.length / CHARACTERS_PER_STEP);
  return join(pieces, replacement);
}

function indent(spaces: number, text: string, context: CallContext): string {
  if (spaces < 0) throw new ValueError("The number of spaces cannot be negative.");
  checkSize(spaces);
  return replace(text, "\n", `\n${" ".repeat(spaces)}`, context);
}

function substring(text: string, offset: number, length: number, context: CallContext): Value {
  const rest = characters(text, context).slice(offset);
  return (length < 0 ? rest : rest.slice(0, length)).join("");
}

function trim(text: string, cutset: string, { budget }: CallContext): string {
  budget.spend(text.length / CHARACTERS_PER_STEP);
  const cut = new Set(cutset);
  const points = Array.from(text);
  const start = points.findIndex((point) => !cut.has(point));
  return start < 0 ? "" : points.slice(start, trimmedLength(points, cut)).join("");
}

function trimmedLength(items: ArrayLike<string>, cut: Set<string>): number {
  let length = items.length;
  while (length > 0 && cut.has(items[length - 1] ?? "")) length--;
  return length;
}

function trimSuffix(text: string, suffix: string): string {
  return text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text;
}
