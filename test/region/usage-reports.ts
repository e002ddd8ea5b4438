import type { UsageReport } from "../../src/model/protocol/usage.ts";

const MB = 2 ** 20;

export interface TaskSketch {
  allocId: string;
  task?: string;
  /** 100 is one core. */
  cpuPercent?: number;
  memoryMb?: number;
}

/** What the agent of a half-busy machine would report. */
export function usageReport(tasks: readonly TaskSketch[], cores = 4): UsageReport {
  const core = { userPercent: 40, systemPercent: 10, totalPercent: 50, busyMs: 86_400_000 };
  const disk = { device: "/dev/sda1", sizeBytes: 4e11, usedBytes: 1e11, availableBytes: 3e11, inodesPercent: 1.5 };
  return {
    host: {
      uptimeSeconds: 172_800,
      memory: { totalBytes: 4000 * MB, usedBytes: 1000 * MB, freeBytes: 2000 * MB, availableBytes: 3000 * MB },
      cores: Array.from({ length: cores }, () => core),
      disks: [disk],
    },
    tasks: tasks.map(({ allocId, task = "main", cpuPercent = 0, memoryMb = 0 }) => ({
      allocId,
      name: task,
      condition: "running",
      restarts: 0,
      oomKills: 0,
      figures: { userPercent: cpuPercent, systemPercent: 0, busyMs: 60_000, rssBytes: memoryMb * MB },
    })),
  };
}
