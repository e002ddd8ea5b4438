import * as z from "zod";
import { requiredText } from "../../model/job/blocks/fields.ts";
import { MAX_DURATION_NS, parseDuration, toMs } from "../../model/job/duration.ts";

import { Refusal } from "../../model/refusal.ts";

const NOT_A_TTL = 'must be a duration that is not negative, such as "1h", or a number of nanoseconds';

/** How many policies or roles one token or role may name. */
export const MAX_LINKS = 64;
export const ONE_REGION = "a token belongs to one region; create one in each";

/** Of a policy, a role or an auth method. */
export const aclNameField = requiredText.regex(/^[a-zA-Z0-9-]{1,128}$/, "must be 1 to 128 letters, digits or -");

/** In milliseconds; null if it is absent or zero. */
export const ttlField = z
  .union([z.string().transform(parseDuration), z.number()], NOT_A_TTL)
  .refine((ns) => ns !== null && ns >= 0 && ns <= MAX_DURATION_NS, NOT_A_TTL)
  .optional()
  .transform((ns) => (ns ? toMs(ns) : null));

/** For a field that a change may leave out, and a new record may not. */
export function required<Value>(value: Value | null | undefined, field: string): Value {
  if (value === null || value === undefined) throw new Refusal(400, `invalid request: ${field}: is required`);
  return value;
}

/** Empty for a new record. */
export function idOfBodyOrPath(inBody: string, inPath: string): string {
  if (inBody === "" || inPath === "" || inBody === inPath) return inBody || inPath;
  throw new Refusal(400, "invalid request: ID: differs from the id in the path");
}
