import { quote, ValueError, ValueLimitError } from "../error.ts";
import { ITEM_SIZE } from "../limits.ts";
import { closestName } from "../suggestion.ts";
import { checkSize, sizeOf } from "./size.ts";
import { unify } from "./unify.ts";
import { asBool, asExactNumber, asList, asMap, asString, type Value, type ValueMap, ValueSet } from "./value.ts";

export interface AttributeType {
  type: Type;
  /** What an optional attribute is when left out or null. Undefined for one that is required. */
  fallback?: Value;
}

export type Type =
  | { kind: "any" | "string" | "number" | "bool" }
  | { kind: "list" | "set" | "map"; element: Type }
  | { kind: "tuple"; elements: Type[] }
  | { kind: "object"; attributes: Map<string, AttributeType> };

export function convert(value: Value, type: Type): Value {
  if (value === null) return null;
  switch (type.kind) {
    case "any":
      return value;
    case "string":
      return asString(value);
    case "number":
      return asExactNumber(value);
    case "bool":
      return asBool(value);
    case "list":
      return convertElements([...asList(value).entries()], type.element);
    case "set":
      return new ValueSet(convertElements([...asList(value).entries()], type.element));
    case "map": {
      const entries = [...asMap(value)];
      const items = convertElements(entries, type.element);
      return new Map(entries.map(([key], index) => [key, items[index] ?? null]));
    }
    case "tuple":
      return convertTuple(asList(value), type.elements);
    case "object":
      return convertObject(asMap(value), type.attributes);
  }
}

function convertElements(entries: [string | number, Value][], type: Type): Value[] {
  // Optional attributes make elements grow.
  let size = 0;
  const items = entries.map(([key, item]) => {
    const converted = convertMember(key, item, type);
    size += ITEM_SIZE + sizeOf(converted);
    checkSize(size);
    return converted;
  });
  return type.kind === "any" ? unify(items) : items;
}

function convertTuple(items: Value[], types: Type[]): Value[] {
  if (items.length !== types.length)
    throw new ValueError(`Expected ${types.length} elements, but got ${items.length}.`);
  return types.map((type, index) => convertMember(index, items[index] ?? null, type));
}

function convertObject(object: ValueMap, attributes: Map<string, AttributeType>): ValueMap {
  const result: ValueMap = new Map();
  for (const [name, { type, fallback }] of attributes) {
    if (!object.has(name) && fallback === undefined) {
      const misspelt = closestName(
        name,
        [...object.keys()].filter((key) => !attributes.has(key)),
      );
      const hint = misspelt === undefined ? "" : ` Did you mean it by ${quote(misspelt)}?`;
      throw new ValueError(`The attribute ${quote(name)} is required.${hint}`);
    }
    result.set(name, convertMember(name, object.get(name) ?? null, type) ?? fallback ?? null);
  }
  return result;
}

function convertMember(key: string | number, value: Value, type: Type): Value {
  try {
    return convert(value, type);
  } catch (error) {
    if (!(error instanceof ValueError) || error instanceof ValueLimitError) throw error;
    throw new ValueError(`In element ${typeof key === "string" ? quote(key) : key}: ${error.message}`);
  }
}
