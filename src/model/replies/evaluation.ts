import * as z from "zod";
import { countMap, indexes, list, map, number, text, times, timeText, unused } from "./fields.ts";
import { jobTypeSchema } from "./job.ts";
import { desiredUpdatesSchema, placementFailuresSchema } from "./placement.ts";

const head = {
  ID: text,
  Namespace: text,
  Type: jobTypeSchema,
  TriggeredBy: text,
  JobID: text,
  Status: z.enum(["pending", "blocked", "complete", "failed", "canceled"]),
  StatusDescription: text,
  ...indexes,
  ...times,
};

const evaluationStubSchema = z.object({
  ...head,
  Priority: number,
  NodeID: text,
  DeploymentID: text,
  NextEval: text,
  PreviousEval: text,
  BlockedEval: text,
});

export const evaluationSchema = evaluationStubSchema
  .extend({
    JobModifyIndex: number,
    FailedTGAllocs: placementFailuresSchema,
    QuotaLimitReached: text.describe("The name of the quota that holds some of the job back, if one does."),
    QueuedAllocations: countMap,
    PlanAnnotations: z.object({ DesiredTGUpdates: map(desiredUpdatesSchema), PreemptedAllocs: unused }).nullable(),
    SnapshotIndex: number,
  })
  .meta({ id: "Evaluation" });

export const evaluationOrFollowupSchema = evaluationSchema
  .partial()
  .extend({ ...head, WaitUntil: timeText.nullable().optional(), RelatedEvals: list(evaluationStubSchema).optional() })
  .describe("The follow-up of a failed allocation has only the required fields and WaitUntil.");

export const evaluationCountSchema = z.object({ Count: number, Index: number });

export type EvaluationStub = z.infer<typeof evaluationStubSchema>;
export type EvaluationReply = z.infer<typeof evaluationSchema>;
export type EvaluationOrFollowup = z.infer<typeof evaluationOrFollowupSchema>;
