import * as z from "zod";
import { clientStatusSchema } from "./allocation.ts";
import { deploymentStatusSchema } from "./deployment.ts";
import { flag, list, number, text, textList, timeNs } from "./fields.ts";
import { jobStatusSchema, jobTypeSchema } from "./job.ts";

const allocationOutlineSchema = z.object({
  ID: text,
  Group: text,
  ClientStatus: clientStatusSchema,
  NodeID: text,
  JobVersion: number,
  FollowupEvalID: text,
  HasPausedTask: flag,
  DeploymentStatus: z.object({ Canary: flag, Healthy: flag.nullable() }),
});

const deploymentOutlineSchema = z.object({
  ID: text,
  JobVersion: number,
  Status: deploymentStatusSchema,
  StatusDescription: text,
  IsActive: flag,
  AllAutoPromote: flag,
  RequiresPromotion: flag,
});

export const jobOutlineSchema = z
  .object({
    ID: text,
    Namespace: text,
    Name: text,
    Type: jobTypeSchema,
    NodePool: text,
    Datacenters: textList,
    Priority: number,
    Version: number,
    ParentID: text,
    Stop: flag,
    Status: jobStatusSchema,
    SubmitTime: timeNs,
    ModifyIndex: number,
    GroupCountSum: number,
    IsPack: flag,
    LatestDeployment: deploymentOutlineSchema.nullable(),
    Allocs: list(allocationOutlineSchema).nullable(),
    ChildStatuses: list(jobStatusSchema).nullable().describe("Null unless it is periodic or parameterized."),
  })
  .meta({ id: "JobOutline" });

export type AllocationOutline = z.infer<typeof allocationOutlineSchema>;
export type DeploymentOutline = z.infer<typeof deploymentOutlineSchema>;
export type JobOutline = z.infer<typeof jobOutlineSchema>;
