import type * as z from "zod";

/** Null unless the JSON fits the schema. No error leaves, as that of `JSON.parse` quotes its input, secrets and all. */
export function parseQuietly<Value>(schema: z.ZodType<Value>, json: string): Value | null {
  try {
    return schema.parse(JSON.parse(json));
  } catch {
    return null;
  }
}
