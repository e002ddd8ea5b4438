import type { Outcome, OutcomeCounts } from "../../model/outcome.ts";
import { inWords } from "../../model/reasons.ts";
import type { OutcomeCountsReply, OutcomeReply } from "../../model/replies/outcome.ts";

export function outcomeToWire(outcome: Outcome | undefined): OutcomeReply | null {
  if (!outcome) return null;
  const { kind, exitCodes = [], reason } = outcome;
  return {
    Kind: kind,
    ExitCodes: exitCodes.map(({ group, task, code, count }) => ({
      Group: group,
      Task: task,
      Code: code,
      Count: count,
    })),
    Reason: reason ? inWords(reason) : "",
  };
}

export function outcomeCountsToWire(counts: OutcomeCounts = {}): OutcomeCountsReply {
  return {
    Succeeded: counts.succeeded ?? 0,
    Failed: counts.failed ?? 0,
    TimedOut: counts["timed-out"] ?? 0,
    Stopped: counts.stopped ?? 0,
    Skipped: counts.skipped ?? 0,
  };
}
