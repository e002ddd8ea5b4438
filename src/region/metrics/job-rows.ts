import { nextLaunchMs } from "../../model/job/schedule.ts";
import type { GroupSummary, JobRecord } from "../../model/job-record.ts";
import type { OutcomeKind } from "../../model/outcome.ts";
import { own } from "../../model/own.ts";
import type { Context } from "../core/context.ts";
import { hasSchedule } from "../core/periodic.ts";
import type { State } from "../state/state.ts";
import { type Page, pageOf } from "./scrape.ts";

/** Reading a schedule costs about as much as this many groups. */
const WEIGHT_OF_A_SCHEDULE = 20;

export interface JobGroupRow {
  readonly name: string;
  readonly count: number;
  readonly summary: GroupSummary | undefined;
  /** Of one allocation. */
  readonly cpuMhz: number;
  readonly memoryMb: number;
}

type Listed = "namespace" | "jobId" | "parentId" | "type" | "stop" | "periodic" | "parameterized";

export interface JobRow extends Pick<JobRecord, Listed | "children" | "childOutcomes"> {
  readonly groups: readonly JobGroupRow[];
  /** Its own, or that of its launch which ended last. */
  readonly lastOutcome: OutcomeKind | undefined;
  readonly lastSuccessAtMs: number | undefined;
  /** The first launch time that no success has followed. Null unless it is launching on a schedule. */
  readonly successDueAtMs: number | null;
}

function lastSuccessOf(job: JobRecord): number | undefined {
  return job.outcome?.kind === "succeeded" ? job.statusUpdatedAtMs : job.childSucceededAtMs;
}

function successDueOf(state: State, job: JobRecord): number | null {
  const periodic = state.version(job.versionId).spec.Periodic;
  if (!hasSchedule(job) || job.stop || !periodic?.Enabled) return null;
  // Earlier releases stored how the last launch ended, and not when.
  const presumedMs = job.latestLaunchOutcome === "succeeded" ? job.launchedThroughMs : 0;
  return nextLaunchMs(periodic, Math.max(job.childSucceededAtMs ?? presumedMs, job.submittedAtMs));
}

function rowOf(state: State, job: JobRecord): JobRow {
  const { namespace, jobId, parentId, type, stop, periodic, parameterized, children, childOutcomes } = job;
  const groups = Array.from(state.demandsOf(job.versionId), ([name, { group, amounts }]): JobGroupRow => {
    return { name, count: group.Count, summary: own(job.summary, name), cpuMhz: amounts.cpu, memoryMb: amounts.memory };
  });
  return {
    ...{ namespace, jobId, parentId, type, stop, periodic, parameterized, children, childOutcomes, groups },
    lastOutcome: job.outcome?.kind ?? job.latestLaunchOutcome,
    lastSuccessAtMs: lastSuccessOf(job),
    successDueAtMs: successDueOf(state, job),
  };
}

export function jobRows({ state }: Context, { keys }: { keys: readonly string[] }): Page<JobRow> {
  function find(key: string): JobRow | null {
    const job = state.get("job", key);
    return job ? rowOf(state, job) : null;
  }
  return pageOf(keys, find, ({ groups, periodic }) => 1 + groups.length + (periodic ? WEIGHT_OF_A_SCHEDULE : 0));
}
