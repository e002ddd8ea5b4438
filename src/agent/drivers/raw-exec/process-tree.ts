import { readdirSync } from "node:fs";
import { readText } from "../../files/state-file.ts";

/** /proc counts in USER_HZ, which is 100 on every architecture that Node.js runs on. */
const MS_PER_TICK = 10;

export interface TreeMember {
  readonly pid: number;
  readonly parent: number;
  readonly session: number;
  /** Both include the children that it has waited for. */
  readonly userCpuMs: number;
  readonly systemCpuMs: number;
}

export function memoryOf(pid: number): { rssBytes: number; swapBytes: number } {
  const status = readText(`/proc/${pid}/status`) ?? "";
  return {
    rssBytes: 1024 * Number(status.match(/^VmRSS:\s*(\d+)/m)?.[1] ?? 0),
    swapBytes: 1024 * Number(status.match(/^VmSwap:\s*(\d+)/m)?.[1] ?? 0),
  };
}

/** The processes of a leader's session, all below them, and the sessions that any of those lead. */
export function processTree(leader: number): TreeMember[] {
  const all = readdirSync("/proc").map(Number).filter(Number.isInteger).flatMap(readMember);
  const pids = new Set([leader]);
  for (const pid of pids) {
    for (const other of all) if (other.parent === pid || other.session === pid) pids.add(other.pid);
  }
  return all.filter(({ pid }) => pids.has(pid));
}

function readMember(pid: number): TreeMember[] {
  const stat = readText(`/proc/${pid}/stat`);
  if (!stat) return [];
  // Numbered as in proc(5). The name, field 2, may itself hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const field = (position: number): number => Number(fields[position - 3]);
  const userCpuMs = (field(14) + field(16)) * MS_PER_TICK;
  const systemCpuMs = (field(15) + field(17)) * MS_PER_TICK;
  return [{ pid, parent: field(4), session: field(6), userCpuMs, systemCpuMs }];
}
