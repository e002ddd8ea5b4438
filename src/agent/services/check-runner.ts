import { toMs } from "../../model/job/duration.ts";
import type { CheckResult } from "../../model/protocol/report.ts";
import { pause } from "../pause.ts";
import { CheckState } from "./check-state.ts";
import { type CheckTarget, type Level, type ProbeOutcome, probe, type RunScript } from "./probes.ts";

const FIRST_EARLY_PROBE_MS = 100;

export type CheckIdentity = Pick<CheckResult, "id" | "name" | "service" | "task">;

export interface CheckListener {
  readonly runScript: RunScript;
  /** The check's level changed, or was confirmed. A new output alone is no change, so that an idle node reports nothing. */
  changed(): void;
  /** `check_restart` has reached its limit. */
  unhealthy(check: CheckIdentity): void;
}

function levelOf({ status, warning }: CheckResult): Level | null {
  if (warning) return "warning";
  return ({ pending: null, success: "passing", failure: "critical" } as const)[status];
}

/** Probes one check at its interval. */
export class CheckRunner {
  readonly #identity: CheckIdentity;
  readonly #target: CheckTarget;
  readonly #listener: CheckListener;
  readonly #state: CheckState;
  #last: Omit<ProbeOutcome, "level"> & { atMs: number };
  #round: AbortController | null = null;
  #confirmed = false;

  /** `previous` is what was last reported, so that a restart of the agent takes no service out of the catalogue. */
  constructor(identity: CheckIdentity, target: CheckTarget, listener: CheckListener, previous?: CheckResult) {
    this.#identity = identity;
    this.#target = target;
    this.#listener = listener;
    this.#last = previous ?? { output: "waiting to run", atMs: Date.now() };
    this.#state = new CheckState(target.check, previous ? levelOf(previous) : target.check.InitialStatus || null);
  }

  get passing(): boolean {
    return this.#state.level === "passing";
  }

  get warning(): boolean {
    return this.#state.level === "warning";
  }

  /** Some probe has passed, or only warned. */
  get confirmed(): boolean {
    return this.#confirmed;
  }

  get result(): CheckResult {
    const { output, statusCode, atMs } = this.#last;
    const mode = this.#target.check.OnUpdate === "ignore" ? "readiness" : "healthiness";
    return { ...this.#identity, mode, status: this.#state.status, warning: this.warning, statusCode, output, atMs };
  }

  /** Begins anew, as when a task has started: `check_restart`'s grace counts from now. */
  start(): void {
    this.stop();
    this.#round = new AbortController();
    this.#state.startGrace(performance.now());
    void this.#run(this.#round.signal);
  }

  stop(): void {
    this.#round?.abort();
  }

  async #run(stopped: AbortSignal): Promise<void> {
    const { check } = this.#target;
    const intervalMs = toMs(check.Interval);
    // A task needs a moment before it listens, so a probe at once would undo `initial_status`.
    if (check.InitialStatus === "passing") await pause(intervalMs, stopped);
    let earlyDelayMs = check.Type === "script" ? intervalMs : FIRST_EARLY_PROBE_MS;
    let dueAtMs = 0;
    while (!stopped.aborted) {
      const startedAtMs = performance.now();
      const outcome = await probe(this.#target, this.#listener.runScript, stopped);
      if (stopped.aborted) return;
      // Until a new task first answers it is also tried between intervals, and those failures do not count.
      const answered = outcome.level !== "critical" || outcome.statusCode !== undefined;
      if (answered) earlyDelayMs = intervalMs;
      if (outcome.level !== "critical" || startedAtMs >= dueAtMs) {
        dueAtMs = startedAtMs + intervalMs;
        this.#record(outcome);
      }
      await pause(Math.min(earlyDelayMs, Math.ceil(dueAtMs - performance.now()) + 1), stopped);
      earlyDelayMs = Math.min(earlyDelayMs * 2, intervalMs);
    }
  }

  #record(outcome: ProbeOutcome): void {
    const before = this.#state.level;
    const confirms = !this.#confirmed && outcome.level !== "critical";
    this.#confirmed ||= confirms;
    this.#state.record(outcome.level);
    this.#last = { ...outcome, atMs: Date.now() };
    if (this.#state.level !== before || confirms) this.#listener.changed();
    if (this.#state.takeRestart(performance.now())) this.#listener.unhealthy(this.#identity);
  }
}
