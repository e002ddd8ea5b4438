import type { Budget } from "../evaluation/budget.ts";
import { asDurationNs } from "../functions/time.ts";
import { asBool, asInteger, asList, asString, type Value } from "../values/value.ts";

/** A block in the API's JSON form. */
export type Decoded = Record<string, unknown>;

/** `key` is the name in JSON. Where it is left out, it is the name in the file, in PascalCase. */
export type Field = { key: string | undefined } & (
  | { kind: "argument"; convert: (value: Value) => unknown; isRequired?: boolean }
  | { kind: "map"; convertItem: (value: Value) => unknown }
  | { kind: "freeform" }
  | { kind: "block"; schema: BlockSchema; collect: "one" | "list" | "by-label" }
);

export interface BlockSchema {
  /** The JSON name of the block's label, if it takes one. */
  label?: string;
  fields: Record<string, Field>;
  /** Turns what was written into what the API takes, where the two differ. */
  finish?: (decoded: Decoded, budget: Budget) => Decoded;
}

export function text(key?: string): Field {
  return { kind: "argument", key, convert: asString };
}

export function integer(key?: string): Field {
  return { kind: "argument", key, convert: asInteger };
}

export function flag(key?: string): Field {
  return { kind: "argument", key, convert: asBool };
}

export function duration(key?: string): Field {
  return { kind: "argument", key, convert: asDurationNs };
}

export function texts(key?: string): Field {
  return { kind: "argument", key, convert: (value) => asList(value).map(asString) };
}

export function integers(key?: string): Field {
  return { kind: "argument", key, convert: (value) => asList(value).map(asInteger) };
}

export function requiredInteger(): Field {
  return { kind: "argument", key: undefined, convert: asInteger, isRequired: true };
}

/** Any keys with text values, written as `env { A = "b" }` or as `env = { A = "b" }`. */
export function textMap(key?: string): Field {
  return { kind: "map", key, convertItem: asString };
}

export function textListMap(): Field {
  return { kind: "map", key: undefined, convertItem: (value) => asList(value).map(asString) };
}

/** Arguments and blocks that only a driver or a plugin understands. */
export function freeform(): Field {
  return { kind: "freeform", key: undefined };
}

export function one(schema: BlockSchema, key?: string): Field {
  return { kind: "block", key, schema, collect: "one" };
}

export function many(schema: BlockSchema, key: string): Field {
  return { kind: "block", key, schema, collect: "list" };
}

export function byLabel(schema: BlockSchema, key?: string): Field {
  return { kind: "block", key, schema, collect: "by-label" };
}

/** What `many` gave, which is nothing if there was no such block. */
export function listOf(decoded: unknown): Decoded[] {
  return Array.isArray(decoded) ? decoded : [];
}

/** Leaves out empty lists and unset fields, as decoding does. */
export function withoutEmpty(decoded: Decoded): Decoded {
  const isSet = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : value !== undefined);
  return Object.fromEntries(Object.entries(decoded).filter(([, value]) => isSet(value)));
}
