import { bytesOf, textOf } from "./bytes.ts";
import { sprint, sprintf } from "./printf.ts";
import { as, type FunctionTable, fixed, variadic } from "./signature.ts";
import { type Callable, entryOf, isTrue, typeNameOf, unwrapText, type Value, zeroOf } from "./value.ts";
import { display, hex } from "./verbs.ts";

function incompatible(left: Value, right: Value): Error {
  return new Error(`incompatible types for comparison: ${typeNameOf(left)} and ${typeNameOf(right)}`);
}

function equal(leftOperand: Value, rightOperand: Value): boolean {
  const [left, right] = [unwrapText(leftOperand), unwrapText(rightOperand)];
  if (left === null || right === null) return left === right;
  const isCollection = Array.isArray(left) || left instanceof Map;
  if (isCollection || typeNameOf(left) !== typeNameOf(right)) throw incompatible(left, right);
  return left === right;
}

function less(leftOperand: Value, rightOperand: Value): boolean {
  const [left, right] = [unwrapText(leftOperand), unwrapText(rightOperand)];
  if (typeof left === "string" && typeof right === "string") return left < right;
  if (typeof left === "bigint" && typeof right === "bigint") return left < right;
  if (typeof left === "number" && typeof right === "number") return left < right;
  throw incompatible(left, right);
}

function lengthOf(operand: Value): number {
  const value = unwrapText(operand);
  if (typeof value === "string") return bytesOf(value).length;
  if (Array.isArray(value)) return value.length;
  if (value instanceof Map) return value.size;
  throw new Error(`${typeNameOf(value)} has no length`);
}

function elementOf(operand: Value, key: Value): Value {
  const collection = unwrapText(operand);
  if (collection instanceof Map) return entryOf(collection, as("string", key)) ?? zeroOf(collection);
  if (typeof collection !== "string" && !Array.isArray(collection)) {
    throw new Error(`cannot index ${typeNameOf(collection)}`);
  }
  const position = as("int", key);
  if (position < 0 || position >= lengthOf(collection)) throw new Error(`index out of range: ${position}`);
  return Array.isArray(collection) ? (collection[position] ?? null) : BigInt(bytesOf(collection).readUInt8(position));
}

export function slice(operand: Value, bounds: number[]): Value {
  const collection = unwrapText(operand);
  if (typeof collection !== "string" && !Array.isArray(collection)) {
    throw new Error(`cannot slice ${typeNameOf(collection)}`);
  }
  if (bounds.length > 3) throw new Error(`too many slice indexes: ${bounds.length}`);
  const length = lengthOf(collection);
  const [start = 0, end = length, capacity = length] = bounds;
  if (start < 0 || start > end || end > capacity || capacity > length) {
    throw new Error(`slice bounds out of range: ${start} to ${end} of ${length}`);
  }
  return Array.isArray(collection) ? collection.slice(start, end) : textOf(bytesOf(collection).subarray(start, end));
}

const HTML_ESCAPES = new Map([
  ["<", "&lt;"],
  [">", "&gt;"],
  ["&", "&amp;"],
  ["'", "&#39;"],
  ['"', "&#34;"],
  ["\0", "\ufffd"],
]);

function escapeHtml(text: string): string {
  return text.replace(/[<>&'"\0]/g, (character) => HTML_ESCAPES.get(character) ?? character);
}

function escapeScript(text: string): string {
  return text
    .replace(/[\\'"]/g, "\\$&")
    .replace(/[<>&=\p{C}\u2028\u2029]/gu, (character) => `\\u${hex(character.codePointAt(0) ?? 0, 4).toUpperCase()}`);
}

function escapeQuery(text: string): string {
  return bytesOf(text)
    .toString("latin1")
    .replace(/[^\w.~-]/g, (byte) => (byte === " " ? "+" : `%${hex(byte.charCodeAt(0), 2).toUpperCase()}`));
}

function escaper(escapeText: (text: string) => string): Callable {
  return (values) => escapeText(sprint(values.map((value) => value ?? "<no value>")));
}

/** Go's predefined functions, but for `and` and `or`, which stop early and so belong to the evaluator. */
export const BUILTINS: FunctionTable = {
  not: fixed(["any"], (value) => !isTrue(value)),
  eq: variadic(["any", "any"], "any", (value, first, others) => [first, ...others].some((to) => equal(value, to))),
  ne: fixed(["any", "any"], (left, right) => !equal(left, right)),
  lt: fixed(["any", "any"], less),
  le: fixed(["any", "any"], (left, right) => less(left, right) || equal(left, right)),
  gt: fixed(["any", "any"], (left, right) => less(right, left)),
  ge: fixed(["any", "any"], (left, right) => !less(left, right)),
  len: fixed(["any"], (value) => BigInt(lengthOf(value))),
  index: variadic(["any"], "any", (collection, keys) => keys.reduce(elementOf, collection)),
  slice: variadic(["any"], "int", slice),
  print: sprint,
  println: (values) => `${values.map(display).join(" ")}\n`,
  printf: variadic(["string"], "any", sprintf),
  html: escaper(escapeHtml),
  js: escaper(escapeScript),
  urlquery: escaper(escapeQuery),
  call: variadic(["any"], "any", (value) => {
    // No function hands a function to a template, so every possible operand is the wrong one.
    throw new Error(`${typeNameOf(value)} is not a function`);
  }),
};
