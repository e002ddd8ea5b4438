import * as z from "zod";
import { flag, list, number, text, timeNs, timeText } from "./fields.ts";
import { jobTypeSchema } from "./job.ts";

const waitsForSchema = z
  .enum(["room", "reservation", "node", "max_running", "quota", "region_limit", "after"])
  .describe("With reservation there is room, and it is kept for a job ahead. With node, none suits the job.");

const queuedJobSchema = z.object({
  Position: number
    .nullable()
    .describe("From 1, counting the jobs of every namespace. Null until its after blocks let it into the queue."),
  Namespace: text,
  JobID: text,
  ParentID: text,
  Type: jobTypeSchema,
  NodePool: text,
  Priority: number,
  Unplaced: number.describe("How many of its allocations wait."),
  WaitsFor: waitsForSchema,
  Reason: text,
  HasReserved: flag.describe("Room is being kept for it."),
  WaitingSince: timeText,
  StartsAt: timeText.nullable().describe("If all work runs to its time limit. Null where that does not tell."),
});

const tailSchema = z.object({ Namespace: text, ParentID: text, NodePool: text, Priority: number, Count: number });

export const queueSchema = z
  .object({
    Jobs: list(queuedJobSchema),
    Total: number.describe("Of the jobs on all pages."),
    Tails: list(tailSchema).describe("Counts of the dispatched children that wait behind those in the list."),
  })
  .meta({ id: "Queue" });

const workloadSchema = z.object({
  JobID: text,
  Namespace: text,
  Status: z.literal("queued"),
  Position: number,
  CreatedAt: timeNs,
  CreateIndex: number,
  Tenant: text,
  BasePriority: number,
  AdjustedPriority: number,
  FairshareAdjustment: number,
  AgeAdjustment: number,
  CpuAdjustment: number,
  MemoryAdjustment: number,
});

export const workloadsSchema = z
  .object({ Type: z.literal("dynamic_priority"), Workloads: list(workloadSchema) })
  .describe("Fair share orders jobs within one priority, and adjusts none. Position has the order.");

export type WaitsFor = z.infer<typeof waitsForSchema>;
export type QueuedJobReply = z.infer<typeof queuedJobSchema>;
export type QueueReply = z.infer<typeof queueSchema>;
export type WorkloadReply = z.infer<typeof workloadSchema>;
