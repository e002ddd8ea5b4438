// After a restore the nodes know more than the region. Work that a wrong step would harm waits for them to declare it.
import { type Allocation, hasExited, isActive, isOnlyDeclared } from "../../model/allocation.ts";
import { type JobRef, runsToCompletion } from "../../model/job-record.ts";
import { demandsOf } from "../../scheduler/placement/demand.ts";
import type { State } from "../state/state.ts";
import { type Context, markDirty } from "./context.ts";

/** An agent tries again at least this often, and at least four times in a TTL. */
const LONGEST_RETRY_MS = 10_000;
const RETRY_MARGIN_MS = 2000;
/** An agent that has not declared anything by then is away, or too old to. */
const LONGEST_WAIT_MS = 60_000;
const REVIEW_EVERY_MS = 1000;

/** Whether a job has batch work from the snapshot, which must not run twice, or a disk, which must not go back in time. */
export function awaitsNodes(state: State, ref: JobRef): boolean {
  const { restore } = state.cluster();
  if (!restore?.awaitsNodes) return false;
  const job = state.job(ref);
  if (!job || job.stop) return false;
  return (
    (runsToCompletion(job.type) && job.createIndex < restore.index) ||
    [...demandsOf(state.version(job.versionId)).values()].some(({ sticky }) => sticky)
  );
}

/**
 * Whether its node is left as it is for now. It starts nothing that another node may have done or has a newer disk for,
 * and stops nothing whose successor could not start yet.
 */
export function isWithheld(state: State, alloc: Allocation): boolean {
  const wouldAct = isActive(alloc) ? alloc.reported === "pending" : isOnlyDeclared(alloc) && !hasExited(alloc);
  return wouldAct && awaitsNodes(state, alloc);
}

export function reviewRestore(context: Context): void {
  const { state, agenda, nowMs } = context;
  const { restore, ...cluster } = state.cluster();
  if (!restore?.awaitsNodes) return;
  if (mayHearMore(context, restore.id)) {
    // With every node silent there is nothing to schedule, and the first to return brings this back.
    if (state.indexes.readyNodes > 0) agenda.deadlines.set("restore:", nowMs + REVIEW_EVERY_MS);
    return;
  }

  for (const job of state.all("job")) markDirty(context, job, "scheduled");
  // Writing them wakes their nodes.
  for (const alloc of [...state.all("allocation")]) if (isWithheld(state, alloc)) state.put("allocation", alloc);
  state.put("cluster", { ...cluster, restore: { ...restore, awaitsNodes: false } });
}

function mayHearMore({ state, heartbeats, nowMs }: Context, restoreId: string): boolean {
  const { ttlMs, returnedAtMs } = heartbeats;
  // Nodes that joined after the snapshot are not in the records until they try again.
  if (nowMs < returnedAtMs + Math.min(LONGEST_RETRY_MS, ttlMs / 4) + RETRY_MARGIN_MS) return true;
  for (const node of state.all("node")) {
    if (node.restoreId === restoreId) continue;
    const patienceEndsMs = Math.max(returnedAtMs, node.statusUpdatedAtMs) + Math.min(LONGEST_WAIT_MS, 2 * ttlMs);
    if (node.hold || (node.status === "ready" && nowMs < patienceEndsMs)) return true;
  }
  return false;
}
