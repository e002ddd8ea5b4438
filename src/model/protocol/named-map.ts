import type * as z from "zod";
import { mapOf } from "../job/blocks/fields.ts";

/** A map by names that users chose, of which `z.record` would drop `__proto__`. */
export function namedMap<Value>(names: z.ZodString, values: z.ZodType<Value>): z.ZodType<Record<string, Value>> {
  const hasGoodNames = (map: object): boolean => Object.keys(map).every((key) => names.safeParse(key).success);
  return mapOf(values).refine(hasGoodNames, "has a name that is empty or too long");
}
