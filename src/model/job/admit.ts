import { z } from "zod";
import { Refusal } from "../refusal.ts";
import { withDefaults } from "./defaults.ts";
import { type Job, jobSchema } from "./job.ts";

export interface JobCheck {
  /** Null if there are errors. */
  job: Job | null;
  errors: string[];
  warnings: string[];
}

/** Reads a submitted job into canonical form, or lists what is wrong with it, each fault with its field's path. */
export function checkJob(input: unknown): JobCheck {
  const parsed = jobSchema.safeParse(input);
  if (!parsed.success) {
    const errors = parsed.error.issues.map(({ path, message }) => `${z.core.toDotPath(path)}: ${message}`);
    return { job: null, errors, warnings: [] };
  }
  return { job: withDefaults(parsed.data), errors: [], warnings: [] };
}

/** As `checkJob`, but refuses a job that has errors. */
export function admitJob(input: unknown): { job: Job; warnings: string[] } {
  const { job, errors, warnings } = checkJob(input);
  if (job === null) throw new Refusal(400, `invalid job: ${errors.join("; ")}`);
  return { job, warnings };
}
