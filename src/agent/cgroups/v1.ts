import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { TaskUsage } from "../drivers/driver.ts";
import { readText } from "../files/state-file.ts";
import { MS_PER_TICK } from "../machine/processes.ts";
import {
  type CgroupFiles,
  type CgroupLayout,
  type CgroupLimits,
  clamp,
  readCounters,
  writeIfOffered,
} from "./layout.ts";

export const V1_CONTROLLERS = ["memory", "cpu", "cpuacct", "cpuset", "pids"] as const;
export type V1Controller = (typeof V1_CONTROLLERS)[number];

const MIN_SHARES = 2;
const MAX_SHARES = 262_144;

/** Each controller has a tree of its own, though two may share one. */
export class CgroupsV1 implements CgroupLayout {
  readonly mounts: readonly string[];
  readonly #mountOf: Readonly<Record<V1Controller, string>>;

  constructor(mountOf: Readonly<Record<V1Controller, string>>) {
    this.#mountOf = mountOf;
    this.mounts = [...new Set(Object.values(mountOf))];
  }

  prepareParent(path: string): void {
    this.#inherit(path, "cpuset.mems");
    this.#inherit(path, "cpuset.cpus");
  }

  limit(path: string, { memoryBytes, memoryLimitBytes, cpuMhz }: CgroupLimits): void {
    const memory = (name: string): string => this.#file("memory", path, `memory.${name}`);
    this.#inherit(path, "cpuset.mems");
    writeFileSync(this.#file("cpu", path, "cpu.shares"), `${clamp(cpuMhz, MIN_SHARES, MAX_SHARES)}`);
    if (memoryLimitBytes !== memoryBytes) writeIfOffered(memory("soft_limit_in_bytes"), `${memoryBytes}`);
    if (memoryLimitBytes === null) return;
    writeFileSync(memory("limit_in_bytes"), `${memoryLimitBytes}`);
    // That one counts memory and swap together.
    if (!writeIfOffered(memory("memsw.limit_in_bytes"), `${memoryLimitBytes}`))
      writeIfOffered(memory("swappiness"), "0");
  }

  setCores(path: string, list: string): void {
    writeFileSync(this.#file("cpuset", path, "cpuset.cpus"), list);
  }

  usage(path: string): TaskUsage {
    const ticks = readCounters(this.#file("cpuacct", path, "cpuacct.stat"));
    const cpu = readCounters(this.#file("cpu", path, "cpu.stat"));
    const memory = readCounters(this.#file("memory", path, "memory.stat"));
    return {
      userCpuMs: ticks("user") * MS_PER_TICK,
      systemCpuMs: ticks("system") * MS_PER_TICK,
      throttledPeriods: cpu("nr_throttled"),
      throttledMs: cpu("throttled_time") / 1e6,
      rssBytes: memory("total_rss"),
      cacheBytes: memory("total_cache"),
      swapBytes: memory("total_swap"),
      usageBytes: Number(readText(this.#file("memory", path, "memory.usage_in_bytes"))),
    };
  }

  files(path: string): CgroupFiles {
    return {
      // A thread that moves itself takes no lock on all forks, which `cgroup.procs` waits milliseconds for.
      entrances: this.mounts.map((mount) => join(mount, path, "tasks")),
      members: this.#file("pids", path, "cgroup.procs"),
      closing: { file: this.#file("pids", path, "pids.max"), value: "0" },
      memoryEvents: this.#file("memory", path, "memory.oom_control"),
    };
  }

  #file(controller: V1Controller, path: string, name: string): string {
    return join(this.#mountOf[controller], path, name);
  }

  /** A new cpuset has no cores and no memory, and admits nobody until it has both. */
  #inherit(path: string, name: string): void {
    const file = this.#file("cpuset", path, name);
    if (readText(file)?.trim()) return;
    writeFileSync(file, readFileSync(this.#file("cpuset", dirname(path), name)));
  }
}
