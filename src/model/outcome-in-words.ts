// For the CLI and the console, which say the same of an outcome.
import type { OutcomeCountsReply, OutcomeReply } from "./replies/outcome.ts";

/** "exit code 7" or, where more than one task has ended, "exit code 7 from web.main (2 times), 0 from web.main". */
function exitCodesInWords({ ExitCodes }: OutcomeReply): string {
  const [first] = ExitCodes;
  if (!first) return "";
  if (ExitCodes.length === 1 && first.Count === 1) return `exit code ${first.Code}`;
  const each = ExitCodes.map(({ Group, Task, Code, Count }) => {
    return `${Code} from ${Group}.${Task}${Count > 1 ? ` (${Count} times)` : ""}`;
  });
  return `exit code ${each.join(", ")}`;
}

/** Its reason and its exit codes, or "" if it has neither. */
export function outcomeDetails(outcome: OutcomeReply): string {
  return [outcome.Reason, exitCodesInWords(outcome)].filter(Boolean).join("; ");
}

/** "2 succeeded, 1 timed out", or "" if none has ended. */
export function outcomeCountsInWords({ Succeeded, Failed, TimedOut, Stopped, Skipped }: OutcomeCountsReply): string {
  const counts = { succeeded: Succeeded, failed: Failed, "timed out": TimedOut, stopped: Stopped, skipped: Skipped };
  return Object.entries(counts)
    .filter(([, count]) => count > 0)
    .map(([words, count]) => `${count} ${words}`)
    .join(", ");
}
