import { sum } from "../../model/counts.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { OUTCOME_KINDS, type OutcomeKind } from "../../model/outcome.ts";
import type { JobGroupRow, JobRow } from "../../region/metrics/job-rows.ts";
import {
  childLabels,
  countsBy,
  type Family,
  gauge,
  type Labels,
  type Series,
  seconds,
  type Table,
  table,
} from "./family.ts";

const COLUMNS = ["queued", "starting", "running", "complete", "failed", "lost", "unknown"] as const;

const SUMMARY: Family<JobGroupRow>[] = COLUMNS.map((column) =>
  gauge(
    `nomad_nomad_job_summary_${column}`,
    `Allocations that are ${column}.`,
    ({ summary }) => summary?.[column] ?? 0,
  ),
);

function waitingFor(amount: "cpuMhz" | "memoryMb"): (job: JobRow) => number | null {
  return ({ groups }) => sum(groups.map((group) => (group.summary?.queued ?? 0) * group[amount])) || null;
}

const BLOCKED: Family<JobRow>[] = [
  gauge("nomad_nomad_blocked_evals_job_cpu", "MHz that the job waits for.", waitingFor("cpuMhz")),
  gauge("nomad_nomad_blocked_evals_job_memory", "MB that the job waits for.", waitingFor("memoryMb")),
];

const JOB: Family<JobRow>[] = [
  gauge("drover_job_stopped", "1 if somebody has stopped the job.", ({ stop }) => Number(stop)),
  gauge("drover_job_last_success_timestamp_seconds", "When the job, or a child of it, last succeeded.", (job) =>
    seconds(job.lastSuccessAtMs),
  ),
  gauge("drover_job_success_due_timestamp_seconds", "The first launch time that no success has followed.", (job) =>
    seconds(job.successDueAtMs),
  ),
];

const SERVICE_GROUP: Family<JobGroupRow>[] = [
  gauge("drover_job_desired_allocations", "A service group's count; 0 while it is stopped.", ({ count }) => count),
  gauge("drover_job_missing_allocations", "How many of those do not run.", ({ count, summary }) =>
    Math.max(0, count - (summary?.running ?? 0)),
  ),
];

function isParent({ periodic, parameterized }: JobRow): boolean {
  return periodic || parameterized;
}

/** Every kind has a series, so that one which is over reads 0. */
function eachOutcome(count: (kind: OutcomeKind) => number): Record<string, number> {
  return Object.fromEntries(OUTCOME_KINDS.map((kind) => [kind, count(kind)]));
}

function groupsOf(jobs: readonly Series<JobRow>[]): Series<JobGroupRow>[] {
  return jobs.flatMap(({ labels, subject: { groups, stop } }) =>
    groups.map((group) => ({
      labels: { ...labels, task_group: group.name },
      subject: stop ? { ...group, count: 0 } : group,
    })),
  );
}

function nomadTables(region: string, jobs: readonly JobRow[]): Table[] {
  const series = jobs.map((job) => {
    return { labels: { host: region, job: job.jobId, namespace: job.namespace, ...childLabels(job) }, subject: job };
  });
  return [table(SUMMARY, groupsOf(series)), table(BLOCKED, series)];
}

/** Children come and go by the thousand, so their parents speak for them. */
function ownTables(region: string, jobs: readonly JobRow[]): Table[] {
  const labelsOf = (job: JobRow): Labels => {
    const launched = job.parameterized ? "parameterized" : "periodic";
    return { region, namespace: job.namespace, job: job.jobId, type: isParent(job) ? launched : job.type };
  };
  const named = jobs.filter((job) => job.parentId === "" || isParent(job));
  function seriesOf<Subject>(isChosen: (job: JobRow) => boolean, read: (job: JobRow) => Subject): Series<Subject>[] {
    return named.filter(isChosen).map((job) => ({ labels: labelsOf(job), subject: read(job) }));
  }
  const all = named.map((job) => ({ labels: labelsOf(job), subject: job }));
  const lastOutcomes = seriesOf(
    (job) => JOB_TYPES[job.type].runsToCompletion && !job.parameterized,
    (job) => eachOutcome((kind) => Number(kind === job.lastOutcome)),
  );
  const children = seriesOf(isParent, ({ children: { pending, running } }) => ({ pending, running }));
  const childOutcomes = seriesOf(isParent, (job) => eachOutcome((kind) => job.childOutcomes?.[kind] ?? 0));
  return [
    table(JOB, all),
    table(SERVICE_GROUP, groupsOf(all.filter(({ subject }) => subject.type === "service"))),
    countsBy("drover_job_last_outcome", "1 for how the job, or its last launch, ended.", "outcome", lastOutcomes),
    countsBy("drover_job_children", "Children that have not ended.", "status", children),
    countsBy(
      "drover_job_child_outcomes",
      "Children that have ended, collected ones included.",
      "outcome",
      childOutcomes,
    ),
  ];
}

export function jobTables(region: string, jobs: readonly JobRow[]): Table[] {
  return [...nomadTables(region, jobs), ...ownTables(region, jobs)];
}
