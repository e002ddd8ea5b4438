import * as z from "zod";
import { OUTCOME_KINDS } from "../outcome.ts";
import { flag, list, number, text } from "./fields.ts";

const stepSchema = z.object({
  JobID: text,
  After: list(z.object({ Job: text, Outcome: z.enum(["success", "failure", "any"]) })),
  State: z
    .enum(["absent", "waiting", "pending", "running", "endless", ...OUTCOME_KINDS])
    .describe("A parent's is that of its children. A service or system job is endless."),
  Details: text.describe("What it waits for, or why it ended so."),
  Exists: flag.describe("False before it is submitted, and once it is collected or purged."),
  Launches: flag.describe("It is periodic or parameterized."),
  ModifyIndex: number,
});

export const pipelineSchema = z
  .object({ Namespace: text, Steps: list(stepSchema).describe("Each comes later than those that it is after.") })
  .meta({ id: "Pipeline" });

export type PipelineStep = z.infer<typeof stepSchema>;
export type Pipeline = z.infer<typeof pipelineSchema>;
