// What a group's checks measure, if that can be known of the whole group as it is now.

import { clientStatus, isActive } from "../../model/allocation.ts";
import { type AutoscaledGroup, recountOf } from "../../model/autoscaling.ts";
import { sum } from "../../model/counts.ts";
import type { LoadCheck, Metric, Operation } from "../../model/job/scaling-policy.ts";
import type { JobRecord } from "../../model/job-record.ts";
import { own } from "../../model/own.ts";
import { BYTES_PER_MB } from "../../model/region-limits.ts";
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

/** Gives the figures, or why there are none to go by. */
export function measure(context: Context, job: JobRecord, { group, policy }: AutoscaledGroup): Figures | string {
  const { state, usage, nowMs } = context;
  // An original is on a silent node, and its replacement does its work.
  const active = [...state.allocationsOfJob(job)].filter(
    (alloc) => alloc.group === group.Name && isActive(alloc) && alloc.role !== "original",
  );
  const running = active.filter((alloc) => clientStatus(alloc) === "running");
  const recount = recountOf(job, group.Name);
  // The autoscaler may take back the part of its own step that found no room.
  const unplaced = recount?.isOwnStep ? (own(job.summary, group.Name)?.queued ?? 0) : 0;
  if (active.length > group.Count) return "some allocations are being replaced";
  if (running.length + unplaced < group.Count) return `${running.length} of ${group.Count} allocations run`;
  if (running.length === 0) return "no allocation runs, so there is no load to measure";

  const samples = running.flatMap((alloc) => usage.ofAllocation(alloc, nowMs) ?? []);
  if (samples.length < running.length) {
    return `${running.length - samples.length} of ${running.length} allocations have no fresh figures`;
  }
  // A report covers the interval before it, and the load was shared differently until the last allocation started.
  const atMs = OPERATIONS.min(samples.map((sample) => sample.atMs));
  const changedAtMs = OPERATIONS.max([recount?.atMs ?? 0, ...running.map((alloc) => alloc.startedAtMs ?? 0)]);
  if (atMs - usage.everyMs < changedAtMs) return "the figures reach back to before the group last changed";

  const measured = ({ operation, metric }: LoadCheck): number => OPERATIONS[operation](samples.map(METRICS[metric]));
  return { values: policy.checks.map((check) => ({ check, value: measured(check) })), running: running.length, atMs };
}
