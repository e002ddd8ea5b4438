import { sum } from "../../model/counts.ts";
import {
  type MeasuredHost,
  type MeasuredTask,
  TASK_CONDITIONS,
  type TaskFigures,
  type UsageReport,
} from "../../model/protocol/usage.ts";
import { packed, Unpacker } from "./packed-numbers.ts";

const NUMBERS_PER_TASK = 12;
/** Percentages are kept to two places. */
const PERCENT_SCALE = 100;
/** The object, its three arrays and its buffer, and its entry in a map. */
const UPKEEP_BYTES = 400;
/** Two pointers, to strings that the allocation and its job hold. */
const TASK_BYTES = 8;
const DEVICE_BYTES = 20;

/** One node's latest report. There may be one for every node, so a task takes about 35 bytes of it. */
export interface NodeSample {
  readonly atMs: number;
  readonly freshUntilMs: number;
  readonly allocIds: readonly string[];
  readonly taskNames: readonly string[];
  readonly devices: readonly string[];
  /** The tasks, and then the host. */
  readonly numbers: Uint8Array;
}

export function sampleOf({ host, tasks }: UsageReport, atMs: number, freshUntilMs: number): NodeSample {
  return {
    atMs,
    freshUntilMs,
    allocIds: tasks.map(({ allocId }) => allocId),
    taskNames: tasks.map(({ name }) => name),
    devices: host.disks.map(({ device }) => device),
    numbers: packed([...tasks.flatMap(numbersOfTask), ...numbersOfHost(host)]),
  };
}

export function sampleBytes({ allocIds, devices, numbers }: NodeSample): number {
  const deviceBytes = sum(devices.map(({ length }) => DEVICE_BYTES + 2 * length));
  return UPKEEP_BYTES + allocIds.length * TASK_BYTES + deviceBytes + numbers.length;
}

/** Of one allocation, or of all. */
export function tasksIn(sample: NodeSample, onlyAllocId?: string): MeasuredTask[] {
  const numbers = new Unpacker(sample.numbers);
  const tasks: MeasuredTask[] = [];
  let unread = 0;
  sample.allocIds.forEach((allocId, position) => {
    if (onlyAllocId !== undefined && allocId !== onlyAllocId) return;
    numbers.skip((position - unread) * NUMBERS_PER_TASK);
    tasks.push(readTask(numbers, allocId, sample.taskNames[position] ?? ""));
    unread = position + 1;
  });
  return tasks;
}

export function hostIn(sample: NodeSample): MeasuredHost {
  const numbers = new Unpacker(sample.numbers);
  numbers.skip(sample.allocIds.length * NUMBERS_PER_TASK);
  return readHost(numbers, sample.devices);
}

function numbersOfTask({ condition, restarts, oomKills, figures }: MeasuredTask): (number | undefined)[] {
  return [
    TASK_CONDITIONS.indexOf(condition),
    restarts,
    oomKills,
    figures?.rssBytes,
    figures && figures.userPercent * PERCENT_SCALE,
    figures && figures.systemPercent * PERCENT_SCALE,
    figures?.busyMs,
    figures?.throttledPeriods,
    figures?.throttledMs,
    figures?.cacheBytes,
    figures?.swapBytes,
    figures?.usageBytes,
  ];
}

function readTask(numbers: Unpacker, allocId: string, name: string): MeasuredTask {
  const condition = TASK_CONDITIONS[numbers.next()] ?? "pending";
  const restarts = numbers.next();
  const oomKills = numbers.next();
  const rssBytes = numbers.optional();
  const figures: TaskFigures = {
    rssBytes: rssBytes ?? 0,
    userPercent: numbers.next() / PERCENT_SCALE,
    systemPercent: numbers.next() / PERCENT_SCALE,
    busyMs: numbers.next(),
    throttledPeriods: numbers.optional(),
    throttledMs: numbers.optional(),
    cacheBytes: numbers.optional(),
    swapBytes: numbers.optional(),
    usageBytes: numbers.optional(),
  };
  return { allocId, name, condition, restarts, oomKills, figures: rssBytes === undefined ? undefined : figures };
}

function numbersOfHost({ uptimeSeconds, memory, cores, disks }: MeasuredHost): number[] {
  return [
    uptimeSeconds,
    memory.totalBytes,
    memory.usedBytes,
    memory.freeBytes,
    memory.availableBytes,
    cores.length,
    ...cores.flatMap((core) => [
      core.userPercent * PERCENT_SCALE,
      core.systemPercent * PERCENT_SCALE,
      core.totalPercent * PERCENT_SCALE,
      core.busyMs,
    ]),
    ...disks.flatMap((disk) => [
      disk.sizeBytes,
      disk.usedBytes,
      disk.availableBytes,
      disk.inodesPercent * PERCENT_SCALE,
    ]),
  ];
}

function readHost(numbers: Unpacker, devices: readonly string[]): MeasuredHost {
  return {
    uptimeSeconds: numbers.next(),
    memory: {
      totalBytes: numbers.next(),
      usedBytes: numbers.next(),
      freeBytes: numbers.next(),
      availableBytes: numbers.next(),
    },
    cores: Array.from({ length: numbers.next() }, () => ({
      userPercent: numbers.next() / PERCENT_SCALE,
      systemPercent: numbers.next() / PERCENT_SCALE,
      totalPercent: numbers.next() / PERCENT_SCALE,
      busyMs: numbers.next(),
    })),
    disks: devices.map((device) => ({
      device,
      sizeBytes: numbers.next(),
      usedBytes: numbers.next(),
      availableBytes: numbers.next(),
      inodesPercent: numbers.next() / PERCENT_SCALE,
    })),
  };
}
