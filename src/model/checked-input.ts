import type * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { Refusal } from "./refusal.ts";

const MAX_FAULTS_LISTED = 10;
const MAX_BODY_DEPTH = 32;

/** Checks input against a schema, or refuses it and names the fields at fault. */
export function checked<T>(schema: z.ZodType<T>, input: unknown, what: string): T {
  const parsed = schema.safeParse(input);
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues
    .slice(0, MAX_FAULTS_LISTED)
    .map(({ path, message }) => (path.length === 0 ? message : `${toDotPath(path)}: ${message}`));
  throw new Refusal(400, `invalid ${what}: ${faults.join("; ")}`);
}

export function bodyTooLarge(maxBytes: number): Refusal {
  return new Refusal(413, `the request body is larger than the limit of ${maxBytes} bytes`);
}

/** An empty body reads as `{}`. */
export function parseBody(text: string): unknown {
  if (text.trim() === "") return {};
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new Refusal(400, `the request body is not JSON: ${(error as Error).message}`);
  }
  if (nestsDeeperThan(value, MAX_BODY_DEPTH)) {
    throw new Refusal(400, `the request body nests more than ${MAX_BODY_DEPTH} levels deep`);
  }
  return value;
}

function nestsDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((child) => nestsDeeperThan(child, levels - 1));
}
