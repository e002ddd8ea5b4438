import * as z from "zod";
import { durationNs, list, map, number, timeText } from "./fields.ts";

const usagePointSchema = z
  .object({
    Time: timeText,
    CPU: number.describe("In MHz."),
    MemoryMB: number,
    ReservedCPU: number,
    ReservedMemoryMB: number,
  })
  .meta({ id: "UsagePoint" });

const seriesSchema = z.object({
  Current: usagePointSchema.nullable().describe("Null unless there are fresh figures."),
  Samples: list(usagePointSchema).describe("The latest, oldest first. They begin when usage is first asked for."),
});

const interval = durationNs.describe("How often nodes report, in nanoseconds.");

const groupUsageSchema = seriesSchema.extend({
  Running: number,
  Measured: number.describe("The running allocations that have fresh figures. Each point is their sum."),
});

export const jobUsageSchema = z.object({ Interval: interval, Groups: map(groupUsageSchema) });

export const nodeUsageSchema = seriesSchema.extend({ Interval: interval, TotalCPU: number, TotalMemoryMB: number });

export type UsagePoint = z.infer<typeof usagePointSchema>;
export type JobUsage = z.infer<typeof jobUsageSchema>;
export type NodeUsage = z.infer<typeof nodeUsageSchema>;
