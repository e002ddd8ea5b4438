import { z } from "zod";
import { requiredText } from "../../model/job/blocks/fields.ts";
import { MAX_DURATION_NS, parseDuration, toMs } from "../../model/job/duration.ts";

const NOT_A_TTL = 'must be a duration that is not negative, such as "1h", or a number of nanoseconds';

export const policyNameField = requiredText.regex(/^[a-zA-Z0-9-]{1,128}$/, "must be 1 to 128 letters, digits or -");

/** In milliseconds; null if it is absent or zero. */
export const ttlField = z
  .union([z.string().transform(parseDuration), z.number()], NOT_A_TTL)
  .refine((ns) => ns !== null && ns >= 0 && ns <= MAX_DURATION_NS, NOT_A_TTL)
  .optional()
  .transform((ns) => (ns ? toMs(ns) : null));
