// What about a job needs an operator's attention.
import { type Allocation, isActive, misplacement } from "../../model/allocation.ts";
import { awaitsPromotion, type Deployment } from "../../model/deployment.ts";
import { causeOf } from "../../model/evaluation.ts";
import type { JobRecord } from "../../model/job-record.ts";
import { inWords } from "../../model/reasons.ts";
import type { JobConcern } from "../../model/replies/cluster-map.ts";
import { DAY_MS } from "../../model/units.ts";
import { isHeld } from "../../scheduler/index.ts";
import type { Context } from "../core/context.ts";
import type { QuestionInput } from "../questions.ts";
import type { State } from "../state/state.ts";

/** A task that has run for this long since it crashed has got over it. */
const RECOVERY_MS = 5 * 60_000;
/** A failed child may never be retried, so it needs attention only for this long. */
const CHILD_FAILURE_MS = DAY_MS;

type Finding = Omit<JobConcern, "Namespace" | "JobID"> | null;

export function concerns(context: Context, { namespaces, onlyHeld }: QuestionInput<"concerns">): JobConcern[] {
  const { state } = context;
  if (onlyHeld && state.cluster().holds.length === 0) return [];
  return [...state.all("job")]
    .filter((job) => namespaces?.includes(job.namespace) ?? true)
    .flatMap((job) => concernsOf(context, job))
    .filter(({ Kind }) => !onlyHeld || Kind === "held");
}

function concernsOf({ state, nowMs }: Context, job: JobRecord): JobConcern[] {
  // A parent speaks for its finished children.
  if (job.stop || (job.parentId !== "" && job.status === "dead")) return [];
  const allocs = [...state.allocationsOfJob(job)];
  const findings = [
    blockage(state, job),
    heldWork(state, allocs),
    badEnding(job) ?? failedDispatches(job, nowMs) ?? failedSlots(allocs),
    crashes(allocs, nowMs) ?? failingChecks(state, allocs),
    misplacedWork(allocs),
    deploymentTrouble(state.latestDeployment(job), job),
  ];
  return findings.flatMap((finding) => (finding ? [{ Namespace: job.namespace, JobID: job.jobId, ...finding }] : []));
}

function blockage(state: State, job: JobRecord): Finding {
  const blocked = state.queue.blockedEvaluation(job);
  const Count = Object.values(job.summary).reduce((sum, group) => sum + group.queued, 0);
  if (!blocked && Count === 0) return null;
  const [failure] = Object.values(blocked?.failures ?? {});
  return { Kind: "blocked", Count, Reason: failure ? inWords(causeOf(failure)) : "" };
}

function heldWork(state: State, allocs: readonly Allocation[]): Finding {
  const isWaiting = (alloc: Allocation): boolean =>
    alloc.role === "holder" && alloc.desired === "run" && alloc.absence !== undefined && isHeld(state, alloc);
  const Count = allocs.filter(isWaiting).length;
  return Count > 0 ? { Kind: "held", Count, Reason: "on silent nodes, and not replaced until the hold ends" } : null;
}

function badEnding({ outcome, latestLaunchOutcome }: JobRecord): Finding {
  const kind = outcome?.kind ?? latestLaunchOutcome;
  if (kind !== "failed" && kind !== "timed-out") return null;
  const Reason = `its last ${outcome ? "run" : "launch"} ${kind === "failed" ? "failed" : "timed out"}`;
  return { Kind: "failed", Count: 0, Reason };
}

/** Dispatched jobs do different work, so a later one's success makes up for nothing. A retry does. */
function failedDispatches({ parameterized, childOutcomes = {}, childFailedAtMs }: JobRecord, nowMs: number): Finding {
  const isRecent = childFailedAtMs !== undefined && nowMs < childFailedAtMs + CHILD_FAILURE_MS;
  if (!parameterized || !isRecent || !(childOutcomes.failed || childOutcomes["timed-out"])) return null;
  return { Kind: "failed", Count: 0, Reason: "a job that it dispatched has failed in the last day" };
}

function failedSlots(allocs: readonly Allocation[]): Finding {
  const failed = allocs.filter(({ role, desired, reported }) => {
    return role === "holder" && desired === "run" && reported === "failed";
  });
  if (failed.length === 0) return null;
  const allWait = failed.every((alloc) => alloc.rescheduleAtMs !== undefined);
  return { Kind: "failed", Count: failed.length, Reason: allWait ? "waiting to be rescheduled" : "not rescheduled" };
}

function crashes(allocs: readonly Allocation[], nowMs: number): Finding {
  const isRecent = ({ crashRestartAtMs }: Allocation): boolean =>
    crashRestartAtMs !== undefined && nowMs < crashRestartAtMs + RECOVERY_MS;
  const Count = allocs.filter((alloc) => isActive(alloc) && isRecent(alloc)).length;
  return Count > 0 ? { Kind: "crashing", Count, Reason: "a task has crashed, and has not run for long since" } : null;
}

/** Checks fail as a matter of course until an allocation has been judged, and during a deliberate restart. */
function failingChecks(state: State, allocs: readonly Allocation[]): Finding {
  const isFailing = ({ id }: Allocation): boolean =>
    [...state.indexes.servicesOfAllocation.get(id).values()].some(({ healthy, restart }) => !healthy && !restart);
  const Count = allocs.filter((alloc) => isActive(alloc) && alloc.health && isFailing(alloc)).length;
  return Count > 0 ? { Kind: "unhealthy", Count, Reason: "a service's checks fail" } : null;
}

function misplacedWork(allocs: readonly Allocation[]): Finding {
  const reasons = allocs.flatMap((alloc) => misplacement(alloc) ?? []);
  const [first] = reasons;
  return first ? { Kind: "misplaced", Count: reasons.length, Reason: inWords(first) } : null;
}

function deploymentTrouble(deployment: Deployment | undefined, job: JobRecord): Finding {
  if (deployment?.versionId !== job.versionId) return null;
  const { status, description: Reason } = deployment;
  const groups = Object.values(deployment.groups);
  const Count = groups.reduce((sum, group) => sum + group.unhealthy, 0);
  if (status === "failed" || (status === "running" && Count > 0)) return { Kind: "deployment-failing", Count, Reason };
  const needsOperator = groups.some((group) => awaitsPromotion(group) && !group.autoPromote);
  const waits = status === "paused" || (status === "running" && needsOperator);
  return waits ? { Kind: "deployment-waiting", Count: 0, Reason } : null;
}
