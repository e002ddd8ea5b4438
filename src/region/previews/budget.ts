import type { JobRef } from "../../model/job-record.ts";
import { Refusal } from "../../model/refusal.ts";
import { MAX_EXPLAINED_ROWS, MAX_PREVIEW_STEPS, PREVIEW_STEPS_PER_SECOND } from "../../model/region-limits.ts";
import type { State } from "../state/state.ts";

/** Writing down every reason against a node costs about as much as this many looks at one. */
const STEPS_PER_EXPLAINED_ROW = 10;

/** Previews run on the thread that hears heartbeats. This bounds each of them, and the share that they take together. */
export class PreviewBudget {
  /** Steps taken lately. It drains with time. */
  #debt = 0;
  #debtAtMs = 0;
  #steps = 0;

  /** Call as a preview starts. */
  begin(nowMs: number): void {
    const repaid = (Math.max(0, nowMs - this.#debtAtMs) * PREVIEW_STEPS_PER_SECOND) / 1000;
    this.#debt = Math.max(0, this.#debt - repaid);
    this.#debtAtMs = nowMs;
    this.#steps = 0;
    if (this.#debt < MAX_PREVIEW_STEPS) return;
    const limit = `${PREVIEW_STEPS_PER_SECOND} steps a second for plans, dry runs and explanations`;
    throw new Refusal(429, `the region has reached its limit of ${limit}; try again shortly`);
  }

  /** Call before the steps are taken. */
  spend(steps: number): void {
    if (this.#steps + steps > MAX_PREVIEW_STEPS) {
      throw new Refusal(400, `this preview would pass the limit of ${MAX_PREVIEW_STEPS} steps; ask about less at once`);
    }
    this.#steps += steps;
    this.#debt += steps;
  }

  /** Call before a job is evaluated in a rehearsal, or its moves are chosen. */
  spendOnPlanning(state: State, job: JobRef): void {
    this.spend(rowsOf(state, job) + [...state.allocationsOfJob(job)].length);
  }

  beginExplaining(state: State, job: JobRef, nowMs: number): void {
    const rows = rowsOf(state, job);
    if (rows > MAX_EXPLAINED_ROWS) {
      throw new Refusal(400, `the job's groups times the region's nodes pass the limit of ${MAX_EXPLAINED_ROWS}`);
    }
    this.begin(nowMs);
    this.spend(rows * STEPS_PER_EXPLAINED_ROW);
  }
}

function rowsOf(state: State, ref: JobRef): number {
  const job = state.job(ref);
  return job ? state.version(job.versionId).spec.TaskGroups.length * state.count("node") : 0;
}
