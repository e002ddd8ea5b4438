import { setTimeout as sleep } from "node:timers/promises";
import type { TaskFigures } from "../../model/protocol/usage.ts";
import type { DeviceStats } from "../../model/replies/device.ts";
import type { AllocationStats, ResourceUsage } from "../../model/replies/relayed.ts";
import type { TaskProcess, TaskUsage } from "../drivers/driver.ts";
import type { TaskHandle } from "../runner/handles.ts";
import { devicesOf } from "../runner/task-spec.ts";
import { CPU_SAMPLE_MS } from "./host-stats.ts";

/** Nomad's name in `Measured` for each figure that a driver may give. */
const CPU_LABELS = {
  SystemMode: "System Mode",
  UserMode: "User Mode",
  Percent: "Percent",
  ThrottledPeriods: "Throttled Periods",
  ThrottledTime: "Throttled Time",
};
const MEMORY_LABELS = { RSS: "RSS", Cache: "Cache", Swap: "Swap", Usage: "Usage" };
const UNMEASURED_MEMORY = { MappedFile: 0, MaxUsage: 0, KernelUsage: 0, KernelMaxUsage: 0 };

type Section<Field extends string> = Record<Field, number> & { Measured: string[] };
type Figures = Partial<Record<keyof typeof CPU_LABELS | keyof typeof MEMORY_LABELS, number>>;

interface Sample {
  readonly name: string;
  readonly figures: Figures;
  readonly devices: readonly DeviceStats[];
}

export async function allocationStats(tasks: readonly TaskHandle[], mhzPerCore: number): Promise<AllocationStats> {
  const samples = await Promise.all(tasks.map(measureIfRunning));
  const running = samples.filter((sample) => sample !== null);
  const Timestamp = Date.now() * 1e6;
  const byTask = running.map(
    (sample) => [sample.name, { ResourceUsage: resourceUsage([sample], mhzPerCore), Timestamp, Pids: null }] as const,
  );
  return { ResourceUsage: resourceUsage(running, mhzPerCore), Tasks: Object.fromEntries(byTask), Timestamp };
}

async function measureIfRunning(task: TaskHandle): Promise<Sample | null> {
  const { name, process } = task;
  if (process === null) return null;
  try {
    const [figures, devices] = await Promise.all([measure(process), task.alloc.node.devices.stats(devicesOf(task))]);
    return { name, figures, devices };
  } catch (error) {
    if (task.process === process) throw error;
    return null;
  }
}

/** Of one core, between two readings. */
export function cpuPercents(
  before: TaskUsage,
  after: TaskUsage,
  elapsedMs: number,
): Pick<TaskFigures, "userPercent" | "systemPercent"> {
  // A counter falls when a process leaves the task and takes its share along.
  const percent = (counter: keyof TaskUsage & `${string}CpuMs`): number =>
    (100 * Math.max(0, after[counter] - before[counter])) / elapsedMs;
  return { userPercent: percent("userCpuMs"), systemPercent: percent("systemCpuMs") };
}

async function measure(process: TaskProcess): Promise<Figures> {
  const before = await process.stats();
  const startedAt = performance.now();
  await sleep(CPU_SAMPLE_MS);
  const after = await process.stats();
  const { userPercent, systemPercent } = cpuPercents(before, after, performance.now() - startedAt);
  return {
    UserMode: userPercent,
    SystemMode: systemPercent,
    Percent: userPercent + systemPercent,
    ThrottledPeriods: after.throttledPeriods,
    ThrottledTime: after.throttledMs === undefined ? undefined : Math.round(after.throttledMs * 1e6),
    RSS: after.rssBytes,
    Cache: after.cacheBytes,
    Swap: after.swapBytes,
    Usage: after.usageBytes,
  };
}

function resourceUsage(samples: readonly Sample[], mhzPerCore: number): ResourceUsage {
  const tasks = samples.map(({ figures }) => figures);
  const total = (field: keyof Figures): number => tasks.reduce((sum, figures) => sum + (figures[field] ?? 0), 0);
  const section = <Field extends keyof Figures>(labels: Record<Field, string>): Section<Field> => {
    const fields = Object.keys(labels) as Field[];
    const measured = fields.filter((field) => tasks.some((figures) => figures[field] !== undefined));
    const totals = Object.fromEntries(fields.map((field) => [field, total(field)])) as Record<Field, number>;
    return { ...totals, Measured: measured.map((field) => labels[field]) };
  };
  return {
    CpuStats: { ...section(CPU_LABELS), TotalTicks: (total("Percent") / 100) * mhzPerCore },
    MemoryStats: { ...section(MEMORY_LABELS), ...UNMEASURED_MEMORY },
    DeviceStats: samples.flatMap(({ devices }) => devices),
  };
}
