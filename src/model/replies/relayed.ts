import * as z from "zod";
import { deviceStatsSchema } from "./device.ts";
import {
  type Empty,
  flag,
  type indexSchema,
  list,
  map,
  number,
  text,
  textList,
  timeNs,
  timeText,
  unused,
} from "./fields.ts";

// What a node answers itself. The server passes these on unread.

/** Nomad's `AllocFileInfo`. */
export const fileInfoSchema = z
  .object({ Name: text, IsDir: flag, Size: number, FileMode: text, ModTime: timeText, ContentType: text.optional() })
  .meta({ id: "FileInfo" });

/** A piece of a file or a log. One with no fields is a heartbeat. */
export const frameSchema = z
  .object({
    Data: text.meta({ contentEncoding: "base64" }),
    FileEvent: z.enum(["file truncated", "file deleted"]),
    File: text,
    Offset: number.describe("The position after the data."),
  })
  .partial()
  .meta({ id: "Frame" });

const checkSchema = z.object({
  ID: text,
  Check: text,
  Group: text,
  Task: text.optional(),
  Service: text,
  Mode: z.enum(["healthiness", "readiness"]),
  Status: z.enum(["pending", "success", "failure"]),
  StatusCode: number.optional(),
  Output: text,
  Timestamp: number.describe("Seconds since 1970."),
});

/** By id. */
export const checksSchema = map(checkSchema);

const Measured = textList.describe("The figures that the task's driver gives. The others are 0.");

const resourceUsageSchema = z.object({
  CpuStats: z.object({
    SystemMode: number,
    UserMode: number,
    Percent: number,
    ThrottledPeriods: number,
    ThrottledTime: number,
    TotalTicks: number,
    Measured,
  }),
  MemoryStats: z.object({
    RSS: number,
    Cache: number,
    Swap: number,
    Usage: number,
    MappedFile: number,
    MaxUsage: number,
    KernelUsage: number,
    KernelMaxUsage: number,
    Measured,
  }),
  DeviceStats: list(deviceStatsSchema),
});

/** Nomad's `AllocResourceUsage`. Only running tasks are listed. */
export const allocationStatsSchema = z.object({
  ResourceUsage: resourceUsageSchema,
  Tasks: map(z.object({ ResourceUsage: resourceUsageSchema, Timestamp: timeNs, Pids: unused })),
  Timestamp: timeNs,
});

const coreStatsSchema = z.object({
  CPU: text,
  User: number,
  System: number,
  Idle: number,
  TotalPercent: number,
  TotalTicks: number,
});

const diskStatsSchema = z.object({
  Device: text,
  Mountpoint: text,
  Size: number,
  Used: number,
  Available: number,
  UsedPercent: number,
  InodesUsedPercent: number,
});

const memoryStatsSchema = z.object({ Total: number, Available: number, Used: number, Free: number });

/** Nomad's `HostStats`. */
export const hostStatsSchema = z.object({
  Memory: memoryStatsSchema,
  CPU: list(coreStatsSchema),
  CPUTicksConsumed: number,
  DiskStats: list(diskStatsSchema),
  AllocDirStats: diskStatsSchema,
  DeviceStats: list(deviceStatsSchema).nullable(),
  Uptime: number,
  Timestamp: timeNs,
});

export type FileInfo = z.infer<typeof fileInfoSchema>;
export type Frame = z.infer<typeof frameSchema>;
export type CheckReply = z.infer<typeof checkSchema>;
export type Checks = z.infer<typeof checksSchema>;
export type ResourceUsage = z.infer<typeof resourceUsageSchema>;
export type AllocationStats = z.infer<typeof allocationStatsSchema>;
export type CoreStats = z.infer<typeof coreStatsSchema>;
export type DiskStats = z.infer<typeof diskStatsSchema>;
export type MemoryStats = z.infer<typeof memoryStatsSchema>;
export type HostStats = z.infer<typeof hostStatsSchema>;

/** The answer to each kind of relayed request that has one JSON value for an answer. */
export interface NodeAnswers {
  list: readonly FileInfo[];
  stat: FileInfo;
  checks: Checks;
  allocationStats: AllocationStats;
  hostStats: HostStats;
  restart: z.infer<typeof indexSchema>;
  signal: z.infer<typeof indexSchema>;
  collect: Empty;
  collectAll: Empty;
}
