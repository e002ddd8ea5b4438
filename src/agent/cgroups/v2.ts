import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { TaskUsage } from "../drivers/driver.ts";
import { readText } from "../files/state-file.ts";
import {
  type CgroupFiles,
  type CgroupLayout,
  type CgroupLimits,
  clamp,
  readCounters,
  writeIfOffered,
} from "./layout.ts";

export const V2_CONTROLLERS = ["memory", "cpu", "cpuset"] as const;

/** Weights count only among tasks, so any scale would do. This one keeps apart 10 MHz and 100 GHz. */
const MHZ_PER_WEIGHT = 10;
const MAX_WEIGHT = 10_000;

/** One tree, in which a cgroup has the controllers that its parent hands down. */
export class CgroupsV2 implements CgroupLayout {
  readonly mounts: readonly string[];
  readonly #mount: string;

  constructor(mount: string) {
    this.#mount = mount;
    this.mounts = [mount];
  }

  prepareParent(path: string): void {
    this.#handDown(dirname(path));
    this.#handDown(path);
  }

  limit(path: string, { memoryBytes, memoryLimitBytes, cpuMhz }: CgroupLimits): void {
    writeFileSync(this.#file(path, "cpu.weight"), `${clamp(cpuMhz / MHZ_PER_WEIGHT, 1, MAX_WEIGHT)}`);
    if (memoryLimitBytes !== memoryBytes) writeFileSync(this.#file(path, "memory.low"), `${memoryBytes}`);
    if (memoryLimitBytes === null) return;
    writeFileSync(this.#file(path, "memory.max"), `${memoryLimitBytes}`);
    writeIfOffered(this.#file(path, "memory.swap.max"), "0");
  }

  setCores(path: string, list: string): void {
    writeFileSync(this.#file(path, "cpuset.cpus"), list);
  }

  usage(path: string): TaskUsage {
    const cpu = readCounters(this.#file(path, "cpu.stat"));
    const memory = readCounters(this.#file(path, "memory.stat"));
    return {
      userCpuMs: cpu("user_usec") / 1000,
      systemCpuMs: cpu("system_usec") / 1000,
      throttledPeriods: cpu("nr_throttled"),
      throttledMs: cpu("throttled_usec") / 1000,
      rssBytes: memory("anon"),
      cacheBytes: memory("file"),
      swapBytes: Number(readText(this.#file(path, "memory.swap.current"))),
      usageBytes: Number(readText(this.#file(path, "memory.current"))),
    };
  }

  files(path: string): CgroupFiles {
    const members = this.#file(path, "cgroup.procs");
    const closing = { file: this.#file(path, "cgroup.kill"), value: "1" };
    return { entrances: [members], members, closing, memoryEvents: this.#file(path, "memory.events") };
  }

  #file(path: string, name: string): string {
    return join(this.#mount, path, name);
  }

  #handDown(path: string): void {
    const file = this.#file(path, "cgroup.subtree_control");
    const enabled = (readText(file) ?? "").trim().split(" ");
    const lacking = V2_CONTROLLERS.filter((name) => !enabled.includes(name));
    if (lacking.length > 0) writeFileSync(file, lacking.map((name) => `+${name}`).join(" "));
  }
}
