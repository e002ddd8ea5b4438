import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { Refusal } from "../../refusal.ts";
import { boolean, isMap, listOf, mapOf, requiredText } from "../blocks/fields.ts";

// A driver's options arrive as HCL wrote them, untyped, so the conversions that HCL allows happen here.

export const optionText = z.preprocess(
  (value) => (typeof value === "number" || typeof value === "boolean" ? String(value) : value),
  requiredText,
);

export const optionTextList = listOf(optionText);

export const optionBoolean = z.preprocess(
  (value) => (value === "true" || value === "false" ? value === "true" : value),
  boolean,
);

export const optionFlag = optionBoolean.default(false);

export function optionNumber(schema: z.ZodNumber): z.ZodType<number> {
  return z.preprocess((value) => (typeof value === "string" && /^-?\d+$/.test(value) ? Number(value) : value), schema);
}

/** HCL writes `name { ... }` as a list of one map, and `name = { ... }` as a map. Both are read as the map. */
export function optionBlock<Value>(schema: z.ZodType<Value>): z.ZodType<Value> {
  const merge = (value: unknown): unknown =>
    Array.isArray(value) && value.every(isMap) ? Object.fromEntries(value.flatMap(Object.entries)) : value;
  return z.preprocess(merge, schema);
}

export function optionMap<Value>(values: z.ZodType<Value>): z.ZodType<Record<string, Value>> {
  return optionBlock(mapOf(values));
}

/** A block that may be repeated. One map stands for a list of one. */
export function optionBlocks<Item>(items: z.ZodType<Item>): z.ZodType<Item[]> {
  return z.preprocess((value) => (isMap(value) ? [value] : value), listOf(items));
}

export function parseOptions<Config>(driver: string, schema: z.ZodType<Config>, config: unknown): Config {
  const result = schema.safeParse(config);
  if (result.success) return result.data;
  const faults = result.error.issues.map(({ path, message }) => `${toDotPath(path)}: ${message}`);
  throw new Refusal(400, `invalid ${driver} config: ${faults.join("; ")}`);
}
