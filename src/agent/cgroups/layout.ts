import { existsSync, writeFileSync } from "node:fs";
import type { TaskUsage } from "../drivers/driver.ts";
import { readText } from "../files/state-file.ts";

export interface CgroupLimits {
  /** What the task was placed with. Under pressure, the kernel first takes back what is used beyond it. */
  readonly memoryBytes: number;
  /** Null for none. */
  readonly memoryLimitBytes: number | null;
  readonly cpuMhz: number;
}

/** The files of one cgroup that a shell uses, with or without the agent. */
export interface CgroupFiles {
  /** A process of one thread joins by writing 0 to each. */
  readonly entrances: readonly string[];
  /** The pids of its members. */
  readonly members: string;
  /** Once `value` is written there, its members can start no more processes. An old kernel lacks the file. */
  readonly closing: { readonly file: string; readonly value: string };
  /** Has a line `oom_kill N`. */
  readonly memoryEvents: string;
}

/** What differs between the two versions of cgroups. A `path` is relative to every one of the `mounts`. */
export interface CgroupLayout {
  readonly mounts: readonly string[];
  /** Lets a cgroup, which exists, have children with limits. Those above it have been prepared. */
  prepareParent(path: string): void;
  limit(path: string, limits: CgroupLimits): void;
  setCores(path: string, list: string): void;
  usage(path: string): TaskUsage;
  files(path: string): CgroupFiles;
}

/** Reads lines of `name number`. A name that is missing counts as 0. */
export function readCounters(file: string): (name: string) => number {
  const lines = (readText(file) ?? "").split("\n").map((line) => line.split(" "));
  return (name) => Number(lines.find(([first]) => first === name)?.[1] ?? 0);
}

/** For what a kernel may be built without, such as swap. */
export function writeIfOffered(file: string, value: string): boolean {
  if (!existsSync(file)) return false;
  writeFileSync(file, value);
  return true;
}

export function clamp(value: number, lowest: number, highest: number): number {
  return Math.min(Math.max(Math.round(value), lowest), highest);
}
