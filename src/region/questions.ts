import type { Allocation } from "../model/allocation.ts";
import type { PlacementFailure } from "../model/evaluation.ts";
import type { AfterCondition, Job } from "../model/job/job.ts";
import type { JobRecord, JobRef } from "../model/job-record.ts";
import type { DrainSpec } from "../model/node.ts";
import type { Quota } from "../model/quota.ts";
import type { Reason } from "../model/reasons.ts";
import type { ClusterMap, JobConcern } from "../model/replies/cluster-map.ts";
import type { DeviceUse } from "../model/replies/device-use.ts";
import type { PipelineStep } from "../model/replies/pipeline.ts";
import type { Audit, DrainPreview, Explanation, PlannedVerdict, RebalancePreview } from "../model/replies/previews.ts";
import type { HoldsStatus, KeptDisk } from "../model/replies/safeguards.ts";
import type { GroupScale } from "../model/replies/scaling.ts";
import type { JobUsage, NodeUsage } from "../model/replies/usage.ts";
import type { Tail } from "../model/shelf.ts";
import type { JobScope, Nothing, SubmittedJob } from "./commands.ts";
import type { Backlog } from "./metrics/backlog.ts";
import type { JobRow } from "./metrics/job-rows.ts";
import type { NodeRow, NodeRowQuery } from "./metrics/node-rows.ts";
import type { Namespaces, Page, ScrapeSubjects } from "./metrics/scrape.ts";
import type { JobServices } from "./previews/job-services.ts";

/** Nomad's `DesiredUpdates`, for the whole change rather than its first batch. */
export interface GroupUpdates {
  readonly ignore: number;
  readonly place: number;
  readonly migrate: number;
  readonly stop: number;
  readonly inPlace: number;
  readonly destructive: number;
  readonly canary: number;
  readonly preemptions: number;
}

export interface JobPreview {
  /** The job as it stands, to compare with. */
  readonly previous: Job | null;
  /** The job as it would be stored. */
  readonly next: Job;
  readonly jobModifyIndex: number;
  readonly updates: Readonly<Record<string, GroupUpdates>>;
  readonly verdicts: readonly PlannedVerdict[];
  readonly failures: Readonly<Record<string, PlacementFailure>>;
  readonly preempted: readonly Allocation[];
  readonly warnings: readonly string[];
  readonly nextLaunchMs: number | null;
}

/** Counts of live records, each by status. */
export interface Census {
  readonly nodes: Readonly<Record<string, number>>;
  readonly ineligibleNodes: number;
  readonly drainingNodes: number;
  readonly jobs: Readonly<Record<string, number>>;
  readonly allocations: Readonly<Record<string, number>>;
  readonly misplacedAllocations: number;
  readonly evaluations: Readonly<Record<string, number>>;
  readonly deployments: Readonly<Record<string, number>>;
}

/** The counts are of the group's allocations that are meant to run. */
export type LiveScale = Omit<GroupScale, "Desired" | "Events">;

export interface QueueQuery extends Pick<JobScope, "namespaces"> {
  /** Null for every pool. */
  readonly pool: string | null;
  readonly offset: number;
  readonly limit: number;
}

export interface QueuedJob extends JobRef, Pick<JobRecord, "parentId" | "type" | "pool" | "priority" | "createIndex"> {
  /** Null while its `after` blocks keep it out of the queue. */
  readonly position: number | null;
  readonly sinceMs: number;
}

export interface ExplainedJob extends QueuedJob {
  readonly reason: Reason;
  readonly unplaced: number;
  readonly hasReserved: boolean;
  readonly startsAtMs: number | null;
}

export interface QueuePage<Job> {
  readonly jobs: readonly Job[];
  /** On all pages. */
  readonly total: number;
}

export interface ExplainedQueue extends QueuePage<ExplainedJob> {
  readonly tails: readonly Tail[];
}

/** One job of a pipeline. */
export interface Step extends JobRef {
  readonly after: readonly AfterCondition[];
  readonly state: PipelineStep["State"];
  /** Absent if there is no such job now. */
  readonly job?: Pick<JobRecord, "awaits" | "outcome" | "modifyIndex"> & { readonly launches: boolean };
}

/** What a region answers from memory. None of these changes a record. */
export interface Questions {
  planJob(input: SubmittedJob): JobPreview;
  explainJob(input: JobRef): Explanation;
  previewDrain(input: { nodeIds: readonly string[]; spec: DrainSpec }): DrainPreview;
  previewRebalance(input: JobScope): RebalancePreview;
  audit(input: JobScope): Audit;
  listQueue(input: QueueQuery & { byId: boolean }): QueuePage<QueuedJob>;
  explainQueue(input: QueueQuery): ExplainedQueue;
  census(input: Nothing): Census;
  /** By group. */
  groupScales(input: { job: JobRef }): [string, LiveScale][];
  /** Those of the quotas that exist, with what is in use in place of their limits. */
  quotaUsages(input: { names: readonly string[] }): Quota[];
  /** The ids of the allocations that use a volume and have not exited. */
  volumeUsers(input: { id: string }): string[];
  /** Asking is what has the nodes report. */
  jobUsage(input: JobRef): JobUsage;
  nodeUsage(input: { nodeId: string }): NodeUsage;
  wantAllUsage(input: Nothing): boolean;
  backlog(input: Namespaces): Backlog;
  scrapeSubjects(input: Namespaces): ScrapeSubjects;
  jobRows(input: { keys: readonly string[] }): Page<JobRow>;
  nodeRows(input: NodeRowQuery): Page<NodeRow>;
  holds(input: Nothing): HoldsStatus;
  keptDisks(input: JobScope): KeptDisk[];
  deviceUse(input: Nothing): DeviceUse[];
  jobServices(input: Pick<JobScope, "namespaces">): JobServices[];
  silentNodeIds(input: Nothing): string[];
  pipelines(input: JobScope): Step[][];
  concerns(input: Pick<JobScope, "namespaces"> & { onlyHeld: boolean }): JobConcern[];
  /** With a node's id, of that node alone. */
  clusterMap(input: Pick<JobScope, "namespaces"> & { nodeId: string }): Omit<ClusterMap, "Readable">;
}

export type QuestionName = keyof Questions;
export type QuestionInput<Name extends QuestionName> = Parameters<Questions[Name]>[0];
export type Answer<Name extends QuestionName> = ReturnType<Questions[Name]>;
