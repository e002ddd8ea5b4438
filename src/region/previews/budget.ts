import type { JobRef } from "../../model/job-record.ts";
import { roughBytes } from "../../model/record-bytes.ts";
import { Refusal } from "../../model/refusal.ts";
import {
  MAX_ANSWER_BYTES,
  MAX_EXPLAINED_ROWS,
  MAX_PREVIEW_STEPS,
  PREVIEW_STEPS_PER_SECOND,
} from "../../model/region-limits.ts";
import type { Demand } from "../../scheduler/index.ts";
import type { State } from "../state/state.ts";

/** Writing down a node's row, or one reason against it, costs about as much as this many looks at a node. */
const STEPS_PER_EXPLAINED_LINE = 10;
/** A row's own cost covers this many of its group's rules. */
const RULES_PER_ROW = 10;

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

  /** Call before a job is evaluated in a dry run, or its moves are chosen. */
  spendOnPlanning(state: State, job: JobRef): void {
    this.spend(rowsOf(state, job) + [...state.allocationsOfJob(job)].length);
  }

  beginExplaining(state: State, job: JobRef, nowMs: number): void {
    const rows = rowsOf(state, job);
    if (rows > MAX_EXPLAINED_ROWS) {
      throw new Refusal(400, `the job's groups times the region's nodes pass the limit of ${MAX_EXPLAINED_ROWS}`);
    }
    this.begin(nowMs);
    const lines = demandsOfJob(state, job).reduce(
      (sum, demand) => sum + Math.max(1, rulesOf(demand) - RULES_PER_ROW),
      0,
    );
    this.spend(lines * state.count("node") * STEPS_PER_EXPLAINED_LINE);
  }
}

/** Gives the answer back, unless it is too large to leave the region. */
export function sendable<Answer>(answer: Answer): Answer {
  if (roughBytes(answer, MAX_ANSWER_BYTES) <= MAX_ANSWER_BYTES) return answer;
  throw new Refusal(413, `the answer would pass the limit of ${MAX_ANSWER_BYTES} bytes; ask about less at once`);
}

function demandsOfJob(state: State, ref: JobRef): Demand[] {
  const job = state.job(ref);
  return job ? [...state.demandsOf(job.versionId).values()] : [];
}

function rowsOf(state: State, ref: JobRef): number {
  return demandsOfJob(state, ref).length * state.count("node");
}

/** Each can be a reason against a node. */
function rulesOf({ requirements, distinct, staticPorts }: Demand): number {
  const { constraints, volumes, devices, hostNetworks } = requirements;
  return [constraints, distinct, volumes, devices, hostNetworks, staticPorts].reduce(
    (sum, { length }) => sum + length,
    0,
  );
}
