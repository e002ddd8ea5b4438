// A parent may have more children than one commit could stop. So the order is stored on the parent, and each child obeys
// it in its own evaluation, before anything is placed for it.
// The order also covers what a purged job of the same name has left behind, as nothing else could stop those together.
import { sum } from "../../model/counts.ts";
import type { ChildStop, JobRecord } from "../../model/job-record.ts";
import { type Context, markDirty } from "./context.ts";
import { tailsOf } from "./shelves.ts";
import { stopWork } from "./versions.ts";

/** Orders every child that waits or runs now to stop. */
export function stopChildren(context: Context, parent: JobRecord, skipShutdownDelay: boolean): JobRecord {
  const { state } = context;
  const bearsItsName = ({ namespace, parentId }: Pick<JobRecord, "namespace" | "parentId">): boolean =>
    namespace === parent.namespace && parentId === parent.jobId;
  const inMemory = [...state.all("job")].filter((job) => job.status !== "dead" && bearsItsName(job));
  const tails = tailsOf(state).filter(bearsItsName);
  const remaining = inMemory.length + sum(tails.map(({ count }) => count));
  if (remaining === 0) return parent;
  for (const job of inMemory) markDirty(context, job, "job-deregister");
  return state.put("job", { ...parent, childStop: { throughIndex: state.nextIndex, remaining, skipShutdownDelay } });
}

/** Stops the job if its parent has ordered that. A child that is periodic passes the order on. */
export function obeyChildStop(context: Context, job: JobRecord): void {
  if (!job.parentId || job.status === "dead") return;
  const order = context.state.job({ namespace: job.namespace, jobId: job.parentId })?.childStop;
  if (!order || job.createIndex > order.throughIndex) return;
  stopChildren(context, stopWork(context, job, order.skipShutdownDelay), order.skipShutdownDelay);
}

/** What is left of the order once a child has ended (-1) or begun again (1). It goes with the last of them. */
export function countedInStop(order: ChildStop | undefined, child: JobRecord, change: number): ChildStop | undefined {
  if (!order || change === 0 || child.createIndex > order.throughIndex) return order;
  const remaining = order.remaining + change;
  return remaining > 0 ? { ...order, remaining } : undefined;
}
