import type { Reason } from "./reasons.ts";

export const OUTCOME_KINDS = ["succeeded", "failed", "timed-out", "stopped", "skipped"] as const;

export type OutcomeKind = (typeof OUTCOME_KINDS)[number];

/** The children that a retry of their parent takes, unless it is given other outcomes. */
export const RETRIED_OUTCOMES: readonly OutcomeKind[] = ["failed", "timed-out", "skipped"];

/** In how many of its group's allocations a task exited with this code. */
export interface ExitCode {
  readonly group: string;
  readonly task: string;
  readonly code: number;
  readonly count: number;
}

/** How one run of a batch or sysbatch job ended. */
export interface Outcome {
  readonly kind: OutcomeKind;
  /** Of each slot's last attempt, with those that are not 0 first. Absent if no task exited by itself. */
  readonly exitCodes?: readonly ExitCode[];
  /** Why it ended so, where the exit codes cannot say. */
  readonly reason?: Reason;
}

/** A kind that is left out counts 0. */
export type OutcomeCounts = { readonly [Kind in OutcomeKind]?: number };
