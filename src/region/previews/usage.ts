import { toNs } from "../../model/job/duration.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import { USAGE_LIMITS } from "../../model/region-limits.ts";
import type { JobUsage, NodeUsage, UsagePoint } from "../../model/replies/usage.ts";
import { type Context, requireJob, requireNode } from "../core/context.ts";
import type { Point } from "../usage/charts.ts";
import type { GroupUsage, Usage } from "../usage/usage.ts";

function toWire({ atMs, cpuMhz, memoryMb, reservedCpuMhz, reservedMemoryMb }: Point): UsagePoint {
  return {
    Time: new Date(atMs).toISOString(),
    CPU: Math.round(cpuMhz * 10) / 10,
    MemoryMB: Math.round(memoryMb * 10) / 10,
    ReservedCPU: reservedCpuMhz,
    ReservedMemoryMB: reservedMemoryMb,
  };
}

function pointOf({ oldestAtMs, cpuMhz, memoryMb, reservedCpuMhz, reservedMemoryMb }: GroupUsage): Point | null {
  return oldestAtMs === null ? null : { atMs: oldestAtMs, cpuMhz, memoryMb, reservedCpuMhz, reservedMemoryMb };
}

function groupUsage(
  usage: Usage,
  job: JobRef,
  name: string,
  isCharted: boolean,
  nowMs: number,
): JobUsage["Groups"][string] {
  const group = usage.ofGroup(job, name, nowMs);
  const current = pointOf(group);
  const read = (atMs: number): Point | null => pointOf(usage.ofGroup(job, name, atMs));
  // The nodes' first reports come one by one, and a chart should not begin with a part of them.
  const first = group.measured === group.running ? current : null;
  const key = JSON.stringify([jobKey(job), name]);
  const points = isCharted ? usage.charts.lookAt(key, read, first, nowMs, nowMs + usage.interest.lastsMs) : [];
  return {
    Running: group.running,
    Measured: group.measured,
    Current: current && toWire(current),
    Samples: points.map(toWire),
  };
}

export function jobUsage(context: Context, ref: JobRef): JobUsage {
  const { state, usage, nowMs } = context;
  const { TaskGroups } = state.version(requireJob(context, ref).versionId).spec;
  usage.watchJob(ref, nowMs);
  const groups = TaskGroups.map(({ Name }, position) => {
    return [Name, groupUsage(usage, ref, Name, position < USAGE_LIMITS.chartsPerJob, nowMs)] as const;
  });
  return { Interval: toNs(usage.everyMs), Groups: Object.fromEntries(groups) };
}

export function nodeUsage(context: Context, input: { nodeId: string }): NodeUsage {
  const { usage, nowMs } = context;
  const { id, capacity } = requireNode(context, input.nodeId);
  const untilMs = nowMs + usage.interest.lastsMs;
  usage.interest.watchNode(id, untilMs);
  const current = usage.ofNode(id, nowMs);
  return {
    Interval: toNs(usage.everyMs),
    TotalCPU: capacity.cpuMhz,
    TotalMemoryMB: capacity.memoryMb,
    Current: current && toWire(current),
    Samples: usage.charts.lookAt(id, (atMs) => usage.ofNode(id, atMs), current, nowMs, untilMs).map(toWire),
  };
}
