// A parent may have more children than one commit could stop. So the order is stored on the parent, and each child obeys
// it in its own evaluation, before anything is placed for it.
import { type ChildStop, isChildOf, type JobRecord } from "../../model/job-record.ts";
import { type Context, markDirty } from "./context.ts";
import { stopWork } from "./versions.ts";

/** Orders every child that waits or runs now to stop. */
export function stopChildren(context: Context, parent: JobRecord, skipShutdownDelay: boolean): JobRecord {
  const { state } = context;
  const remaining = parent.children.pending + parent.children.running;
  if (remaining === 0) return parent;
  for (const job of state.all("job")) {
    if (job.status !== "dead" && isChildOf(job, parent)) markDirty(context, job, "job-deregister");
  }
  return state.put("job", { ...parent, childStop: { throughIndex: state.nextIndex, remaining, skipShutdownDelay } });
}

/** Stops the job if its parent has ordered that. A child that is periodic passes the order on. */
export function obeyChildStop(context: Context, job: JobRecord): void {
  if (!job.parentId || job.status === "dead") return;
  const parent = context.state.job({ namespace: job.namespace, jobId: job.parentId });
  const order = parent?.childStop;
  if (!parent || !order || !isChildOf(job, parent) || job.createIndex > order.throughIndex) return;
  stopChildren(context, stopWork(context, job, order.skipShutdownDelay), order.skipShutdownDelay);
}

/** What is left of the order once a child has ended (-1) or begun again (1). It goes with the last of them. */
export function countedInStop(order: ChildStop | undefined, child: JobRecord, change: number): ChildStop | undefined {
  if (!order || change === 0 || child.createIndex > order.throughIndex) return order;
  const remaining = order.remaining + change;
  return remaining > 0 ? { ...order, remaining } : undefined;
}
