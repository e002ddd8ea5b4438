import { bytesOf } from "./bytes.ts";
import { formatFloat } from "./float-format.ts";
import { checkTextLength } from "./limits.ts";
import { SIMPLE_ESCAPES } from "./literals.ts";
import { checkWalkable, Struct, sortedEntries, typeNameOf, unwrapText, type Value } from "./value.ts";

/** One `%` directive of Go's fmt. */
export interface Directive {
  readonly verb: string;
  readonly flags: string;
  readonly width?: number | undefined;
  readonly precision?: number | undefined;
}

const ESCAPE_LETTERS = new Map([...SIMPLE_ESCAPES].map(([letter, character]) => [character, letter]));
const UNPRINTABLE = /[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/u;

export function hex(code: number, length: number): string {
  return code.toString(16).padStart(length, "0");
}

/** As Go's `%q`. */
export function quote(text: string, mark = '"', asciiOnly = false): string {
  const escaped = text.replace(/[^ -~]|["'\\]/gu, (character) => {
    const letter = character === mark ? mark : ESCAPE_LETTERS.get(character);
    if (letter) return `\\${letter}`;
    const code = character.codePointAt(0) ?? 0;
    if (!UNPRINTABLE.test(character) && (code < 0x80 || !asciiOnly)) return character;
    const bytes = bytesOf(character);
    if (bytes.length === 1) return `\\x${bytes.toString("hex")}`;
    return code > 0xffff ? `\\U${hex(code, 8)}` : `\\u${hex(code, 4)}`;
  });
  return mark + escaped + mark;
}

function pad(text: string, { flags, width }: Directive, filler = flags.includes("0") ? "0" : " "): string {
  if (width === undefined) return text;
  const missing = Math.max(0, width - [...text].length);
  return flags.includes("-") ? text + " ".repeat(missing) : filler.repeat(missing) + text;
}

/** Zeros go between the sign and the digits. */
function padNumber(negative: boolean, prefix: string, digits: string, directive: Directive, zeros: boolean): string {
  const { flags, width = 0 } = directive;
  const positiveSign = flags.includes("+") ? "+" : flags.includes(" ") ? " " : "";
  const sign = negative ? "-" : positiveSign;
  const filled =
    zeros && flags.includes("0") && !flags.includes("-") ? digits.padStart(width - sign.length, "0") : digits;
  return pad(sign + prefix + filled, directive, " ");
}

const BASES = new Map([
  ["v", { base: 10, prefix: "" }],
  ["d", { base: 10, prefix: "" }],
  ["b", { base: 2, prefix: "0b" }],
  ["o", { base: 8, prefix: "0" }],
  ["O", { base: 8, prefix: "0o" }],
  ["x", { base: 16, prefix: "0x" }],
  ["X", { base: 16, prefix: "0X" }],
]);

function formatInteger(value: bigint, directive: Directive): string | null {
  const { verb, flags, precision } = directive;
  const character = value >= 0 && value <= 0x10ffff ? String.fromCodePoint(Number(value)) : "\ufffd";
  if (verb === "c") return pad(character, directive);
  if (verb === "q") return pad(quote(character, "'", flags.includes("+")), directive);
  if (verb === "U") return pad(`U+${hex(Number(value), 4).toUpperCase()}`, directive);

  const notation = BASES.get(verb);
  if (!notation) return null;
  const digits = (value < 0 ? -value : value).toString(notation.base).padStart(precision ?? 0, "0");
  const prefix = flags.includes("#") || verb === "O" ? notation.prefix : "";
  return padNumber(value < 0, prefix, verb === "X" ? digits.toUpperCase() : digits, directive, precision === undefined);
}

function formatReal(value: number, directive: Directive): string | null {
  const { verb, precision } = directive;
  const style = verb === "v" ? "g" : verb.toLowerCase();
  if (style !== "e" && style !== "f" && style !== "g") return null;
  const text = formatFloat(value, style, precision);
  if (!Number.isFinite(value)) return pad(text, directive, " ");
  const magnitude = text.replace(/^-/, "");
  return padNumber(text.startsWith("-"), "", /[EG]/.test(verb) ? magnitude.toUpperCase() : magnitude, directive, true);
}

function formatString(whole: string, directive: Directive): string | null {
  const { verb, flags, precision } = directive;
  const text = precision === undefined ? whole : [...whole].slice(0, precision).join("");
  const alternate = flags.includes("#");
  if (verb === "s" || (verb === "v" && !alternate)) return pad(text, directive);
  if (verb === "q" && alternate && !/[`\p{Cc}]/u.test(text)) return pad(`\`${text}\``, directive);
  if (verb === "q" || verb === "v") return pad(quote(text, '"', flags.includes("+")), directive);
  if (verb !== "x" && verb !== "X") return null;

  const prefix = alternate ? "0x" : "";
  const digits = bytesOf(whole).subarray(0, precision).toString("hex");
  const spaced = prefix + (flags.includes(" ") ? digits.replace(/..(?!$)/g, `$& ${prefix}`) : digits);
  return pad(verb === "X" ? spaced.toUpperCase() : spaced, directive);
}

/** Null if the verb does not suit the value. */
function formatScalar(value: boolean | bigint | number | string, directive: Directive): string | null {
  if (typeof value === "string") return formatString(value, directive);
  // With `%v` a plus asks for field names, not for a sign.
  const numeric = directive.verb === "v" ? { ...directive, flags: directive.flags.replaceAll("+", "") } : directive;
  if (typeof value === "bigint") return formatInteger(value, numeric);
  if (typeof value === "number") return formatReal(value, numeric);
  return directive.verb === "v" || directive.verb === "t" ? pad(String(value), directive) : null;
}

function formatNested(root: Value, directive: Directive): string {
  let length = 0;
  const format = (wrapped: Value): string => {
    const value = unwrapText(wrapped);
    if (value === null) return "<nil>";
    if (Array.isArray(value)) return `[${value.map(format).join(" ")}]`;
    if (value instanceof Map) {
      const entries = sortedEntries(value).map(([key, entry]) => `${format(key)}:${format(entry)}`);
      return `map[${entries.join(" ")}]`;
    }
    if (value instanceof Struct) {
      const named = directive.flags.includes("+");
      return `{${[...value.fields].map(([name, field]) => (named ? `${name}:` : "") + format(field)).join(" ")}}`;
    }
    const text = formatScalar(value, directive) ?? `%!${directive.verb}(${typeNameOf(value)}=${display(value)})`;
    length += text.length;
    checkTextLength(length);
    return text;
  };
  return format(root);
}

export function formatValue(value: Value, directive: Directive): string {
  if (directive.verb === "T") return pad(typeNameOf(value), directive);
  if (value === null) return directive.verb === "v" ? pad("<nil>", directive) : `%!${directive.verb}(<nil>)`;
  checkWalkable(value);
  return formatNested(value, directive);
}

/** As Go's `%v`. */
export function display(value: Value): string {
  return typeof value === "string" ? value : formatValue(value, { verb: "v", flags: "" });
}
