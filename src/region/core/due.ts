import { reviewLoad } from "../autoscaler/autoscaler.ts";
import type { DeadlineKey, DeadlineKind } from "./agenda.ts";
import { collect } from "./collection.ts";
import { type Context, markDirty, refOf } from "./context.ts";
import { reviewRestore } from "./end-of-restore.ts";
import { reviewHolds } from "./holds.ts";
import { expireDisk } from "./kept-disks.ts";
import { reviewLock } from "./locks.ts";
import { completeDrain } from "./nodes.ts";
import { noticeSilence, settleAbsence } from "./silence.ts";

const WHEN_DUE: Record<DeadlineKind, (context: Context, subject: string) => void> = {
  collection: (context) => collect(context, false),
  silence: noticeSilence,
  holds: reviewHolds,
  restore: reviewRestore,
  drain: completeDrain,
  disk: expireDisk,
  lock: reviewLock,
  load: reviewLoad,
  // A shelf that could not be read is left alone for as long as it has a deadline.
  shelf: () => {},
  progress: (context, job) => markDirty(context, refOf(job), "deployment-watcher"),
  job(context, job): void {
    const hasFailure = [...context.state.allocationsOfJob(refOf(job))].some((alloc) => alloc.rescheduleAtMs);
    markDirty(context, refOf(job), hasFailure ? "alloc-failure" : "scheduled");
  },
  absence(context, nodeId): void {
    const node = context.state.node(nodeId);
    if (node) settleAbsence(context, node);
  },
};

export function meetDeadline(context: Context, key: DeadlineKey): void {
  const colon = key.indexOf(":");
  WHEN_DUE[key.slice(0, colon) as DeadlineKind](context, key.slice(colon + 1));
}
