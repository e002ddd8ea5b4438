// What a group's checks measure, if that can be known of the group as it is now.

import { type Allocation, clientStatus, isActive } from "../../model/allocation.ts";
import { type AutoscaledGroup, recountOf } from "../../model/autoscaling.ts";
import { sum } from "../../model/counts.ts";
import type { LoadCheck, Metric, Operation } from "../../model/job/scaling-policy.ts";
import type { JobRecord } from "../../model/job-record.ts";
import { own } from "../../model/own.ts";
import { BYTES_PER_MB } from "../../model/units.ts";
import { conditionOf } from "../../scheduler/index.ts";
import type { Context } from "../core/context.ts";
import type { AllocationUsage } from "../usage/usage.ts";
import type { Figures } from "./watch.ts";

const METRICS: Record<Metric, (usage: AllocationUsage) => number> = {
  cpu: ({ cpuPercent }) => cpuPercent,
  "cpu-allocated": ({ cpuMhz, reservedCpuMhz }) => (100 * cpuMhz) / Math.max(1, reservedCpuMhz),
  memory: ({ memoryMb }) => memoryMb * BYTES_PER_MB,
  "memory-allocated": ({ memoryMb, reservedMemoryMb }) => (100 * memoryMb) / Math.max(1, reservedMemoryMb),
};

const OPERATIONS: Record<Operation, (values: number[]) => number> = {
  avg: (values) => sum(values) / values.length,
  min: (values) => values.reduce((a, b) => Math.min(a, b)),
  max: (values) => values.reduce((a, b) => Math.max(a, b)),
  sum,
};

/** Why there are no figures to go by. */
export interface Gap {
  readonly why: string;
  /** It is only that every allocation has crashed, which the load may well have caused. */
  readonly isCrash?: boolean;
}

function hasEverCrashed({ crashRestartAtMs, retries }: Allocation): boolean {
  return crashRestartAtMs !== undefined || Boolean(retries?.length);
}

/** One that keeps crashing may never have figures for a whole interval, so the others cannot wait for it. */
function isDown({ state, usage, nowMs }: Context, alloc: Allocation): boolean {
  if (conditionOf(alloc) === "failed") return true;
  const node = state.node(alloc.nodeId);
  if (!hasEverCrashed(alloc) || alloc.absence) return false;
  if (clientStatus(alloc) !== "running") return true;
  if (!node || !usage.freshSample(node, nowMs)) return false;
  const sample = usage.ofAllocation(alloc, nowMs);
  return !sample || sample.atMs - usage.everyMs < (alloc.startedAtMs ?? 0);
}

export function measure(context: Context, job: JobRecord, { group, policy }: AutoscaledGroup): Figures | Gap {
  const { state, usage, nowMs } = context;
  // An original is on a silent node, and its replacement does its work.
  const members = [...state.allocationsOfJob(job)].filter(
    (alloc) => alloc.group === group.Name && (isActive(alloc) ? alloc.role !== "original" : alloc.role === "holder"),
  );
  if (members.length > group.Count) return { why: "some allocations are being replaced" };
  const others = members.filter((alloc) => !isDown(context, alloc));
  const crashed = members.length - others.length;
  const running = others.filter((alloc) => isActive(alloc) && (alloc.absence || alloc.reported === "running"));
  if (running.length === 0) return { why: "no allocation runs, so there is no load to measure", isCrash: crashed > 0 };

  const samples = running.flatMap((alloc) => usage.ofAllocation(alloc, nowMs) ?? []);
  if (samples.length < running.length) {
    return { why: `${running.length - samples.length} of ${running.length} allocations have no fresh figures` };
  }
  // A report covers the interval before it, and the load was shared differently until the last allocation started.
  const atMs = OPERATIONS.min(samples.map((sample) => sample.atMs));
  const recountedAtMs = recountOf(job, group.Name)?.atMs ?? 0;
  const changedAtMs = OPERATIONS.max([recountedAtMs, ...running.map((alloc) => alloc.startedAtMs ?? 0)]);
  if (atMs - usage.everyMs < changedAtMs) return { why: "the figures reach back to before the group last changed" };

  const measured = ({ operation, metric }: LoadCheck): number => OPERATIONS[operation](samples.map(METRICS[metric]));
  const values = policy.checks.map((check) => ({ check, value: measured(check) }));
  return { values, atMs, measured: samples.length, crashed, unplaced: queuedIn(job, group.Name) };
}

export function queuedIn(job: JobRecord, group: string): number {
  return own(job.summary, group)?.queued ?? 0;
}
