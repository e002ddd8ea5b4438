import * as z from "zod";
import { MAX_DURATION_NS } from "../duration.ts";
import { MAX_NAME_BYTES, MAX_REPORTED_ERRORS } from "../limits.ts";

export function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Nomad's clients write out every field they know, and an unset one as null, "", 0, false, [] or {}. */
export function isEmpty(value: unknown): boolean {
  return !value || (typeof value === "object" && Object.keys(value).length === 0);
}

interface OtherKeys {
  /** Keys that the server assigns, which come back when a client resubmits a job that it read. */
  dropped?: readonly string[];
  /** Features that Drover lacks, each with the words that refuse it. */
  refused?: Readonly<Record<string, string>>;
  /** Keys of `shape` for which "" is a value, and differs from leaving them out. */
  clearable?: readonly string[];
}

/**
 * One block of a job. As in Nomad, keys match whatever their case, and null or "" means unset.
 * A key outside `shape` passes only if it is empty or dropped.
 */
export function block<Shape extends z.ZodRawShape>(
  shape: Shape,
  { dropped = [], refused = {}, clearable = [] }: OtherKeys = {},
): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const known = [...Object.keys(shape), ...Object.keys(refused), ...dropped];
  const spellings = new Map(known.flatMap((key) => [[key, key] as const, [key.toLowerCase(), key] as const]));

  const keepSetFields = (input: unknown, context: z.RefinementCtx): unknown => {
    if (!isMap(input)) return input;
    const fields: Record<string, unknown> = {};
    for (const written of Object.keys(input)) {
      const value = input[written];
      if (value === null) continue;
      const key = spellings.get(written) ?? spellings.get(written.toLowerCase());
      if (value === "" && !clearable.includes(key ?? "")) continue;
      if (key !== undefined && Object.hasOwn(shape, key)) {
        fields[key] = value;
      } else if (!isEmpty(value) && !(key !== undefined && dropped.includes(key))) {
        const message = (key && refused[key]) ?? "is not a field that Drover knows";
        context.addIssue({ code: "custom", path: [written], message });
      }
    }
    return fields;
  };
  return z.preprocess(keepSetFields, z.object(shape));
}

/** A map whose keys are the user's. Unlike `z.record`, it keeps a key named `__proto__`. */
export function mapOf<Value>(values: z.ZodType<Value>): z.ZodType<Record<string, Value>> {
  const parseEntries = (input: unknown, context: z.RefinementCtx): Record<string, Value> => {
    if (!isMap(input)) {
      context.addIssue({ code: "custom", message: "must be a map" });
      return z.NEVER;
    }
    const entries: [string, Value][] = [];
    for (const [key, value] of Object.entries(input)) {
      const result = values.safeParse(value);
      if (result.success) entries.push([key, result.data]);
      for (const { path, message } of result.error?.issues ?? []) {
        context.addIssue({ code: "custom", path: [key, ...path], message });
      }
      if (context.issues.length > MAX_REPORTED_ERRORS) break;
    }
    return Object.fromEntries(entries);
  };
  return z
    .unknown()
    .meta({ type: "object" })
    .transform(parseEntries)
    .default(() => ({}));
}

export function listOf<Item>(items: z.ZodType<Item>): z.ZodType<Item[]> {
  return z.array(items, "must be a list").default(() => []);
}

export function orNull<Value>(schema: z.ZodType<Value>): z.ZodType<Value | null> {
  return schema.nullable().default(null);
}

export function oneOf<const Choices extends readonly string[]>(
  ...choices: Choices
): z.ZodEnum<z.core.util.ToEnum<Choices[number]>> {
  const listed = choices.filter((choice) => choice !== "").map((choice) => `"${choice}"`);
  return z.enum(choices, `must be one of ${listed.join(", ")}`);
}

export function integer(min: number, max = 2 ** 31 - 1): z.ZodNumber {
  const message = `must be a whole number from ${min} to ${max}`;
  return z
    .number(message)
    .refine((value) => Number.isInteger(value) && value >= min && value <= max, message)
    .meta({ type: "integer", minimum: min, maximum: max });
}

const DURATION_MESSAGE = "must be a duration that is not negative, as a whole number of nanoseconds";

export const duration = z
  .number(DURATION_MESSAGE)
  .refine((ns) => Number.isInteger(ns) && ns >= 0 && ns <= MAX_DURATION_NS, DURATION_MESSAGE);

export const requiredText = z.string({
  error: (issue) => (issue.input === undefined ? "is required" : "must be a string"),
});
export const boolean = z.boolean("must be true or false");

const encoder = new TextEncoder();

/** Whether a text's UTF-8 form fits. That takes at most three bytes for each unit of its length. */
export function fitsInBytes(text: string, maxBytes: number): boolean {
  return text.length * 3 <= maxBytes || encoder.encode(text).length <= maxBytes;
}

export const NAME_TOO_LONG = `is longer than the limit of ${MAX_NAME_BYTES} bytes`;

/** Names are bounded this early because defaults repeat them. */
export const name = requiredText
  .refine((written) => fitsInBytes(written, MAX_NAME_BYTES), NAME_TOO_LONG)
  .refine((written) => !/[\p{Cc}\p{Cs}]/u.test(written), "must not contain control characters");

export const text = requiredText.default("");
export const flag = boolean.default(false);
export const textList = listOf(requiredText);
export const textMap = mapOf(requiredText);
