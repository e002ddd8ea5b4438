import type { AfterReason } from "./after-reasons.ts";
import type { FanOut } from "./fan-out.ts";
import type { Author } from "./history.ts";
import type { Job, JobType } from "./job/job.ts";
import { JOB_TYPES } from "./job/job-types.ts";
import type { Outcome, OutcomeCounts, OutcomeKind } from "./outcome.ts";
import type { Stamped } from "./stamped.ts";

export interface JobRef {
  readonly namespace: string;
  readonly jobId: string;
}

/** How a specification differs from that of another version, its base. See `derived-version.ts`. */
export interface Derivation {
  /** A base is never derived itself. It may be another job's: the parent's. */
  readonly baseId: number;
  readonly fields: Partial<Omit<Job, "Meta" | "TaskGroups">>;
  /** Added to the base's. */
  readonly meta?: Job["Meta"];
  /** Of every group, in order. */
  readonly counts?: readonly number[];
}

/** How many of a job's latest versions are kept, and also how many of the latest that no scaling made. */
export const VERSIONS_KEPT = 6;

/** One immutable specification of a job. */
export interface JobVersion extends Stamped, JobRef {
  /** The index at which it was submitted: unique in the region, and Nomad's `JobModifyIndex`. Negated if a node declared it. */
  readonly id: number;
  readonly version: number;
  readonly stable: boolean;
  readonly submittedAtMs: number;
  /** Those that an earlier release stored, or that a node declared, have none. */
  readonly author?: Author;
  /** `job scale` made it. */
  readonly scaled?: true;
  /** If it has one, that is stored in place of `spec`. */
  readonly derivation?: Derivation;
  readonly spec: Job;
}

/** The job file as submitted. It is stored beside its version and never held in memory. */
export interface JobSubmission {
  readonly Source: string;
  readonly Format: string;
  readonly VariableFlags: Readonly<Record<string, string>> | null;
  readonly Variables: string;
}

export interface GroupSummary {
  readonly queued: number;
  readonly starting: number;
  readonly running: number;
  readonly complete: number;
  readonly failed: number;
  readonly lost: number;
  readonly unknown: number;
}

export interface ScalingEvent {
  readonly group: string;
  readonly atMs: number;
  readonly count: number | null;
  readonly previousCount: number;
  readonly message: string;
  readonly error: boolean;
  readonly meta: Readonly<Record<string, unknown>> | null;
  readonly evalId: string;
}

/** The latest change of a group's count, whoever made it. Its cooldown runs from then. */
export interface Recount {
  readonly group: string;
  readonly atMs: number;
  readonly rose: boolean;
  /** It was a step of Drover's autoscaler. */
  readonly isOwnStep?: true;
}

export interface VersionTag {
  readonly name: string;
  readonly description: string;
  readonly versionId: number;
  readonly atMs: number;
}

/** An order to stop a parent's children, which the region works off. */
export interface ChildStop {
  /** It is for those that were created up to this index. */
  readonly throughIndex: number;
  /** How many of those still wait or run. */
  readonly remaining: number;
  readonly skipShutdownDelay: boolean;
}

/** What a shelved child's record says of that. See `shelf.ts`. */
export interface Shelving {
  readonly shelf: string;
  /** Orders the shelf: the index of the child's dispatch or retry, or the time at which it finished. */
  readonly turn: number;
  readonly bytes: number;
  /** As `tokenKey` gives it. */
  readonly token?: string;
}

export type JobStatus = "pending" | "running" | "dead";

