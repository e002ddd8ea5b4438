import { checkListLength, checkTextLength, MAX_NESTING } from "./limits.ts";

/** Go's values: `bigint` is an integer, `number` a float64, and null both nil and "no value". */
export type Value = null | boolean | bigint | number | string | Value[] | Dictionary | Struct;
export type Dictionary = Map<string, Value>;

export type Callable = (args: Value[]) => Value;
export type Methods = Readonly<Record<string, Callable>>;

interface StructTraits {
  readonly methods?: Methods;
  /** How it prints. A struct that has this may stand wherever a string is wanted. */
  readonly text?: string;
  /** What it is in JSON, YAML and TOML, if not its fields. */
  readonly encoded?: Value;
}

export class Struct {
  readonly typeName: string;
  readonly fields: ReadonlyMap<string, Value>;
  readonly traits: StructTraits;

  constructor(typeName: string, fields: Readonly<Record<string, Value>>, traits: StructTraits = {}) {
    this.typeName = typeName;
    this.fields = new Map(Object.entries(fields));
    this.traits = traits;
  }
}

interface MapTraits {
  readonly methods?: Methods;
  /** What a missing key gives. */
  readonly zero?: Value;
  /** Keys that can be asked for, but are not listed. */
  readonly unlisted?: ReadonlyMap<string, Value>;
}

/** A map of one of Go's named types, which is more than its entries. */
export class TypedMap extends Map<string, Value> {
  readonly traits: MapTraits;

  constructor(entries: Iterable<readonly [string, Value]>, traits: MapTraits) {
    super(entries);
    this.traits = traits;
  }
}

export function stringMap(entries: Iterable<readonly [string, string]>): Dictionary {
  return new TypedMap(entries, { zero: "" });
}

/** Undefined if there is no such key. */
export function entryOf(map: Dictionary, key: string): Value | undefined {
  if (map.has(key) || !(map instanceof TypedMap)) return map.get(key);
  return map.traits.unlisted?.get(key);
}

export function zeroOf(map: Dictionary): Value {
  return map instanceof TypedMap ? (map.traits.zero ?? null) : null;
}

export function methodOf(value: Value, name: string): Callable | undefined {
  const methods = value instanceof Struct || value instanceof TypedMap ? value.traits.methods : undefined;
  return methods && Object.hasOwn(methods, name) ? methods[name] : undefined;
}

export function compareTexts(left: string, right: string): number {
  return left < right ? -1 : Number(left > right);
}

export function sortedEntries(map: ReadonlyMap<string, Value>): [string, Value][] {
  return [...map].sort(([left], [right]) => compareTexts(left, right));
}

/** The string that a value stands for, or else the value itself. */
export function unwrapText(value: Value): Value {
  return value instanceof Struct ? (value.traits.text ?? value) : value;
}

export function isTrue(value: Value): boolean {
  if (Array.isArray(value)) return value.length > 0;
  if (value instanceof Map) return value.size > 0;
  return typeof value === "number" ? value !== 0 : Boolean(value);
}

export function typeNameOf(value: Value): string {
  if (value === null) return "<nil>";
  if (value instanceof Struct) return value.typeName;
  if (value instanceof Map) return "map[string]interface {}";
  if (Array.isArray(value)) return "[]interface {}";
  if (typeof value === "bigint") return "int";
  if (typeof value === "number") return "float64";
  return typeof value === "boolean" ? "bool" : "string";
}

/** Call before walking a whole value: a template can build one that contains itself, or doubles at each level. */
export function checkWalkable(root: Value): void {
  let elements = 0;
  let characters = 0;
  const visit = (value: Value, depth: number): void => {
    if (depth > MAX_NESTING) throw new Error(`the value is nested more than ${MAX_NESTING} deep`);
    checkListLength(elements++);
    const plain = unwrapText(value);
    if (typeof plain === "string") {
      characters += plain.length;
      checkTextLength(characters);
    } else if (plain !== null && typeof plain === "object") {
      const children = plain instanceof Struct ? plain.fields : plain;
      for (const child of children.values()) visit(child, depth + 1);
    }
  };
  visit(root, 0);
}
