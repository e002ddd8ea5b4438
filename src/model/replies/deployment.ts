import * as z from "zod";
import { durationNs, flag, indexes, map, number, text, textList, times, timeText } from "./fields.ts";

export const deploymentStatusSchema = z.enum(["running", "paused", "successful", "failed", "cancelled"]);

const groupSchema = z.object({
  AutoRevert: flag,
  AutoPromote: flag,
  Promoted: flag,
  DesiredTotal: number,
  DesiredCanaries: number,
  PlacedCanaries: textList.nullable(),
  PlacedAllocs: number,
  HealthyAllocs: number,
  UnhealthyAllocs: number,
  ProgressDeadline: durationNs,
  RequireProgressBy: timeText.nullable(),
});

export const deploymentSchema = z
  .object({
    ID: text,
    Namespace: text,
    JobID: text,
    JobVersion: number,
    JobModifyIndex: number,
    JobSpecModifyIndex: number,
    JobCreateIndex: number,
    IsMultiregion: flag,
    TaskGroups: map(groupSchema),
    Status: deploymentStatusSchema,
    StatusDescription: text,
    ...indexes,
    ...times,
  })
  .meta({ id: "Deployment" });

export const deploymentWrittenSchema = z
  .object({
    EvalID: text,
    EvalCreateIndex: number,
    DeploymentModifyIndex: number,
    RevertedJobVersion: number.nullable(),
    Index: number,
  })
  .meta({ id: "DeploymentWritten" });

export type DeploymentGroupReply = z.infer<typeof groupSchema>;
export type DeploymentReply = z.infer<typeof deploymentSchema>;
export type DeploymentWrittenReply = z.infer<typeof deploymentWrittenSchema>;
