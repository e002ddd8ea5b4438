import type { TaskUsage } from "../driver.ts";
import { allProcesses, memoryOf, processTree, type TreeMember } from "./process-tree.ts";

let listed: TreeMember[] | null = null;

/** All of a node's tasks are measured at one moment, and share one look through /proc. */
function processesNow(): TreeMember[] {
  if (listed === null) queueMicrotask(forgetProcesses);
  listed ??= allProcesses();
  return listed;
}

function forgetProcesses(): void {
  listed = null;
}

export async function sessionUsage(leader: number): Promise<TaskUsage> {
  const usage = { userCpuMs: 0, systemCpuMs: 0, rssBytes: 0, swapBytes: 0 };
  for (const member of processTree(leader, processesNow())) {
    const { rssBytes, swapBytes } = memoryOf(member.pid);
    usage.userCpuMs += member.userCpuMs;
    usage.systemCpuMs += member.systemCpuMs;
    usage.rssBytes += rssBytes;
    usage.swapBytes += swapBytes;
  }
  return usage;
}
