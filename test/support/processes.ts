import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { cgroupSupport } from "../../src/agent/cgroups/cgroups.ts";
import { until } from "./until.ts";

export interface ProcessInfo {
  pid: number;
  parent: number;
  /** Tells a process from a later one with the same pid. */
  startedAt: string;
  commandLine: string;
}

function fromProc(pid: number): ProcessInfo[] {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    const commandLine = readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ");
    return fields[0] === "Z" ? [] : [{ pid, parent: Number(fields[1]), startedAt: fields[19] ?? "", commandLine }];
  } catch {
    return [];
  }
}

function fromPs(): ProcessInfo[] {
  const lines = execFileSync("ps", ["-Aww", "-o", "pid=,ppid=,stat=,lstart=,args="], { encoding: "utf8" }).split("\n");
  return lines.flatMap((line) => {
    const [pid, parent, state, ...rest] = line.trim().split(/\s+/);
    if (!state || state.startsWith("Z")) return [];
    const [startedAt, commandLine] = [rest.slice(0, 5).join(" "), rest.slice(5).join(" ")];
    return [{ pid: Number(pid), parent: Number(parent), startedAt, commandLine }];
  });
}

/** Every live process. Linux may lack `ps`, and macOS lacks /proc. */
export function listProcesses(): ProcessInfo[] {
  if (!existsSync("/proc/self/stat")) return fromPs();
  return readdirSync("/proc").map(Number).filter(Number.isInteger).flatMap(fromProc);
}

/**
 * The running programs whose command line has `text`. A child has its parent's command line until it has started a
 * program of its own, and does not count.
 */
export function programsWith(text: string) {
  const found = listProcesses().filter(({ commandLine }) => commandLine.includes(text));
  const isCopy = (child: ProcessInfo) =>
    found.some(({ pid, commandLine }) => pid === child.parent && commandLine === child.commandLine);
  return found.filter((each) => !isCopy(each));
}

export function isAlive(pid: number) {
  return listProcesses().some((each) => each.pid === pid);
}

/** The chosen processes and everything below them. */
export function processTrees(isRoot: (each: ProcessInfo) => boolean) {
  const all = listProcesses();
  const found = new Set(all.filter(isRoot));
  for (const { pid } of found) {
    for (const child of all.filter(({ parent }) => parent === pid)) found.add(child);
  }
  return [...found];
}

export function isSameProcess(a: ProcessInfo, b: ProcessInfo) {
  return a.pid === b.pid && a.startedAt === b.startedAt;
}

/** Those of `processes` that still run. */
export function survivors(processes: ProcessInfo[]) {
  return listProcesses().filter((each) => processes.some((known) => isSameProcess(known, each)));
}

export function sendSignal(pid: number, signal: NodeJS.Signals) {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
  }
}

/** What is mounted inside a folder, deepest first. An agent that runs as root mounts each task's `secrets`. */
export function mountsBelow(dir: string) {
  const lines = existsSync("/proc/self/mounts") ? readFileSync("/proc/self/mounts", "utf8").split("\n") : [];
  const decode = (path: string) => path.replace(/\\(\d{3})/g, (_, code) => String.fromCharCode(parseInt(code, 8)));
  const paths = lines.map((line) => decode(line.split(" ")[1] ?? ""));
  return paths.filter((path) => path.startsWith(`${dir}/`)).reverse();
}

/** Call it before removing a folder in which an agent has run tasks. */
export function unmountBelow(dir: string) {
  for (const path of mountsBelow(dir)) execFileSync("umount", ["--lazy", path]);
}

/**
 * Kills `known`, whatever was started on files in the test's own folder `dir`, and all that is below either. Then it
 * unmounts what they have left in that folder.
 */
export async function killAll(dir: string, known: ProcessInfo[] = []) {
  await until("the test's processes have ended", () => {
    const left = processTrees(
      (each) => each.commandLine.includes(`${dir}/`) || known.some((other) => isSameProcess(other, each)),
    );
    for (const { pid } of left) sendSignal(pid, "SIGKILL");
    return left.length === 0;
  });
  unmountBelow(dir);
}

/** An agent that is killed together with its tasks leaves their cgroups for the next agent to remove. */
export function removeAbandonedCgroups() {
  cgroupSupport("drover.slice").cgroups?.removeAbandoned();
}