/** A job's changing state, with the few fields of its specification that lists show. */
export interface JobRecord extends Stamped, JobRef {
  readonly name: string;
  readonly type: JobType;
  readonly priority: number;
  readonly pool: string;
  readonly datacenters: readonly string[];
  readonly parentId: string;
  readonly periodic: boolean;
  /** True of the parent only, not of what it dispatches. */
  readonly parameterized: boolean;
  readonly stop: boolean;
  readonly version: number;
  readonly versionId: number;
  /** Versions from this id on differ only in their groups' counts, so their allocations are all current. */
  readonly currentSinceId: number;
  readonly submittedAtMs: number;
  /** The newest stable version, to which a failed deployment reverts. */
  readonly stableVersionId: number | null;
  /** Its latest deployment. */
  readonly deploymentId: string | null;
  readonly status: JobStatus;
  readonly statusUpdatedAtMs: number;
  /** Set in the write that makes a job dead, if it `endsWithOutcome`, and kept until it runs again. */
  readonly outcome?: Outcome;
  /** Set from the start of a run until its `after` blocks have let it through. */
  readonly awaits?: AfterReason;
  /** By group name, retired allocations included. */
  readonly summary: Readonly<Record<string, GroupSummary>>;
  /** The part of `summary` that retired allocations make up. */
  readonly retiredSummary: Readonly<Record<string, GroupSummary>>;
  readonly children: { readonly pending: number; readonly running: number; readonly dead: number };
  /** Its dead children, collected ones included. */
  readonly childOutcomes?: OutcomeCounts;
  /** Parameterized jobs: when the latest child was made. */
  readonly dispatchedAtMs?: number;
  readonly fanOuts?: readonly FanOut[];
  /** Periodic jobs: of the child that ended last. */
  readonly latestLaunchOutcome?: OutcomeKind;
  /** When a child last succeeded. */
  readonly childSucceededAtMs?: number;
  /** When a child last failed or timed out. */
  readonly childFailedAtMs?: number;
  readonly childStop?: ChildStop;
  /** Periodic jobs: every launch time up to this one has been dealt with. */
  readonly launchedThroughMs: number;
  /** Periodic jobs: the latest time that a shelved child is named after. */
  readonly shelvedLaunchMs?: number;
  /** Until a dispatched child's run first has a place: the name of the tail that it waits in, or ahead of. */
  readonly tail?: string;
  /** It is a child that only storage has. */
  readonly shelved?: Shelving;
  readonly scalingEvents: readonly ScalingEvent[];
  /** Set once it is submitted with a policy that Drover evaluates. A job that an earlier release stored lacks it. */
  readonly autoscaling?: { readonly recounts: readonly Recount[] };
  /** Neither a tagged version nor its job is collected. */
  readonly versionTags?: readonly VersionTag[];
}

/** A namespace's name has no slash, so this is unambiguous. */
let lastKeyed = { namespace: "", jobId: "", key: "/" };

/** One job's records come in long runs, and a map finds a string that it has seen far sooner than an equal, new one. */
export function jobKey({ namespace, jobId }: JobRef): string {
  if (jobId !== lastKeyed.jobId || namespace !== lastKeyed.namespace) {
    lastKeyed = { namespace, jobId, key: `${namespace}/${jobId}` };
  }
  return lastKeyed.key;
}

/** False for a version of a purged job that had the same name, and so for that version's allocations and deployments. */
export function ownsVersion(job: Pick<JobRecord, "createIndex">, versionId: number): boolean {
  return versionId >= job.createIndex;
}

/** False for the child of a purged job that had the same name. */
export function isChildOf(job: JobRecord, parent: JobRecord): boolean {
  return job.parentId === parent.jobId && job.namespace === parent.namespace && job.createIndex >= parent.createIndex;
}

/** Whether an allocation of this version runs what the job asks for now. Scaling leaves that so. */
export function isCurrentVersion(job: Pick<JobRecord, "currentSinceId">, versionId: number): boolean {
  return versionId >= job.currentSinceId;
}

/** A periodic or parameterized job has none of its own: its children have. */
export function endsWithOutcome(job: Pick<JobRecord, "type" | "periodic" | "parameterized">): boolean {
  return JOB_TYPES[job.type].runsToCompletion && !job.periodic && !job.parameterized;
}

/** A service that has given up is not, as its slots remember that, and an operator will want to see it. */
export function isFinished(job: JobRecord): boolean {
  return job.status === "dead" && !job.childStop && (job.stop || JOB_TYPES[job.type].runsToCompletion);
}
