import { readdirSync } from "node:fs";
import { readText } from "../../files/state-file.ts";
import { MS_PER_TICK } from "../../machine/processes.ts";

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

export function allProcesses(): TreeMember[] {
  return readdirSync("/proc").map(Number).filter(Number.isInteger).flatMap(readMember);
}

/** The processes of a leader's session, all below them, and the sessions that any of those lead. */
export function processTree(leader: number, all: readonly TreeMember[] = allProcesses()): TreeMember[] {
  const pids = new Set([leader]);
  for (const pid of pids) {
    for (const other of all) if (other.parent === pid || other.session === pid) pids.add(other.pid);
  }
  return all.filter(({ pid }) => pids.has(pid));
}

/** A process's pid here, and then in each namespace down to its own. */
export function pidsOf(pid: number): number[] {
  const line = readText(`/proc/${pid}/status`)?.match(/^NSpid:\s*(.*)/m)?.[1];
  return line?.split("\t").map(Number) ?? [pid];
}

/** Which of the candidates calls itself `ownPid`, or 0. One in a namespace of its own comes first. */
export function pidOutside(ownPid: number, candidates: readonly number[]): number {
  const matching = candidates.map(pidsOf).filter((pids) => pids.at(-1) === ownPid);
  return matching.sort((a, b) => b.length - a.length)[0]?.[0] ?? 0;
}

export function parentOf(pid: number): number | undefined {
  return readMember(pid)[0]?.parent;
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
