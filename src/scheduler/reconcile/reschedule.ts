import type { Allocation, Retry } from "../../model/allocation.ts";
import { HOUR_NS, SECOND_NS, toMs } from "../../model/job/duration.ts";
import type { ReschedulePolicy } from "../../model/job/job.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { Demand } from "../capacity/demand.ts";
import type { LedgerSource } from "../capacity/ledger.ts";
import { conditionOf } from "../slots/slot.ts";

/** A system job has no `reschedule` block, yet a node should not go without it for good. */
const SYSTEM_POLICY: ReschedulePolicy = {
  Attempts: 0,
  Interval: 0,
  Delay: 30 * SECOND_NS,
  DelayFunction: "exponential",
  MaxDelay: HOUR_NS,
  Unlimited: true,
};

const RETRIES_REMEMBERED = 5;

function policyOf(demand: Demand): ReschedulePolicy | null {
  return JOB_TYPES[demand.version.spec.Type].neverGivesUp ? SYSTEM_POLICY : demand.group.ReschedulePolicy;
}

/** When a failed allocation is to be replaced, or null if its policy has given up. */
export function rescheduleTimeMs(alloc: Allocation, demand: Demand): number | null {
  const failedAtMs = alloc.exitedAtMs ?? 0;
  if (alloc.forceReschedule) return 0;
  const policy = policyOf(demand);
  if (!policy) return null;

  const recent = (alloc.retries ?? []).filter(({ atMs }) => failedAtMs - atMs < toMs(policy.Interval));
  if (!policy.Unlimited && recent.length >= policy.Attempts) return null;
  return failedAtMs + delayMs(alloc, policy);
}

/** Whether it has a role in a service's or a system job's slot that is to get another allocation in its place. */
export function awaitsRepair(source: LedgerSource, alloc: Allocation): boolean {
  const { runsToCompletion, onEveryNode } = JOB_TYPES[alloc.jobType];
  const condition = conditionOf(alloc);
  if (runsToCompletion || !alloc.role || condition === "serving") return false;
  // A node that is down or drained may never be back.
  if (onEveryNode) return alloc.desired === "run" && !alloc.absence;
  // One that had given up, and that an operator forces, starts afresh.
  const unforced = { ...alloc, forceReschedule: undefined };
  return condition !== "failed" || rescheduleTimeMs(unforced, source.demandOf(alloc)) !== null;
}

/** The slot's retries once the failed allocation has been replaced. */
export function retriesAfter(failed: Allocation, demand: Demand, nowMs: number): Retry[] {
  const policy = policyOf(demand);
  const retry = {
    atMs: nowMs,
    delayMs: policy ? delayMs(failed, policy) : 0,
    previousId: failed.id,
    previousNodeId: failed.nodeId,
  };
  return [...(failed.retries ?? []), retry].slice(-Math.max(RETRIES_REMEMBERED, policy?.Attempts ?? 0));
}

function delayMs({ retries = [], exitedAtMs = 0 }: Allocation, policy: ReschedulePolicy): number {
  const firstMs = toMs(policy.Delay);
  const longestMs = toMs(policy.MaxDelay) || Infinity;
  const [last, beforeLast] = retries.toReversed();
  // An allocation that outlived the longest delay was no part of a crash loop.
  if (!last || policy.DelayFunction === "constant" || exitedAtMs - last.atMs > longestMs) return firstMs;

  if (policy.DelayFunction === "exponential") return Math.min(longestMs, Math.max(firstMs, last.delayMs * 2));
  const seriesHasRestarted = !beforeLast || beforeLast.delayMs > last.delayMs;
  return Math.min(longestMs, Math.max(firstMs, last.delayMs + (seriesHasRestarted ? 0 : beforeLast.delayMs)));
}
