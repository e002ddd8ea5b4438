import { type Allocation, clientStatus, isActive } from "../../model/allocation.ts";
import type { PlacementFailure } from "../../model/evaluation.ts";
import type { GroupSummary, JobRecord, JobStatus } from "../../model/job-record.ts";
import { takesNewWork } from "../../model/node.ts";
import { own } from "../../scheduler/placement/attributes.ts";
import { demandsOf } from "../../scheduler/placement/demand.ts";
import { conditionOf } from "../../scheduler/slot.ts";
import type { Context } from "./context.ts";
import { sameData } from "./same-data.ts";

const NOTHING: GroupSummary = { queued: 0, starting: 0, running: 0, complete: 0, failed: 0, lost: 0, unknown: 0 };

/** Batch work that a drain cut short is not run again, so it must not pass for complete. */
function columnOf(alloc: Allocation): keyof GroupSummary {
  const status = clientStatus(alloc);
  if (status === "complete" && alloc.cutShort) return "failed";
  return status === "pending" ? "starting" : status;
}

/** An allocation that leaves memory stays in its job's counts. */
export function countRetired({ state }: Context, alloc: Allocation): void {
  const job = state.job(alloc);
  if (!job || alloc.versionId < job.createIndex) return;
  const known = own(job.retiredSummary, alloc.group);
  const counts = known ?? NOTHING;
  // Groups that the job no longer has make way, or a job whose groups are renamed again and again would outgrow its row.
  const isCurrent = ([name]: [string, GroupSummary]): boolean => demandsOf(state.version(job.versionId)).has(name);
  const kept = known ? job.retiredSummary : Object.fromEntries(Object.entries(job.retiredSummary).filter(isCurrent));
  const column = columnOf(alloc);
  const retiredSummary = { ...kept, [alloc.group]: { ...counts, [column]: counts[column] + 1 } };
  state.put("job", { ...job, retiredSummary });
}

/** Recounts a job after its evaluation. */
export function summarize(context: Context, job: JobRecord, failures: ReadonlyMap<string, PlacementFailure>): void {
  const { state, nowMs } = context;
  const groups = new Map(
    state.version(job.versionId).spec.TaskGroups.map(({ Name }) => {
      const queued = failures.get(Name)?.unplaced ?? 0;
      return [Name, { ...(own(job.retiredSummary, Name) ?? NOTHING), queued }];
    }),
  );
  const allocs = [...state.allocationsOfJob(job)].filter((alloc) => alloc.versionId >= job.createIndex);
  for (const alloc of allocs) {
    const counts = groups.get(alloc.group);
    if (counts) counts[columnOf(alloc)]++;
  }

  const summary = Object.fromEntries(groups);
  const status = statusOf(context, job, allocs, failures.size > 0);
  if (status === job.status && sameData(summary, job.summary)) return;
  const statusUpdatedAtMs = status === job.status ? job.statusUpdatedAtMs : nowMs;
  state.put("job", { ...job, summary, status, statusUpdatedAtMs });
}

function statusOf({ state }: Context, job: JobRecord, allocs: readonly Allocation[], isBlocked: boolean): JobStatus {
  if (job.stop) return "dead";
  if (job.periodic || job.parameterized || job.type === "system") return "running";
  if (allocs.some((alloc) => isActive(alloc) && alloc.absence !== "lost")) return "running";

  const conditions = allocs.filter((alloc) => alloc.role).map((alloc) => [alloc, conditionOf(alloc)] as const);
  const willRunAgain = conditions.some(([alloc, condition]) => {
    if (condition === "failed") return alloc.rescheduleAtMs !== undefined;
    // A sysbatch job does not wait for a node that is down or drained, which may never be back.
    const node = job.type === "sysbatch" ? state.node(alloc.nodeId) : undefined;
    return condition !== "finished" && (!node || takesNewWork(node));
  });
  const wantsWork = state.version(job.versionId).spec.TaskGroups.some((group) => group.Count > 0);
  const hasYetToRun = wantsWork && conditions.length === 0;
  if (job.type === "sysbatch" && job.status === "dead" && !willRunAgain) return "dead";
  return isBlocked || willRunAgain || hasYetToRun ? "pending" : "dead";
}

/** Keeps a periodic or parameterized job's count of its children. A dead one stays counted after it is collected. */
export function countChild({ state }: Context, before: JobRecord | undefined, after: JobRecord | undefined): void {
  const child = after ?? before;
  const parent = child?.parentId ? state.job({ namespace: child.namespace, jobId: child.parentId }) : undefined;
  const [from, to] = [before?.status, after?.status ?? "dead"];
  if (!child || !parent || child.createIndex < parent.createIndex || from === to) return;

  const children = { ...parent.children };
  if (from) children[from]--;
  children[to]++;
  state.put("job", { ...parent, children });
}
