import { formatDuration, toMs } from "../../model/job/duration.ts";
import type { RestartPolicy } from "../../model/job/job.ts";

const JITTER = 0.25;

/** The failures since the policy's current interval began. */
export interface RestartWindow {
  readonly startMs: number;
  readonly failures: number;
}

export interface RestartDecision {
  readonly window: RestartWindow;
  /** Null if the task has failed for good. */
  readonly delayMs: number | null;
  readonly reason: string;
}

/** `chance` is a random number from 0 to 1. */
export function decideRestart(
  policy: RestartPolicy,
  earlier: RestartWindow,
  nowMs: number,
  chance: number,
): RestartDecision {
  const intervalMs = toMs(policy.Interval);
  const current = nowMs > earlier.startMs + intervalMs ? { startMs: nowMs, failures: 0 } : earlier;
  const window = { startMs: current.startMs, failures: current.failures + 1 };
  if (window.failures <= policy.Attempts) {
    const delayMs = Math.round(toMs(policy.Delay) * (1 + JITTER * chance));
    return { window, delayMs, reason: "Restart within policy" };
  }
  if (policy.Mode === "delay") {
    const delayMs = window.startMs + intervalMs - nowMs;
    return { window, delayMs, reason: "Exceeded allowed attempts, applying a delay" };
  }
  const exceeded = `Exceeded allowed attempts ${policy.Attempts} in interval ${formatDuration(policy.Interval)}`;
  const reason = policy.Attempts === 0 ? "Policy allows no restarts" : `${exceeded} and mode is "fail"`;
  return { window, delayMs: null, reason };
}
