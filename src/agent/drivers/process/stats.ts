import type { TaskUsage } from "../driver.ts";
import { memoryOf, processTree } from "./process-tree.ts";

export async function sessionUsage(leader: number): Promise<TaskUsage> {
  const usage = { userCpuMs: 0, systemCpuMs: 0, rssBytes: 0, swapBytes: 0 };
  for (const member of processTree(leader)) {
    const { rssBytes, swapBytes } = memoryOf(member.pid);
    usage.userCpuMs += member.userCpuMs;
    usage.systemCpuMs += member.systemCpuMs;
    usage.rssBytes += rssBytes;
    usage.swapBytes += swapBytes;
  }
  return usage;
}
