import * as z from "zod";
import { DEFAULT_NAMESPACE } from "../../model/configuration.ts";
import { oneOf } from "../../model/job/blocks/fields.ts";
import { parseDuration } from "../../model/job/duration.ts";
import { OUTCOME_KINDS } from "../../model/outcome.ts";
import { MAX_WAIT_MS } from "../limits.ts";
import type { Call } from "./route.ts";

// Schemas for query parameters. One that is sent empty counts as absent.

export const flagParameter = z
  .stringbool({ truthy: ["true", "t", "1"], falsy: ["false", "f", "0"], error: "must be true or false" })
  .default(false);

export const wholeParameter = z
  .string()
  .regex(/^\d{1,15}$/, "must be a whole number")
  .transform(Number);

/** One or more, separated by commas. */
export const outcomesParameter = z
  .string()
  .transform((text) => text.split(","))
  .pipe(z.array(oneOf(...OUTCOME_KINDS)));

const waitParameter = z.string().transform((text, context) => {
  const ns = parseDuration(text);
  if (ns !== null && ns >= 0) return Math.min(Math.ceil(ns / 1e6) || MAX_WAIT_MS, MAX_WAIT_MS);
  context.addIssue({ code: "custom", message: "Invalid wait time: give a duration such as 30s" });
  return z.NEVER;
});

/** What every route takes. */
export const commonQuery = z.object({
  region: z.string().optional(),
  namespace: z.string().max(128).default(DEFAULT_NAMESPACE),
  pretty: flagParameter,
});

/** What every blocking query takes. */
export const blockingQuery = z.object({
  index: z
    .string()
    .regex(/^\d{1,20}$/, "Invalid index")
    .transform(Number)
    .default(0),
  wait: waitParameter.default(MAX_WAIT_MS),
});

/** The namespaces that a list covers, as a selection takes them: null for `*`. */
export function namespacesOf({ namespace }: Pick<Call, "namespace">): string[] | null {
  return namespace === "*" ? null : [namespace];
}
