import * as z from "zod";

export const MAX_MEASURED_TASKS = 10_000;
export const MAX_MEASURED_DISKS = 32;
export const TASK_CONDITIONS = ["pending", "running", "complete", "failed"] as const;

const name = z.string().max(512);
const amount = z.number().min(0).max(1e15);
/** Of one core. A task's may be over 100. */
const percent = z.number().min(0).max(1e6);

/** Shares are means since the last reading. `busyMs` only rises, for as long as the agent runs. */
const cpuFields = { userPercent: percent, systemPercent: percent, busyMs: amount };

const taskFiguresSchema = z.object({
  ...cpuFields,
  rssBytes: amount,
  throttledPeriods: amount.optional(),
  throttledMs: amount.optional(),
  cacheBytes: amount.optional(),
  swapBytes: amount.optional(),
  usageBytes: amount.optional(),
});

const taskSchema = z.object({
  allocId: z.string().max(64),
  name,
  condition: z.enum(TASK_CONDITIONS),
  restarts: amount,
  oomKills: amount,
  /** Absent unless it runs, and its driver has answered. */
  figures: taskFiguresSchema.optional(),
});

const coreSchema = z.object({ ...cpuFields, totalPercent: percent });

const diskSchema = z.object({
  device: name,
  sizeBytes: amount,
  usedBytes: amount,
  availableBytes: amount,
  inodesPercent: percent,
});

const hostSchema = z.object({
  uptimeSeconds: amount,
  memory: z.object({ totalBytes: amount, usedBytes: amount, freeBytes: amount, availableBytes: amount }),
  cores: z.array(coreSchema).max(4096),
  disks: z.array(diskSchema).max(MAX_MEASURED_DISKS),
});

/** What a node and its tasks use now. It is sent once, as a late copy would pass for fresh. */
export const usageReportSchema = z.object({ host: hostSchema, tasks: z.array(taskSchema).max(MAX_MEASURED_TASKS) });

export type TaskFigures = z.infer<typeof taskFiguresSchema>;
export type MeasuredTask = z.infer<typeof taskSchema>;
export type MeasuredHost = z.infer<typeof hostSchema>;
export type UsageReport = z.infer<typeof usageReportSchema>;
