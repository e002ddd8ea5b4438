import type { AfterCondition } from "./job/job.ts";

/** An outcome, or "endless" for a service or system job, on which no condition can hold. */
export type Ending = keyof typeof ENDINGS;

/** Why an earlier job has no ending yet. */
export type Unended = keyof typeof UNENDED;

export interface Unmet {
  readonly job: string;
  readonly wants: AfterCondition["Outcome"];
  readonly standing: Unended;
}

/** Why a job with `after` blocks has not been let through. */
export type AfterReason =
  | { readonly code: "after"; readonly unmet: readonly Unmet[]; readonly more: number }
  | {
      readonly code: "after-cannot-hold";
      readonly job: string;
      readonly wants: AfterCondition["Outcome"];
      /** Of a child that is neither there nor to come, nothing is known. */
      readonly ending: Ending | "gone";
      readonly purged?: true;
    };

const WANTS = { success: "succeed", failure: "fail", any: "end" };

const UNENDED = {
  unknown: " (there is no such job yet)",
  unfinished: "",
  "no-children": " (it has launched nothing yet)",
  "rows-to-come": ' ("job dispatch --each" has not sent all its rows)',
};

const ENDINGS = {
  succeeded: "succeeded",
  failed: "failed",
  "timed-out": "timed out",
  stopped: "was stopped",
  skipped: "was skipped",
  endless: "is a service or system job",
};

export function afterInWords(reason: AfterReason): string {
  if (reason.code === "after-cannot-hold") {
    const { job, wants, ending, purged } = reason;
    const needs = `it needs job "${job}" to ${WANTS[wants]}`;
    if (ending === "gone") return `${needs}, but that child was never launched, or has been removed with its outcome`;
    return `${needs}, but that ${purged && ending === "stopped" ? "was purged" : ENDINGS[ending]}`;
  }
  const parts = reason.unmet.map(({ job, wants, standing }) => `"${job}" to ${WANTS[wants]}${UNENDED[standing]}`);
  return `it waits for job ${parts.join(", ")}${reason.more > 0 ? `, and ${reason.more} more` : ""}`;
}
