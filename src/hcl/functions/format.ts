import { quote, ValueError } from "../error.ts";
import type { CallContext } from "../evaluation/scope.ts";
import { checkSize } from "../values/size.ts";
import {
  asBool,
  asExactNumber,
  asList,
  asNumber,
  asString,
  isNumber,
  isSequence,
  mismatch,
  type Value,
} from "../values/value.ts";
import { asIs, type FunctionTable, variadic } from "./define.ts";
import { encodeJson } from "./encodings.ts";
import { characters } from "./strings.ts";

interface Verb {
  letter: string;
  flags: string;
  precision: number | undefined;
}

const VERB =
  /%(?<flags>[-+# 0]{0,8})(?<width>\d{0,8})(?:\.(?<precision>\d{0,2}))?(?:\[(?<index>\d{1,4})\])?(?<letter>.?)/gsu;
const INTEGER_BASES = new Map([
  ["d", { base: 10, prefix: "" }],
  ["b", { base: 2, prefix: "0b" }],
  ["o", { base: 8, prefix: "0" }],
  ["x", { base: 16, prefix: "0x" }],
]);

export const FORMAT_FUNCTIONS: FunctionTable = {
  format: variadic(1, asIs, ([layout = null, ...args], context) => format(asString(layout), args, context)),
  formatlist: variadic(1, asIs, ([layout = null, ...args], context) => formatList(asString(layout), args, context)),
};

function formatList(layout: string, args: Value[], context: CallContext): Value {
  const lengths = new Set(args.filter(isSequence).map((list) => asList(list).length));
  if (lengths.size > 1) throw new ValueError("All the lists must have the same length.");
  const [length = 1] = lengths;
  return Array.from({ length }, (_, index) => {
    const row = args.map((arg) => (isSequence(arg) ? (asList(arg)[index] ?? null) : arg));
    context.budget.spendOn([layout, ...row]);
    return format(layout, row, context);
  });
}

function format(layout: string, args: Value[], context: CallContext): string {
  let result = "";
  let copied = 0;
  let next = 0;
  let used = 0;
  for (const match of layout.matchAll(VERB)) {
    const { flags = "", width, precision, index, letter = "" } = match.groups ?? {};
    context.budget.spend(1);
    result += layout.slice(copied, match.index);
    copied = match.index + match[0].length;
    if (letter === "%") {
      result += "%";
      continue;
    }
    if (index !== undefined) next = Number(index) - 1;
    const value = args[next++];
    if (value === undefined) throw new ValueError(`There is no argument for ${quote(match[0])}.`);
    used = Math.max(used, next);
    context.budget.spendOn(value);
    const verb = { letter, flags, precision: precision === undefined ? undefined : Number(precision) };
    result += pad(formatValue(value, verb, context), Number(width), verb, context);
    checkSize(result.length);
  }
  if (used < args.length) throw new ValueError(`The format uses ${used} of the ${args.length} arguments.`);
  return result + layout.slice(copied);
}

function formatValue(value: Value, verb: Verb, context: CallContext): string {
  const { letter, flags, precision } = verb;
  if (letter === "v") {
    if (flags.includes("#")) return encodeJson(value);
    if (isNumber(value)) return formatFloat(Number(value), { ...verb, letter: "g" });
    return typeof value === "string" ? value : encodeJson(value);
  }
  if (letter === "s" || letter === "q") {
    const whole = asString(value);
    const text = precision ? characters(whole, context).slice(0, precision).join("") : whole;
    return letter === "q" ? encodeJson(text) : text;
  }
  if (letter === "t") return String(asBool(value));
  if (/^[eEfgG]$/.test(letter)) return formatFloat(asNumber(value), verb);
  return formatInteger(value, verb);
}

function formatInteger(value: Value, { letter, flags, precision }: Verb): string {
  const notation = INTEGER_BASES.get(letter === "X" ? "x" : letter);
  if (!notation) throw new ValueError(`${quote(`%${letter}`)} is not a format verb. Write %% for a percent sign.`);
  const number = asExactNumber(value);
  if (!Number.isInteger(Number(number))) throw mismatch("a whole number", value);
  const digits = BigInt(number).toString(notation.base).replace("-", "");
  const text = (flags.includes("#") ? notation.prefix : "") + digits.padStart(precision ?? 0, "0");
  return sign(number, flags) + (letter === "X" ? text.toUpperCase() : text);
}

function formatFloat(number: number, { letter, flags, precision }: Verb): string {
  const size = Math.abs(number);
  let text: string;
  if (letter === "f") text = toFixedHalfEven(size, precision ?? 6);
  else if (letter.toLowerCase() === "e") text = size.toExponential(precision ?? 6);
  else text = toGeneral(size, precision);
  text = text.replace(/e([+-])(\d)$/, "e$10$2");
  return sign(number, flags) + (letter === "E" || letter === "G" ? text.toUpperCase() : text);
}

/** Go rounds an exact half to the even digit, where `toFixed` rounds it up. */
function toFixedHalfEven(size: number, precision: number): string {
  const scaled = size * 10 ** precision;
  return (scaled % 2 === 0.5 ? Math.floor(scaled) / 10 ** precision : size).toFixed(precision);
}

function toGeneral(size: number, precision: number | undefined): string {
  const rounded = precision === undefined ? size : Number(size.toPrecision(Math.max(precision, 1)));
  const exponent = Number(rounded.toExponential().split("e")[1]);
  return exponent < -4 || exponent >= (precision ?? 6) ? rounded.toExponential() : String(rounded);
}

function sign(number: number | bigint, flags: string): string {
  if (number < 0) return "-";
  return ["+", " "].find((flag) => flags.includes(flag)) ?? "";
}

function pad(text: string, width: number, { letter, flags }: Verb, context: CallContext): string {
  if (width === 0) return text;
  checkSize(width);
  context.budget.spend(width);
  const missing = Math.max(0, width - characters(text, context).length);
  if (flags.includes("-")) return text + " ".repeat(missing);
  if (!flags.includes("0")) return " ".repeat(missing) + text;
  const signLength = /^[-+ ]/.test(text) && !"sqv".includes(letter) ? 1 : 0;
  return text.slice(0, signLength) + "0".repeat(missing) + text.slice(signLength);
}
