import { DEFAULT_STAGGER_NS } from "../defaults.ts";
import { formatDuration, SECOND_NS } from "../duration.ts";
import type { MigrateStrategy, ReschedulePolicy, RestartPolicy, UpdateStrategy } from "../job.ts";
import type { Report } from "./report.ts";

const MIN_RESTART_INTERVAL_NS = 5 * SECOND_NS;
const MIN_RESCHEDULE_DELAY_NS = 5 * SECOND_NS;
const MIN_RESCHEDULE_INTERVAL_NS = 15 * SECOND_NS;

export function checkUpdate(update: UpdateStrategy, report: Report): void {
  const { Stagger, HealthyDeadline, ProgressDeadline, AutoPromote, Canary } = update;
  checkHealthTimes(update, report);
  if (Stagger === 0) report.error("Stagger", "must be more than zero");
  else if (Stagger !== DEFAULT_STAGGER_NS) report.warn("Stagger", "has no effect: MinHealthyTime paces an update");
  if (ProgressDeadline !== 0 && HealthyDeadline >= ProgressDeadline) {
    report.error("HealthyDeadline", lessThan(HealthyDeadline, "ProgressDeadline", ProgressDeadline));
  }
  if (AutoPromote && Canary === 0) report.error("AutoPromote", "needs a Canary count above zero");
}

export function checkHealthTimes(
  { MinHealthyTime, HealthyDeadline }: MigrateStrategy | UpdateStrategy,
  report: Report,
): void {
  if (MinHealthyTime >= HealthyDeadline) {
    report.error("MinHealthyTime", lessThan(MinHealthyTime, "HealthyDeadline", HealthyDeadline));
  }
}

export function checkRestart({ Attempts, Interval, Delay, Mode }: RestartPolicy, report: Report): void {
  if (Interval < MIN_RESTART_INTERVAL_NS) report.error("Interval", atLeast(MIN_RESTART_INTERVAL_NS));
  if (Attempts === 0 && Mode === "delay") report.error("Mode", 'must be "fail" when Attempts is 0');
  if (Attempts * Delay > Interval) {
    report.error(
      "Interval",
      `${formatDuration(Interval)} cannot hold ${Attempts} restarts, ${formatDuration(Delay)} apart`,
    );
  }
}

export function checkReschedule(policy: ReschedulePolicy, report: Report): void {
  const { Attempts, Interval, Delay, DelayFunction, MaxDelay, Unlimited } = policy;
  if (Attempts === 0 && !Unlimited) return;
  if (Attempts > 0 && Unlimited) report.error("Attempts", "must be 0 when Unlimited is true; set unlimited = false");
  if (Delay < MIN_RESCHEDULE_DELAY_NS) report.error("Delay", atLeast(MIN_RESCHEDULE_DELAY_NS));
  if (DelayFunction !== "constant" && MaxDelay < Delay) report.error("MaxDelay", atLeast(Delay));
  if (Unlimited) return;

  if (Interval < MIN_RESCHEDULE_INTERVAL_NS) {
    report.error("Interval", atLeast(MIN_RESCHEDULE_INTERVAL_NS));
  } else if (shortestIntervalNs(policy) > Interval) {
    report.error(
      "Interval",
      `${formatDuration(Interval)} cannot hold ${Attempts} attempts with ${DelayFunction} delays`,
    );
  }
}

/** Growing delays need room only for the longest of them, or for all those that have reached the ceiling. */
function shortestIntervalNs({ Attempts, Delay, DelayFunction, MaxDelay }: ReschedulePolicy): number {
  if (DelayFunction === "constant" || Delay === 0) return Attempts * Delay;
  let [previousNs, delayNs] = [0, Delay];
  let attempt = 0;
  for (; attempt < Attempts && delayNs <= MaxDelay; attempt++) {
    [previousNs, delayNs] = [delayNs, delayNs + (DelayFunction === "fibonacci" ? previousNs : delayNs)];
  }
  return Math.max(previousNs, (Attempts - attempt) * MaxDelay);
}

export function atLeast(ns: number): string {
  return `must be at least ${formatDuration(ns)}`;
}

export function lessThan(ns: number, otherField: string, otherNs: number): string {
  return `${formatDuration(ns)} must be less than ${otherField}, ${formatDuration(otherNs)}`;
}
