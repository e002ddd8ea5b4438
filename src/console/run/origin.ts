import { sameButForCounts } from "../../model/derived-version.ts";
import type { Job } from "../../model/job/job.ts";
import { own } from "../../model/own.ts";
import type { JobReply } from "../../model/replies/job.ts";
import { asApiError } from "../data/client.ts";
import { specificationOf, submissionOf } from "../job/specification.ts";
import type { JobName } from "../navigation/pages.ts";
import { type Candidate, canonicalForm, type Draft, namesCount } from "./draft.ts";

/** The job that an edit began from. */
export interface Origin {
  readonly job: JobReply;
  /** By group, as the job's file gave them. Scaling changes a job's counts, and not its file. */
  readonly writtenCounts: Readonly<Record<string, number>>;
}

export interface KeptCount {
  readonly group: string;
  /** Null for a group that leaves its count to its scaling block. */
  readonly written: number | null;
  readonly kept: number;
}

/** A value from `-var` is an expression if it is a list or a map, and otherwise plain text. */
function assignment([name, value]: [string, string]): string {
  return `${name} = ${/^\s*[[{]/.test(value) ? value : JSON.stringify(value).replace(/([$%])\{/g, "$1$1{")}`;
}

/** A job's file as it was submitted or, if that was not kept, the job as JSON. */
export async function draftOf(name: JobName, job: JobReply, signal: AbortSignal): Promise<Draft> {
  const submission = await submissionOf(name, job.Version, signal);
  if (submission) {
    const flags = Object.entries(submission.VariableFlags ?? {}).map(assignment);
    return { source: submission.Source, variables: [submission.Variables, ...flags].filter(Boolean).join("\n") };
  }
  const withoutNulls = (_: string, value: unknown): unknown => value ?? undefined;
  return { source: JSON.stringify({ Job: { ...specificationOf(job), Stop: false } }, withoutNulls, 2), variables: "" };
}

export async function originOf(job: JobReply, draft: Draft, signal: AbortSignal): Promise<Origin> {
  try {
    const { TaskGroups } = await canonicalForm(draft, job.Namespace, signal);
    return { job, writtenCounts: Object.fromEntries(TaskGroups.map(({ Name, Count }) => [Name, Count])) };
  } catch (error) {
    // A file that the server cannot parse, as one that reads local files, can still be opened and mended.
    if (![400, 403].includes(asApiError(error).status)) throw error;
    return { job, writtenCounts: {} };
  }
}

/** Whether submitting the edit would undo what has happened to the job since. `now` is null once it is purged. */
export function isOutdated({ job }: Origin, now: JobReply | null): boolean {
  if (now?.CreateIndex !== job.CreateIndex) return true;
  return !sameButForCounts(specificationOf(job), specificationOf(now));
}

/** False once the text names another job than the one that was opened. */
export function isEditOf({ job }: Origin, { name, region }: Candidate): boolean {
  return name.JobID === job.ID && name.Namespace === job.Namespace && (region || job.Region) === job.Region;
}

/** The groups that have been scaled, and whose count the edit leaves as it was written. */
export function keptCounts({ job, writtenCounts }: Origin, edited: Candidate): KeptCount[] {
  return edited.canonical.TaskGroups.flatMap(({ Name: group, Count, Scaling }, position) => {
    const present = job.TaskGroups.find(({ Name }) => Name === group);
    const written = Scaling && !namesCount(edited, position) ? null : Count;
    if (!present || (written !== null && (own(writtenCounts, group) ?? written) !== written)) return [];
    const { Min = 0, Max = Infinity } = Scaling ?? {};
    const kept = Math.min(Max, Math.max(Min, present.Count));
    return kept === written ? [] : [{ group, written, kept }];
  });
}

export function withCounts(spec: Job, counts: readonly KeptCount[]): Job {
  const TaskGroups = spec.TaskGroups.map((each) => {
    return { ...each, Count: counts.find(({ group }) => group === each.Name)?.kept ?? each.Count };
  });
  return { ...spec, TaskGroups };
}
