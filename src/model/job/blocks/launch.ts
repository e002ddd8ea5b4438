import type * as z from "zod";
import { block, boolean, flag, integer, name, oneOf, requiredText, text, textList } from "./fields.ts";

export const periodicSchema = block({
  Enabled: boolean.default(true),
  /** A job has either one `Spec` or several `Specs`. */
  Spec: text,
  Specs: textList,
  SpecType: oneOf("cron").default("cron"),
  ProhibitOverlap: flag,
  TimeZone: requiredText.default("UTC"),
});

export const parameterizedSchema = block({
  Payload: oneOf("optional", "required", "forbidden").default("optional"),
  MetaRequired: textList,
  MetaOptional: textList,
  /** How many of its children may run at once. Absent or 0 for any number. */
  MaxRunning: integer(0).optional(),
});

export const afterSchema = block({ Job: name, Outcome: oneOf("success", "failure", "any").default("success") });

export type AfterCondition = z.output<typeof afterSchema>;
export type PeriodicConfig = z.output<typeof periodicSchema>;
export type ParameterizedConfig = z.output<typeof parameterizedSchema>;
