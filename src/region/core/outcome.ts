import { type Allocation, hasExited } from "../../model/allocation.ts";
import type { JobRecord } from "../../model/job-record.ts";
import type { ExitCode, Outcome } from "../../model/outcome.ts";
import type { Reason } from "../../model/reasons.ts";

/** Keeps a job's row small, however many tasks it has. */
const MAX_EXIT_CODES = 20;

const NOTHING_TO_RUN: Outcome = { kind: "skipped", reason: { code: "nothing-to-run" } };

/**
 * Of a job that has nothing left to run. An outcome that it has stands, whatever becomes of its allocations and their
 * nodes, unless the end of one is heard of only later: from a node that was down, or after a restore.
 */
export function outcomeOf(job: JobRecord, allocs: readonly Allocation[]): Outcome {
  const holders = allocs.filter(({ role }) => role === "holder");
  const hasLateNews = !job.stop && holders.some(({ exitedAtMs = 0 }) => exitedAtMs > job.statusUpdatedAtMs);
  if (job.outcome && !hasLateNews) return job.outcome;
  if (job.stop || holders.length === 0) return job.status === "dead" ? outcomeByCounts(job) : NOTHING_TO_RUN;
  return outcomeOfSlots(holders);
}

/** Release 0.1.0 stored no outcomes, and of some dead jobs only the counts are left. Those span all their runs. */
function outcomeByCounts({ stop, statusUpdatedAtMs, submittedAtMs, summary }: JobRecord): Outcome {
  if (stop && statusUpdatedAtMs >= submittedAtMs) return { kind: "stopped" };
  const groups = Object.values(summary);
  if (groups.some(({ failed, lost }) => failed + lost > 0)) return { kind: "failed" };
  return groups.some(({ complete }) => complete > 0) ? { kind: "succeeded" } : NOTHING_TO_RUN;
}

/** Only each slot's last attempt counts, which is its holder. */
function outcomeOfSlots(holders: readonly Allocation[]): Outcome {
  const exitCodes = exitCodesOf(holders);
  const failed = holders.filter(hasFailed).sort(bySlot);
  if (failed.length > 0) return { kind: "failed", exitCodes, reason: failed.map(interruptionOf).find(Boolean) };
  return { kind: holders.some(({ timedOut }) => timedOut) ? "timed-out" : "succeeded", exitCodes };
}

/** The order in memory changes with previews and reloads, so it must not choose the reason. */
function bySlot(a: Allocation, b: Allocation): number {
  return a.index - b.index || (`${a.group} ${a.nodeId}` < `${b.group} ${b.nodeId}` ? -1 : 1);
}

export function hasSucceeded(holder: Allocation): boolean {
  return !hasFailed(holder) && !holder.timedOut;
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
