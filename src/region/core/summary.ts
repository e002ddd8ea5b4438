import { type Allocation, clientStatus, isActive } from "../../model/allocation.ts";
import type { PlacementFailure } from "../../model/evaluation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import {
  endsWithOutcome,
  type GroupSummary,
  isChildOf,
  type JobRecord,
  type JobStatus,
  ownsVersion,
} from "../../model/job-record.ts";
import { takesNewWork } from "../../model/node.ts";
import { own } from "../../model/own.ts";
import { sameData } from "../../model/same-data.ts";
import { conditionOf } from "../../scheduler/index.ts";
import { countedInStop } from "./child-stops.ts";
import type { Context } from "./context.ts";
import { outcomeOf } from "./outcome.ts";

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
  if (!job || !ownsVersion(job, alloc.versionId)) return;
  const known = own(job.retiredSummary, alloc.group);
  const counts = known ?? NOTHING;
  // Groups that the job no longer has make way, or a job whose groups are renamed again and again would outgrow its row.
  const isCurrent = ([name]: [string, GroupSummary]): boolean => state.demandsOf(job.versionId).has(name);
  const kept = known ? job.retiredSummary : Object.fromEntries(Object.entries(job.retiredSummary).filter(isCurrent));
  const column = columnOf(alloc);
  const retiredSummary = { ...kept, [alloc.group]: { ...counts, [column]: counts[column] + 1 } };
  state.put("job", { ...job, retiredSummary });
}

/** An allocation before and after a report. */
export type Step = readonly [before: Allocation, after: Allocation];

/** Counts one job's routine progress without a look at its other allocations. False if its status may have changed. */
export function countProgress({ state }: Context, job: JobRecord, steps: readonly Step[]): boolean {
  const groups = new Map(Object.entries(job.summary));
  const changes = steps.filter(([before, after]) => columnOf(before) !== columnOf(after));
  if (changes.length === 0) return true;
  for (const [before, after] of changes) {
    const [counts, from, to] = [groups.get(after.group), columnOf(before), columnOf(after)];
    if (!counts?.[from]) return false;
    groups.set(after.group, { ...counts, [from]: counts[from] - 1, [to]: counts[to] + 1 });
  }
  if (![...groups.values()].some(({ starting, running }) => starting + running > 0)) return false;
  state.put("job", { ...job, summary: Object.fromEntries(groups) });
  return true;
}

/** The summary of a job that has no allocations yet, and is not to be evaluated for now. */
export function allQueued({ state }: Context, job: JobRecord): JobRecord["summary"] {
  const groups = state.version(job.versionId).spec.TaskGroups;
  return Object.fromEntries(groups.map(({ Name, Count }) => [Name, { ...NOTHING, queued: Count }]));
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
  const allocs = [...state.allocationsOfJob(job)].filter((alloc) => ownsVersion(job, alloc.versionId));
  for (const alloc of allocs) {
    const counts = groups.get(alloc.group);
    if (counts) counts[columnOf(alloc)]++;
  }

  const summary = Object.fromEntries(groups);
  const status = statusOf(context, job, allocs, failures.size > 0);
  const outcome = status === "dead" && endsWithOutcome(job) ? outcomeOf(job, allocs) : undefined;
  if (status === job.status && outcome === job.outcome && sameData(summary, job.summary)) return;
  const isNews = status !== job.status || (job.outcome !== undefined && outcome !== job.outcome);
  const statusUpdatedAtMs = isNews ? nowMs : job.statusUpdatedAtMs;
  const tail = status === "pending" ? job.tail : undefined;
  state.put("job", { ...job, summary, status, statusUpdatedAtMs, outcome, tail });
}

function statusOf({ state }: Context, job: JobRecord, allocs: readonly Allocation[], isBlocked: boolean): JobStatus {
  if (job.stop) return "dead";
  if (job.awaits) return job.status;
  if (job.periodic || job.parameterized || JOB_TYPES[job.type].neverGivesUp) return "running";
  if (allocs.some((alloc) => isActive(alloc) && alloc.absence !== "lost")) return "running";

  const conditions = allocs.filter((alloc) => alloc.role).map((alloc) => [alloc, conditionOf(alloc)] as const);
  const willRunAgain = conditions.some(([alloc, condition]) => {
    if (condition === "failed") return alloc.rescheduleAtMs !== undefined;
    // A sysbatch job does not wait for a node that is down or drained, which may never be back.
    const node = JOB_TYPES[job.type].oncePerNode ? state.node(alloc.nodeId) : undefined;
    return condition !== "finished" && (!node || takesNewWork(node));
  });
  const wantsWork = state.version(job.versionId).spec.TaskGroups.some((group) => group.Count > 0);
  const hasYetToRun = wantsWork && conditions.length === 0;
  if (JOB_TYPES[job.type].oncePerNode && job.status === "dead" && !willRunAgain) return "dead";
  return isBlocked || willRunAgain || hasYetToRun ? "pending" : "dead";
}

/** Keeps a periodic or parameterized job's count of its children. A dead one stays counted after it is collected. */
export function countChild({ state }: Context, before: JobRecord | undefined, after: JobRecord | undefined): void {
  const child = after ?? before;
  const parent = child?.parentId ? state.job({ namespace: child.namespace, jobId: child.parentId }) : undefined;
  const [from, to] = [before?.status, after?.status ?? "dead"];
  const was = before?.outcome?.kind;
  const is = after ? after.outcome?.kind : (was ?? "stopped");
  if (!child || !parent || (from === to && was === is)) return;

  const childStop = countedInStop(parent.childStop, child, Number(from === "dead") - Number(to === "dead"));
  if (!isChildOf(child, parent)) {
    if (childStop !== parent.childStop) state.put("job", { ...parent, childStop });
    return;
  }

  const children = { ...parent.children };
  if (from) children[from]--;
  children[to]++;
  const outcomes = { ...parent.childOutcomes };
  if (was) outcomes[was] = (outcomes[was] ?? 0) - 1;
  if (is) outcomes[is] = (outcomes[is] ?? 0) + 1;
  const childOutcomes = (was ?? is) ? outcomes : parent.childOutcomes;
  const latestLaunchOutcome = is && !parent.parameterized ? is : parent.latestLaunchOutcome;
  const childSucceededAtMs = is === "succeeded" ? child.statusUpdatedAtMs : parent.childSucceededAtMs;
  const childFailedAtMs = is === "failed" || is === "timed-out" ? child.statusUpdatedAtMs : parent.childFailedAtMs;
  const latest = { latestLaunchOutcome, childSucceededAtMs, childFailedAtMs };
  state.put("job", { ...parent, children, childOutcomes, ...latest, childStop });
}
