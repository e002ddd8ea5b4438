import * as z from "zod";
import { type Job, jobSchema } from "../job/job.ts";
import { jobDiffSchema } from "./diff.ts";
import { durationNs, flag, indexes, list, map, number, text, textList, textMap, timeNs, unused } from "./fields.ts";
import { authorSchema } from "./history.ts";
import { outcomeCountsSchema, outcomeSchema } from "./outcome.ts";

export const jobTypeSchema = z.enum(["service", "batch", "system", "sysbatch"]);
export const jobStatusSchema = z.enum(["pending", "running", "dead"]);

/** A specification in canonical form. It has the shape in which it was submitted, and can be submitted again. */
export const specificationSchema = z
  .custom<Job>((job) => jobSchema.safeParse(job).success)
  .meta({ $ref: "#/components/schemas/Job" });

const versionTagSchema = z.object({ Name: text, Description: text, TaggedTime: timeNs });

const assignedByServer = {
  Status: jobStatusSchema,
  StatusDescription: text,
  Outcome: outcomeSchema.nullable().describe("Null until a batch or sysbatch job has finished."),
  Version: number,
  Multiregion: unused,
  SubmitTime: timeNs,
  JobModifyIndex: number,
  ...indexes,
};

export const jobVersionSchema = specificationSchema
  .and(
    z.object({
      ...assignedByServer,
      Update: z.object({ Stagger: durationNs, MaxParallel: number }).nullable(),
      Stable: flag,
      VersionTag: versionTagSchema.nullable(),
      ConsulNamespace: text,
      VaultNamespace: text,
      NomadTokenID: text,
    }),
  )
  .meta({ id: "JobVersion" });

const groupSummarySchema = z.object({
  Queued: number,
  Starting: number,
  Running: number,
  Complete: number,
  Failed: number,
  Lost: number,
  Unknown: number,
});

export const jobActionSchema = z.object({
  Name: text,
  Command: text,
  Args: textList,
  TaskName: text,
  TaskGroupName: text,
});

const fanOutSchema = z.object({ ID: text, Rows: number, Digest: text, Total: number });

export const jobSummarySchema = z
  .object({
    JobID: text,
    Namespace: text,
    Summary: map(groupSummarySchema),
    Children: z.object({ Pending: number, Running: number, Dead: number }),
    ChildOutcomes: outcomeCountsSchema,
    ChildrenToStop: number.optional().describe("How many are left, while the job's children are being stopped."),
    FanOuts: list(fanOutSchema).optional().describe("As the latest dispatches of many children gave them."),
    ...indexes,
  })
  .meta({ id: "JobSummary" });

export const jobStubSchema = z
  .object({
    ID: text,
    ParentID: text,
    Name: text,
    Namespace: text,
    Datacenters: textList,
    NodePool: text,
    Type: jobTypeSchema,
    Priority: number,
    Periodic: flag,
    ParameterizedJob: flag,
    Stop: flag,
    JobSummary: jobSummarySchema,
    ...assignedByServer,
    Meta: textMap.nullable().optional().describe("Only with meta=true."),
  })
  .meta({ id: "JobStub" });

export const jobHistorySchema = z.object({
  Versions: list(jobVersionSchema.and(z.object({ Author: authorSchema.nullable() }))),
  Diffs: list(jobDiffSchema).nullable(),
  Index: number,
});

export const submissionSchema = z.object({
  Source: text,
  Format: text,
  VariableFlags: textMap.nullable(),
  Variables: text,
  JobID: text,
  Namespace: text,
  Version: number,
  JobModifyIndex: number,
});

export const parsedJobSchema = z
  .custom<object>((job) => typeof job === "object")
  .meta({ type: "object", description: "The job as it is written, which is checked only with Canonicalize." });

export const validationSchema = z.object({
  DriverConfigValidated: flag,
  ValidationErrors: textList.nullable(),
  Error: text,
  Warnings: text,
});

export const jobWrittenSchema = z
  .object({
    EvalID: text.describe("Empty if nothing needs evaluating, as for a periodic or parameterized job."),
    EvalCreateIndex: number,
    JobModifyIndex: number,
    Warnings: text,
    Index: number,
  })
  .meta({ id: "JobWritten" });

export const dispatchedSchema = jobWrittenSchema.extend({ DispatchedJobID: text, JobCreateIndex: number });
export const dispatchedManySchema = z.object({
  Children: z
    .array(
      z.object({
        DispatchedJobID: text,
        Created: z.boolean().describe("False if an earlier dispatch with the same idempotency token made it."),
      }),
    )
    .describe("One for each row, in order."),
  Index: number,
});
const retriedJobSchema = z.object({ JobID: text, EvalID: text, JobModifyIndex: number });
export const retriedSchema = z.object({
  Retried: list(retriedJobSchema),
  NextToken: text.describe("Empty if no more children are left to look at."),
  Index: number,
});
export const taggedSchema = versionTagSchema.extend({ Index: number });
export const stabilitySetSchema = z.object({ JobModifyIndex: number, Index: number });

export type JobReply = z.infer<typeof jobVersionSchema>;
export type JobAction = z.infer<typeof jobActionSchema>;
export type JobStub = z.infer<typeof jobStubSchema>;
export type RetriedJob = z.infer<typeof retriedJobSchema>;
export type JobSummary = z.infer<typeof jobSummarySchema>;
export type GroupSummaryReply = z.infer<typeof groupSummarySchema>;
export type FanOutReply = z.infer<typeof fanOutSchema>;
export type DispatchedChild = z.infer<typeof dispatchedManySchema>["Children"][number];
export type JobHistory = z.infer<typeof jobHistorySchema>;
export type VersionTagReply = z.infer<typeof versionTagSchema>;
export type JobWrittenReply = z.infer<typeof jobWrittenSchema>;
