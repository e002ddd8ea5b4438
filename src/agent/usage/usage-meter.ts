import { type CpuInfo, cpus, uptime } from "node:os";
import {
  MAX_MEASURED_DISKS,
  MAX_MEASURED_TASKS,
  type MeasuredHost,
  type UsageReport,
} from "../../model/protocol/usage.ts";
import { pause } from "../pause.ts";
import { coreShares, memoryStats, mountedDisks } from "../relay/host-stats.ts";
import type { AllocHandle, TaskHandle } from "../runner/handles.ts";
import { TaskMeter } from "./task-meter.ts";

/** The kernel counts CPU time in steps of 10 ms, so a rate over less than this says little. */
export const SHORTEST_SPAN_MS = 500;
/** An allocation that has exited is no longer assigned, and a scrape has yet to see how its tasks ended. */
const REPORTED_AFTER_END_MS = 300_000;

function isReported({ alloc, state: { finishedAtMs } }: TaskHandle): boolean {
  return alloc.node.isAssigned(alloc.id) || Date.now() - (finishedAtMs ?? 0) < REPORTED_AFTER_END_MS;
}

/** Measures the node and its tasks. CPU is the mean since the last reading. */
export class UsageMeter {
  readonly #allocations: () => Iterable<AllocHandle>;
  readonly #meters = new WeakMap<TaskHandle, TaskMeter>();
  #lastCores: CpuInfo[] | null = null;

  constructor(allocations: () => Iterable<AllocHandle>) {
    this.#allocations = allocations;
  }

  /** The last reading may be from long ago. */
  startAfresh(): void {
    this.#lastCores = null;
    for (const meter of this.#taskMeters()) meter.startAfresh();
  }

  async read(): Promise<UsageReport> {
    const meters = this.#taskMeters();
    const unread = meters.filter((meter) => meter.needsFirstReading);
    const coresBefore = this.#lastCores ?? cpus();
    if (unread.length > 0 || this.#lastCores === null) {
      await Promise.all(unread.map((meter) => meter.read()));
      await pause(SHORTEST_SPAN_MS);
    }
    const [host, tasks] = await Promise.all([
      this.#readHost(coresBefore),
      Promise.all(meters.map((meter) => meter.read())),
    ]);
    return { host, tasks };
  }

  #taskMeters(): TaskMeter[] {
    const all = [...this.#allocations()].flatMap((alloc) => [...alloc.tasks.values()]);
    const tasks = all.filter(isReported).slice(0, MAX_MEASURED_TASKS);
    return tasks.map((task) => {
      const meter = this.#meters.get(task) ?? new TaskMeter(task);
      this.#meters.set(task, meter);
      return meter;
    });
  }

  async #readHost(coresBefore: readonly CpuInfo[]): Promise<MeasuredHost> {
    this.#lastCores = cpus();
    const cores = coreShares(coresBefore, this.#lastCores);
    const [{ Total, Used, Free, Available }, disks] = await Promise.all([memoryStats(), mountedDisks()]);
    return {
      uptimeSeconds: Math.floor(uptime()),
      memory: { totalBytes: Total, usedBytes: Math.max(0, Used), freeBytes: Free, availableBytes: Available },
      cores,
      disks: disks.slice(0, MAX_MEASURED_DISKS).map(({ Device, Size, Used, Available, InodesUsedPercent }) => ({
        device: Device,
        sizeBytes: Size,
        usedBytes: Used,
        availableBytes: Available,
        inodesPercent: InodesUsedPercent,
      })),
    };
  }
}
