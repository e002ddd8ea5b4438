import { quote, ValueError } from "../error.ts";
import { formatNumber, parseNumber } from "./number.ts";

export type Primitive = string | number | bigint | boolean;

/** Objects are maps, so that `__proto__` is a key like any other. A value never changes once made. */
export type Value = null | Primitive | Value[] | ValueSet | ValueMap;
export type ValueMap = Map<string, Value>;

/** Distinct values in a fixed order. Unlike a list's, its elements are their own keys in a `for`. */
export class ValueSet {
  readonly items: Value[];

  constructor(values: Value[]) {
    this.items = distinct(values).sort(compareValues);
  }
}

export function isPrimitive(value: Value): value is Primitive {
  return typeof value !== "object";
}

export function isNumber(value: Value): value is number | bigint {
  return typeof value === "number" || typeof value === "bigint";
}

export function isSequence(value: Value): value is Value[] | ValueSet {
  return Array.isArray(value) || value instanceof ValueSet;
}

export function describe(value: Value): string {
  if (typeof value === "string") return quote(value);
  if (value === null || isPrimitive(value)) return String(value);
  if (value instanceof Map) return "an object";
  return Array.isArray(value) ? "a list" : "a set";
}

export function mismatch(wanted: string, value: Value): ValueError {
  return new ValueError(`Expected ${wanted}, but got ${describe(value)}.`);
}

export function asString(value: Value): string {
  if (!isPrimitive(value)) throw mismatch("a string", value);
  return isNumber(value) ? formatNumber(value) : String(value);
}

export function asExactNumber(value: Value): number | bigint {
  if (typeof value === "string") return parseNumber(value);
  if (!isNumber(value)) throw mismatch("a number", value);
  return value;
}

export function asNumber(value: Value): number {
  return Number(asExactNumber(value));
}

export function asInteger(value: Value): number {
  const number = asNumber(value);
  if (!Number.isInteger(number)) throw mismatch("a whole number", value);
  return number;
}

export function asBool(value: Value): boolean {
  if (value === true || value === "true" || value === "1") return true;
  if (value === false || value === "false" || value === "0") return false;
  throw mismatch("true or false", value);
}

export function asList(value: Value): Value[] {
  if (!isSequence(value)) throw mismatch("a list", value);
  return Array.isArray(value) ? value : value.items;
}

export function asMap(value: Value): ValueMap {
  if (!(value instanceof Map)) throw mismatch("an object", value);
  return value;
}

export function sortedEntries(map: ValueMap): [string, Value][] {
  return [...map].sort(([left], [right]) => compareValues(left, right));
}

/** The keys and values that a `for` or a dynamic block visits, in order. */
export function elementsOf(collection: Value): [Value, Value][] {
  if (collection instanceof Map) return sortedEntries(collection);
  if (collection instanceof ValueSet) return collection.items.map((item) => [item, item]);
  if (!Array.isArray(collection)) throw mismatch("a list, a set or an object", collection);
  return collection.map((item, index) => [index, item]);
}

/** Compact JSON with sorted keys. Equal values give equal text, so it also serves as a value's identity. */
export function toJsonText(value: Value): string {
  if (isNumber(value)) return formatNumber(value);
  if (isSequence(value)) return `[${asList(value).map(toJsonText).join(",")}]`;
  if (!(value instanceof Map)) return JSON.stringify(value);
  const members = sortedEntries(value).map(([key, item]) => `${JSON.stringify(key)}:${toJsonText(item)}`);
  return `{${members.join(",")}}`;
}

/** The value as `JSON.parse` would give it. */
export function toPlain(value: Value): unknown {
  if (isSequence(value)) return asList(value).map(toPlain);
  if (value instanceof Map) return toPlainObject(value);
  return typeof value === "bigint" ? Number(value) : value;
}

export function toPlainObject(map: ValueMap): Record<string, unknown> {
  return Object.fromEntries([...map].map(([key, item]) => [key, toPlain(item)]));
}

export function areEqual(left: Value, right: Value): boolean {
  return left === right || toJsonText(left) === toJsonText(right);
}

export function distinct(values: Value[]): Value[] {
  return [...new Map(values.map((value) => [toJsonText(value), value])).values()];
}

/** Orders strings, numbers and booleans. Collections keep the order they came in. */
export function compareValues(left: Value, right: Value): number {
  if (!isPrimitive(left) || !isPrimitive(right)) return Number(isPrimitive(right)) - Number(isPrimitive(left));
  if (left === right) return 0;
  return left < right ? -1 : 1;
}
