import type * as z from "zod";
import { block, integer, mapOf, requiredText } from "../../model/job/blocks/fields.ts";
import { jsonBytes } from "../../model/record-bytes.ts";
import { Refusal } from "../../model/refusal.ts";
import { MAX_META_BYTES } from "../limits.ts";
import { checked } from "./input.ts";

/** Nomad's Go client repeats its write options, and parts of the path, in the body. */
const REPEATED = ["Region", "Namespace", "SecretID", "AuthToken", "Headers", "IdempotencyToken"];
const IN_PATH = ["JobID", "NodeID", "DeploymentID"];

/** The body of a write. As in a job, keys match whatever their case, and a setting that Drover lacks is refused. */
export function writeBody<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  return block(shape, {
    dropped: [...REPEATED, ...IN_PATH],
    refused: { PolicyOverride: "there are no Sentinel policies to override" },
  });
}

export const indexField = integer(0, Number.MAX_SAFE_INTEGER);

/** 0 means unset. */
export const priorityField = integer(0, 100)
  .default(0)
  .transform((priority) => priority || undefined);

export function textUpTo(length: number): z.ZodDefault<z.ZodString> {
  return requiredText.max(length, `must be at most ${length} characters`).default("");
}

export function metaOf<Value>(values: z.ZodType<Value>): z.ZodType<Record<string, Value>> {
  const fits = (meta: unknown): boolean => jsonBytes(meta) <= MAX_META_BYTES;
  return mapOf(values).refine(fits, `must be at most ${MAX_META_BYTES} bytes`);
}

export const metaField = metaOf(requiredText);

/** For records that can be written to their list or under their name. */
export function nameOfBodyOrPath(schema: z.ZodType<string>, inBody: string | undefined, inPath: string): string {
  if (inBody !== undefined && inPath !== "" && inBody !== inPath) {
    throw new Refusal(400, "invalid request: Name: differs from the name in the path");
  }
  return checked(schema, inBody ?? inPath, "request: Name");
}
