import { toMs } from "../../model/job/duration.ts";
import type { ServiceCheck } from "../../model/job/job.ts";
import type { CheckResult } from "../../model/protocol/report.ts";
import type { Level } from "./probes.ts";

/** Turns a check's outcomes into its level, and into the decision to restart. */
export class CheckState {
  /** Null until there is a result or an `initial_status`. */
  level: Level | null;
  readonly #check: ServiceCheck;
  #successes = 0;
  #failures = 0;
  #failuresTowardsRestart = 0;
  /** Null while `check_restart` waits for a task to start. */
  #graceEndsAtMs: number | null = null;

  constructor(check: ServiceCheck, level: Level | null) {
    this.#check = check;
    this.level = level;
  }

  /** What deployments see. They know no warning, so `on_update` decides which side it falls on. */
  get status(): CheckResult["status"] {
    if (this.level === null) return "pending";
    const tolerated = this.level === "warning" && this.#check.OnUpdate === "ignore_warnings";
    return this.level === "passing" || tolerated ? "success" : "failure";
  }

  startGrace(nowMs: number): void {
    this.#failuresTowardsRestart = 0;
    this.#graceEndsAtMs = nowMs + toMs(this.#check.CheckRestart?.Grace ?? 0);
  }

  record(outcome: Level): void {
    const { SuccessBeforePassing, FailuresBeforeCritical, FailuresBeforeWarning } = this.#check;
    this.#successes = outcome === "critical" ? 0 : this.#successes + 1;
    this.#failures = outcome === "critical" ? this.#failures + 1 : 0;
    if (outcome !== "critical") {
      if (this.#successes >= SuccessBeforePassing) this.level = outcome;
    } else if (this.#failures >= FailuresBeforeCritical) {
      this.level = "critical";
    } else if (this.level === "passing" && FailuresBeforeWarning > 0 && this.#failures >= FailuresBeforeWarning) {
      this.level = "warning";
    }
  }

  /** To be asked once after each `record`. It says yes at most once for each `startGrace`. */
  takeRestart(nowMs: number): boolean {
    const policy = this.#check.CheckRestart;
    if (!policy || policy.Limit === 0 || this.#graceEndsAtMs === null || nowMs < this.#graceEndsAtMs) return false;
    const unhealthy = this.level === "critical" || (this.level === "warning" && !policy.IgnoreWarnings);
    this.#failuresTowardsRestart = unhealthy ? this.#failuresTowardsRestart + 1 : 0;
    if (this.#failuresTowardsRestart < policy.Limit) return false;
    this.#graceEndsAtMs = null;
    return true;
  }
}
