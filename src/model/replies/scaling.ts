import * as z from "zod";
import { flag, indexes, list, map, number, text, timeNs } from "./fields.ts";

const scalingEventSchema = z.object({
  Count: number.nullable(),
  PreviousCount: number,
  Error: flag,
  Message: text,
  Meta: map(z.unknown()).nullable(),
  EvalID: text.nullable(),
  Time: timeNs,
  CreateIndex: number,
});

const autoscalerCheckSchema = z.object({
  Name: text,
  Query: text,
  Unit: z.enum(["%", "bytes"]),
  Target: number,
  Value: number.nullable(),
});

const evaluatedBy = z.enum(["drover", "outside"]);

const autoscalerStatusSchema = z.object({
  EvaluatedBy: evaluatedBy,
  Min: number,
  Max: number,
  /** Why it does or does not act. */
  Reason: text,
  /** When the checks' values were measured. */
  SeenAt: timeNs.nullable(),
  Checks: list(autoscalerCheckSchema),
  CooldownUntil: timeNs.nullable(),
});

const groupScaleSchema = z.object({
  Desired: number,
  Placed: number,
  Running: number,
  Healthy: number,
  Unhealthy: number,
  Events: list(scalingEventSchema).nullable(),
  /** Only for a group that has a policy. */
  Autoscaler: autoscalerStatusSchema.optional(),
});

export const jobScaleSchema = z.object({
  JobID: text,
  Namespace: text,
  JobCreateIndex: number,
  JobModifyIndex: number,
  JobStopped: flag,
  TaskGroups: map(groupScaleSchema),
});

export const scalingPolicyStubSchema = z.object({
  ID: text,
  Type: z.literal("horizontal"),
  Target: z.object({ Namespace: text, Job: text, Group: text }),
  /** Whether an outside autoscaler is to act on it. */
  Enabled: flag,
  EvaluatedBy: evaluatedBy,
  ...indexes,
});

export const scalingPolicySchema = scalingPolicyStubSchema.extend({
  Min: number,
  Max: number,
  Policy: map(z.unknown()),
});

export type ScalingEventReply = z.infer<typeof scalingEventSchema>;
export type AutoscalerStatus = z.infer<typeof autoscalerStatusSchema>;
export type GroupScale = z.infer<typeof groupScaleSchema>;
export type JobScale = z.infer<typeof jobScaleSchema>;
export type ScalingPolicyStub = z.infer<typeof scalingPolicyStubSchema>;
export type ScalingPolicy = z.infer<typeof scalingPolicySchema>;
