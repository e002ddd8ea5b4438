import * as z from "zod";

// What replies are made of. Their schemas give types and the OpenAPI document; no reply is parsed with them.

export const text = z.string();
export const flag = z.boolean();
export const number = z.number();
/** For a field of Nomad's that Drover has no use for, and that its clients expect. */
export const unused = z.null();

export const timeText = z.string().meta({ format: "date-time" });
export const timeNs = z.number().describe("Nanoseconds since 1970.");
export const durationNs = z.number().describe("Nanoseconds.");

export function list<Item>(item: z.ZodType<Item>): z.ZodType<readonly Item[]> {
  return z.array(item);
}

export function map<Value>(value: z.ZodType<Value>): z.ZodType<Readonly<Record<string, Value>>> {
  return z.record(z.string(), value);
}

export const textList = list(text);
export const textMap = map(text);
export const countMap = map(number);

/** The region's index when a record was made and when it last changed. */
export const indexes = { CreateIndex: number, ModifyIndex: number };
export const times = { CreateTime: timeNs, ModifyTime: timeNs };

export const emptySchema = z.object({});
/** The index at which a write was committed. */
export const indexSchema = z.object({ Index: number });

export type Empty = z.infer<typeof emptySchema>;
export type TextMap = z.infer<typeof textMap>;
