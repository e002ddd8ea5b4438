import { slice } from "../language/builtins.ts";
import { as, type FunctionTable, fixed, overloaded, variadic } from "../language/signature.ts";
import {
  checkWalkable,
  type Dictionary,
  entryOf,
  isTrue,
  sortedEntries,
  typeNameOf,
  unwrapText,
  type Value,
} from "../language/value.ts";
import { display, formatValue } from "../language/verbs.ts";
import { mergeInto, sequence } from "./collections.ts";
import { textsOf } from "./sprig-text.ts";

/** The same for values that are deeply equal. */
function identityOf(value: Value): string {
  const plain = unwrapText(value);
  return `${typeNameOf(plain)} ${formatValue(plain, { verb: "v", flags: "#" })}`;
}

function isEmpty(value: Value): boolean {
  return !isTrue(unwrapText(value));
}

function without(list: Value[], unwanted: Value[]): Value[] {
  const identities = new Set(unwanted.map(identityOf));
  return list.filter((element) => !identities.has(identityOf(element)));
}

function dictionary(values: Value[]): Dictionary {
  const map: Dictionary = new Map();
  for (let position = 0; position < values.length; position += 2) {
    const [key = null, value = ""] = values.slice(position, position + 2);
    map.set(display(key), value);
  }
  return map;
}

/** Its arguments are the keys, a fallback, and the map. */
function dig(args: Value[]): Value {
  if (args.length < 3) throw new Error(`wrong number of arguments: want at least 3, got ${args.length}`);
  let value = args.at(-1) ?? null;
  for (const key of args.slice(0, -2)) {
    const entry = entryOf(as("map", value), as("string", key));
    if (entry === undefined) return args.at(-2) ?? null;
    value = entry;
  }
  return value;
}

function copy(value: Value): Value {
  if (Array.isArray(value)) return value.map(copy);
  return value instanceof Map ? new Map([...value].map(([key, entry]) => [key, copy(entry)])) : value;
}

function kindOf(value: Value): string {
  if (value === null) return "invalid";
  if (Array.isArray(value)) return "slice";
  if (value instanceof Map) return "map";
  return typeof value === "object" ? "struct" : typeNameOf(value);
}

/** Counts from `start` to `end`, both included, as text. */
function seq(start: number, end: number, step = end < start ? -1 : 1): string {
  return sequence(start, end + Math.sign(step), step).join(" ");
}

const LOGIC: FunctionTable = {
  default: variadic(["any"], "any", (fallback, [value = null]) => (isEmpty(value) ? fallback : value)),
  empty: fixed(["any"], isEmpty),
  coalesce: (values) => values.find((value) => !isEmpty(value)) ?? null,
  all: (values) => !values.some(isEmpty),
  any: (values) => !values.every(isEmpty),
  ternary: fixed(["any", "any", "bool"], (ifTrue, ifFalse, condition) => (condition ? ifTrue : ifFalse)),
  deepEqual: fixed(["any", "any"], (left, right) => identityOf(left) === identityOf(right)),
  kindOf: fixed(["any"], kindOf),
  kindIs: fixed(["string", "any"], (kind, value) => kindOf(value) === kind),
  fail: fixed(["string"], (message) => {
    throw new Error(message);
  }),
};

const LISTS: FunctionTable = {
  list: (values) => values,
  first: fixed(["list"], (list) => list[0] ?? null),
  last: fixed(["list"], (list) => list.at(-1) ?? null),
  rest: fixed(["list"], (list) => list.slice(1)),
  initial: fixed(["list"], (list) => list.slice(0, -1)),
  append: fixed(["list", "any"], (list, value) => [...list, value]),
  prepend: fixed(["list", "any"], (list, value) => [value, ...list]),
  concat: variadic([], "list", (lists) => lists.flat()),
  reverse: fixed(["list"], (list) => list.toReversed()),
  uniq: fixed(["list"], (list) => [...new Map(list.map((element) => [identityOf(element), element])).values()]),
  without: variadic(["list"], "any", without),
  has: fixed(["any", "list"], (needle, list) => list.map(identityOf).includes(identityOf(needle))),
  compact: fixed(["list"], (list) => list.filter((element) => !isEmpty(element))),
  slice: variadic(["list"], "int", slice),
  sortAlpha: fixed(["any"], (list) => textsOf(list).sort()),
  until: fixed(["int"], (end) => sequence(0, end, Math.sign(end))),
  untilStep: fixed(["int", "int", "int"], sequence),
  seq: overloaded({
    1: fixed(["int"], (end) => seq(1, end)),
    2: fixed(["int", "int"], seq),
    3: fixed(["int", "int", "int"], (start, step, end) => seq(start, end, step)),
  }),
};

const MAPS: FunctionTable = {
  dict: dictionary,
  get: fixed(["map", "string"], (map, key) => entryOf(map, key) ?? ""),
  set: fixed(["map", "string", "any"], (map, key, value) => map.set(key, value)),
  unset: fixed(["map", "string"], (map, key) => {
    map.delete(key);
    return map;
  }),
  hasKey: fixed(["map", "string"], (map, key) => entryOf(map, key) !== undefined),
  keys: variadic([], "map", (maps) => maps.flatMap((map) => [...map.keys()].sort())),
  values: fixed(["map"], (map) => sortedEntries(map).map(([, value]) => value)),
  pick: variadic(["map"], "string", (map, keys) => new Map([...map].filter(([key]) => keys.includes(key)))),
  omit: variadic(["map"], "string", (map, keys) => new Map([...map].filter(([key]) => !keys.includes(key)))),
  pluck: variadic(["string"], "map", (key, maps) =>
    maps.filter((map) => map.has(key)).map((map) => map.get(key) ?? null),
  ),
  dig,
  merge: variadic(["map"], "map", (target, sources) => mergeInto(target, sources, false)),
  mergeOverwrite: variadic(["map"], "map", (target, sources) => mergeInto(target, sources, true)),
  deepCopy: fixed(["any"], (value) => {
    checkWalkable(value);
    return copy(value);
  }),
};

export const SPRIG_COLLECTION_FUNCTIONS: FunctionTable = { ...LOGIC, ...LISTS, ...MAPS };
