import type { Allocation, Retry } from "../../model/allocation.ts";
import { HOUR_NS, SECOND_NS, toMs } from "../../model/job/duration.ts";
import type { ReschedulePolicy } from "../../model/job/job.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { Demand } from "../capacity/demand.ts";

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
