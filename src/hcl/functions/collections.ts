import { ValueError, ValueLimitError } from "../error.ts";
import { member } from "../evaluation/reference.ts";
import type { CallContext } from "../evaluation/scope.ts";
import { ITEM_SIZE, MAX_RANGE_LENGTH } from "../limits.ts";
import { withoutRoundingNoise } from "../values/number.ts";
import { checkSize } from "../values/size.ts";
import { unify } from "../values/unify.ts";
import {
  asBool,
  asInteger,
  asList,
  asMap,
  asNumber,
  asString,
  compareValues,
  describe,
  distinct,
  isNumber,
  isSequence,
  sortedEntries,
  toJsonText,
  type Value,
  type ValueMap,
  ValueSet,
} from "../values/value.ts";
import { asIs, type FunctionTable, fixed, variadic } from "./define.ts";
import { characters } from "./strings.ts";

export const COLLECTION_FUNCTIONS: FunctionTable = {
  alltrue: fixed([asList], (items) => items.every(asBool)),
  anytrue: fixed([asList], (items) => items.some(asBool)),
  chunklist: fixed([asList, asInteger], (items, size) => chunk(unify(items), size)),
  coalesce: variadic(1, asIs, (values) => firstWhere(unify(values), (value) => value !== null, "null")),
  coalescelist: variadic(1, asIs, (lists) => firstWhere(lists, hasElements, "empty")),
  compact: fixed([asList], (items) => items.filter((item) => item !== null && item !== "").map(asString)),
  concat: variadic(1, asList, (lists) => lists.flat()),
  contains: fixed([asList, asIs], (items, value) => positionOf(items, value) >= 0),
  distinct: fixed([asList], (items) => distinct(unify(items))),
  element: fixed([asList, asInteger], (items, index) => member(items, wrap(index, items.length))),
  flatten: fixed([asList], flatten),
  index: fixed([asList, asIs], index),
  keys: fixed([asMap], (map) => sortedEntries(map).map(([key]) => key)),
  length: fixed([asIs], length),
  lookup: fixed([asMap, asString, asIs], (map, key, fallback) => (map.has(key) ? member(map, key) : fallback)),
  merge: variadic(0, asIs, (maps) => new Map(maps.flatMap((map) => (map === null ? [] : [...asMap(map)])))),
  range: { ...variadic(1, asNumber, range), maxArgs: 3 },
  reverse: fixed([asIs], reverse),
  setintersection: variadic(1, asList, (lists) => filterFirst(lists, true)),
  setproduct: variadic(2, asIs, product),
  setsubtract: fixed([asList, asList], (kept, removed) => filterFirst([kept, removed], false)),
  setunion: variadic(1, asList, (lists) => new ValueSet(unify(lists.flat()))),
  slice: fixed([asList, asInteger, asInteger], slice),
  sort: fixed([asList], (items) => items.map(asString).sort(compareValues)),
  values: fixed([asMap], (map) => sortedEntries(map).map(([, value]) => value)),
  zipmap: fixed([asList, asList], zip),
};

function chunk(items: Value[], size: number): Value {
  if (size < 0) throw new ValueError("The size cannot be negative.");
  const step = size || items.length;
  const chunks: Value[] = [];
  for (let start = 0; start < items.length; start += step) chunks.push(items.slice(start, start + step));
  return chunks;
}

function firstWhere(values: Value[], suits: (value: Value) => boolean, otherwise: string): Value {
  const found = values.find(suits);
  if (found === undefined) throw new ValueError(`Every argument is ${otherwise}.`);
  return found;
}

function hasElements(list: Value): boolean {
  return list !== null && asList(list).length > 0;
}

function positionOf(items: Value[], value: Value): number {
  return items.map(toJsonText).indexOf(toJsonText(value));
}

function wrap(index: number, length: number): number {
  return length === 0 ? index : ((index % length) + length) % length;
}

function flatten(items: Value[]): Value[] {
  return items.flatMap((item) => (isSequence(item) ? flatten(asList(item)) : [item]));
}

/** Given a number, Nomad returns the element there. Its manual describes a search, which serves for other values. */
function index(items: Value[], key: Value): Value {
  if (isNumber(key)) return member(items, key);
  const position = positionOf(items, key);
  if (position < 0) throw new ValueError(`The list does not hold ${describe(key)}.`);
  return position;
}

function length(value: Value, context: CallContext): number {
  if (typeof value === "string") return characters(value, context).length;
  return value instanceof Map ? value.size : asList(value).length;
}

function range(args: number[]): Value {
  const [start = 0, end = 0, step = end < start ? -1 : 1] = args.length === 1 ? [0, ...args] : args;
  if (step === 0 || (end - start) * step < 0) throw new ValueError("The step must lead from the start to the end.");
  const numbers: number[] = [];
  for (let next = start; step > 0 ? next < end : next > end; next = withoutRoundingNoise(next + step)) {
    if (numbers.push(next) > MAX_RANGE_LENGTH) {
      throw new ValueLimitError(`This gives more than the limit of ${MAX_RANGE_LENGTH} numbers.`);
    }
  }
  return numbers;
}

function reverse(value: Value, context: CallContext): Value {
  return typeof value === "string" ? characters(value, context).reverse().join("") : asList(value).toReversed();
}

/** The elements of the first list that are in all the others, or in none of them. */
function filterFirst(lists: Value[][], wanted: boolean): ValueSet {
  const unified = unify(lists.flat()).values();
  const [first = [], ...others] = lists.map((list) => list.map(() => unified.next().value ?? null));
  let kept = new Map(first.map((item) => [toJsonText(item), item]));
  for (const other of others) {
    const identities = new Set(other.map(toJsonText));
    kept = new Map([...kept].filter(([identity]) => identities.has(identity) === wanted));
  }
  return new ValueSet([...kept.values()]);
}

function product(collections: Value[], { budget }: CallContext): Value {
  const lists = collections.map((collection) => unify(asList(collection)));
  if (lists.some((list) => list.length === 0)) return [];
  const count = lists.reduce((total, list) => total * list.length, 1);
  checkSize(count * lists.length * ITEM_SIZE);
  const rows = Array.from({ length: count }, (_, row) => {
    let stride = count;
    return lists.map((list) => {
      stride /= list.length;
      return list[Math.floor(row / stride) % list.length] ?? null;
    });
  });
  budget.spendOn(rows);
  return collections.some((collection) => collection instanceof ValueSet) ? new ValueSet(rows) : rows;
}

function slice(items: Value[], start: number, end: number): Value {
  if (start < 0 || start > end || end > items.length) {
    throw new ValueError(`Cannot take elements ${start} to ${end} from a list of ${items.length}.`);
  }
  return items.slice(start, end);
}

function zip(keys: Value[], values: Value[]): ValueMap {
  if (keys.length !== values.length) throw new ValueError(`There are ${keys.length} keys for ${values.length} values.`);
  return new Map(keys.map((key, position) => [asString(key), values[position] ?? null]));
}
