import { type Allocation, hasExited } from "../../model/allocation.ts";
import type { ExitCode, Outcome } from "../../model/outcome.ts";
import type { Reason } from "../../model/reasons.ts";

/** Keeps a job's row small, however many tasks it has. */
const MAX_EXIT_CODES = 20;

/** How a job ended that has nothing left to run. Only each slot's last attempt counts, which is its holder. */
export function outcomeOf(allocs: readonly Allocation[]): Outcome {
  const holders = allocs.filter(({ role }) => role === "holder");
  if (holders.length === 0) return { kind: "skipped", reason: { code: "nothing-to-run" } };

  const exitCodes = exitCodesOf(holders);
  const failed = holders.filter(hasFailed);
  if (failed.length > 0) return { kind: "failed", exitCodes, reason: failed.map(interruptionOf).find(Boolean) };
  return { kind: holders.some(({ timedOut }) => timedOut) ? "timed-out" : "succeeded", exitCodes };
}

/** An allocation that was told to stop reports `complete` too. */
function hasFailed(holder: Allocation): boolean {
  return holder.desired !== "run" || holder.reported !== "complete";
}

/** Why it did not get to run its course, if it did not. */
function interruptionOf(holder: Allocation): Reason | undefined {
  if (holder.absence) return { code: "node-down", node: holder.nodeName };
  return holder.stopReason;
}

function exitCodesOf(holders: readonly Allocation[]): ExitCode[] | undefined {
  const counted = new Map<string, ExitCode>();
  for (const { group, exitCodes = {} } of holders.filter(hasExited)) {
    for (const [task, code] of Object.entries(exitCodes)) {
      const key = JSON.stringify([group, task, code]);
      counted.set(key, { group, task, code, count: (counted.get(key)?.count ?? 0) + 1 });
    }
  }
  if (counted.size === 0) return undefined;
  const inOrder = [...counted].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, exitCode]) => exitCode);
  return inOrder.sort((a, b) => Number(a.code === 0) - Number(b.code === 0)).slice(0, MAX_EXIT_CODES);
}
