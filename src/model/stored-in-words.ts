// Codecs for the records in which earlier releases stored sentences, where there are reasons now.
import type { Allocation } from "./allocation.ts";
import type { Evaluation, PlacementFailure } from "./evaluation.ts";
import type { Node } from "./node.ts";
import type { Reason } from "./reasons.ts";

type Parsed = Record<string, unknown>;

const REASON_FIELDS = ["stopReason", "placeReason", "misplaced", "drainWait"];
const INTENTION_FIELDS = ["misplaced", "drainWait", "rebalance", "rescheduleAtMs"];

function message(text: string): Reason {
  return { code: "message", text };
}

/** It changes what was parsed, as a load reads a hundred thousand of these. */
export function allocationFromStored(stored: Parsed): Allocation {
  const wasStopped = typeof stored.stopReason === "string";
  for (const field of REASON_FIELDS) {
    const text = stored[field];
    if (typeof text === "string") stored[field] = message(text);
  }
  if (stored.preemptedBy) stored.stopReason = { code: "preempted", by: stored.preemptedBy };
  for (const field of ["preemptedBy", "stranded", ...(wasStopped ? INTENTION_FIELDS : [])]) {
    if (field in stored) delete stored[field];
  }
  return stored as unknown as Allocation;
}

type StoredFailure = PlacementFailure & { readonly summary?: string; readonly awaitsRoom?: boolean };

/** A job that was waiting stands in the queue by the age of its blocked evaluation. */
export function evaluationFromStored(stored: Evaluation & { failures?: Record<string, StoredFailure> }): Evaluation {
  if (!stored.failures) return stored;
  const failures = Object.entries<StoredFailure>(stored.failures).map(
    ([group, { summary, awaitsRoom: _, ...failure }]) => [
      group,
      summary === undefined ? failure : { ...failure, cause: message(summary) },
    ],
  );
  const arrival = stored.status === "blocked" ? (stored.arrival ?? stored.createIndex) : undefined;
  return { ...stored, failures: Object.fromEntries(failures), arrival };
}

/** The region works out again what a drain waits for. */
export function nodeFromStored(stored: Node & { drain: Parsed | null }): Node {
  for (const field of ["waitingFor", "waitingIn", "stuckOn"]) delete stored.drain?.[field];
  return stored;
}
