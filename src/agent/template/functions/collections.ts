import { checkListLength } from "../language/limits.ts";
import { as, type FunctionTable, fixed, overloaded } from "../language/signature.ts";
import {
  checkWalkable,
  type Dictionary,
  isTrue,
  Struct,
  sortedEntries,
  typeNameOf,
  unwrapText,
  type Value,
} from "../language/value.ts";
import { readInteger } from "./numbers.ts";

export function fieldOf(value: Value, name: string): Value {
  const field = value instanceof Struct ? value.fields.get(name) : undefined;
  if (field === undefined) throw new Error(`${typeNameOf(value)} has no field ${name}`);
  return field;
}

/** An element is in the group of each of its labels. */
export function groupBy(elements: Value[], labelsOf: (element: Value) => string[]): Map<string, Value[]> {
  const groups = new Map<string, Value[]>();
  for (const element of elements) {
    for (const label of labelsOf(element)) {
      const group = groups.get(label) ?? [];
      group.push(element);
      groups.set(label, group);
    }
  }
  return groups;
}

/** From `start` up or down to, but without, `end`. */
export function sequence(start: number, end: number, step: number): bigint[] {
  const length = step === 0 ? 0 : Math.max(0, Math.ceil((end - start) / step));
  checkListLength(length);
  return Array.from({ length }, (_, position) => BigInt(start + position * step));
}

function mergeWalkable(target: Dictionary, source: Dictionary, override: boolean): void {
  for (const [key, value] of source) {
    const present = target.get(key) ?? null;
    if (present instanceof Map && value instanceof Map) mergeWalkable(present, value, override);
    else if (override || !isTrue(present)) target.set(key, value);
  }
}

/** Changes `target`, at any depth. Without `override`, only its empty or absent entries are filled. */
export function mergeInto(target: Dictionary, sources: Dictionary[], override: boolean): Dictionary {
  checkWalkable(sources);
  for (const source of sources) mergeWalkable(target, source, override);
  return target;
}

/** A test for the elements of a list, or the parts of a text. */
function within(operand: Value): (needle: Value) => boolean {
  const collection = unwrapText(operand);
  const elements = new Set(Array.isArray(collection) ? collection.map(unwrapText) : []);
  return (needle) => {
    const wanted = unwrapText(needle);
    return typeof collection === "string" && typeof wanted === "string"
      ? collection.includes(wanted)
      : elements.has(wanted);
  };
}

function bound(value: Value): number {
  return typeof value === "bigint" ? Number(value) : Number(readInteger(as("string", value)));
}

export const COLLECTION_FUNCTIONS: FunctionTable = {
  in: fixed(["any", "any"], (collection, needle) => within(collection)(needle)),
  contains: fixed(["any", "any"], (needle, collection) => within(collection)(needle)),
  containsAll: fixed(["list", "any"], (needles, collection) => needles.every(within(collection))),
  containsAny: fixed(["list", "any"], (needles, collection) => needles.some(within(collection))),
  containsNone: fixed(["list", "any"], (needles, collection) => !needles.some(within(collection))),
  containsNotAll: fixed(["list", "any"], (needles, collection) => !needles.every(within(collection))),
  loop: overloaded({
    1: fixed(["any"], (end) => sequence(0, bound(end), 1)),
    2: fixed(["any", "any"], (start, end) => sequence(bound(start), bound(end), 1)),
  }),
  mergeMap: fixed(["map", "map"], (target, source) => mergeInto(target, [source], false)),
  mergeMapWithOverride: fixed(["map", "map"], (target, source) => mergeInto(target, [source], true)),
};

/** A place for one rendering to keep values in. */
export function createScratch(): Struct {
  const values: Dictionary = new Map();
  const put = (map: Dictionary, key: string, value: Value, replace: boolean): string => {
    if (replace || !map.has(key)) map.set(key, value);
    return "";
  };
  const mapAt = (key: string): Dictionary => {
    put(values, key, new Map(), false);
    return as("map", values.get(key) ?? null);
  };
  const methods: FunctionTable = {
    Key: fixed(["string"], (key) => values.has(key)),
    Get: fixed(["string"], (key) => values.get(key) ?? null),
    Set: fixed(["string", "any"], (key, value) => put(values, key, value, true)),
    SetX: fixed(["string", "any"], (key, value) => put(values, key, value, false)),
    MapSet: fixed(["string", "string", "any"], (name, key, value) => put(mapAt(name), key, value, true)),
    MapSetX: fixed(["string", "string", "any"], (name, key, value) => put(mapAt(name), key, value, false)),
    MapValues: fixed(["string"], (name) =>
      sortedEntries(as("map", values.get(name) ?? null)).map(([, value]) => value),
    ),
  };
  return new Struct("Scratch", {}, { methods });
}
