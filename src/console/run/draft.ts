import type { Job } from "../../model/job/job.ts";
import type { JobWrittenReply } from "../../model/replies/job.ts";
import type { PlanReply } from "../../model/replies/plan.ts";
import { asApiError, jobRoute, post, withQuery } from "../data/client.ts";
import { unlessOvertaken } from "../job/specification.ts";
import type { JobName } from "../navigation/pages.ts";
import { type Fault, parserFault, validationFault } from "./faults.ts";
import { isJson } from "./file-words.ts";

/** A job file being edited, with the values of its variables. */
export interface Draft {
  readonly source: string;
  readonly variables: string;
}

/** A draft that is a valid job. */
export interface Candidate {
  readonly draft: Draft;
  readonly name: JobName;
  /** What is sent. */
  readonly job: object;
  readonly canonical: Job;
  /** The region that the file itself names, if any. */
  readonly region: string;
}

export type Verdict = { readonly faults: readonly Fault[]; readonly candidate?: Candidate };

function parse(draft: Draft, namespace: string, Canonicalize: boolean, signal: AbortSignal): Promise<object> {
  const file = { JobHCL: draft.source, Variables: draft.variables, Canonicalize };
  return post(withQuery("/v1/jobs/parse", { namespace }), file, signal);
}

/** With every default filled in. */
export async function canonicalForm(draft: Draft, namespace: string, signal: AbortSignal): Promise<Job> {
  return (await parse(draft, namespace, true, signal)) as Job;
}

/** A JSON job's keys may be in any case. */
function fieldOf(block: object, name: string): unknown {
  return Object.entries(block).find(([key]) => key.toLowerCase() === name)?.[1];
}

function textField(job: object, name: string): string {
  const value = fieldOf(job, name);
  return typeof value === "string" ? value : "";
}

/** Whether the group at this position has a count written out. */
export function namesCount({ job }: Candidate, position: number): boolean {
  const groups = fieldOf(job, "taskgroups");
  return Array.isArray(groups) && typeof fieldOf(groups[position], "count") === "number";
}

/** A namespace in the file wins over `namespace`. */
export async function judge(draft: Draft, namespace: string, signal: AbortSignal): Promise<Verdict> {
  let job: object;
  try {
    job = await parse(draft, namespace, false, signal);
  } catch (error) {
    if (asApiError(error).status !== 400) throw error;
    return { faults: [parserFault(asApiError(error).message)] };
  }
  const JobID = textField(job, "id") || textField(job, "name");
  const name = { JobID, Namespace: textField(job, "namespace") || namespace };
  const path = withQuery("/v1/validate/job", { namespace: name.Namespace });
  const { ValidationErrors } = await post(path, { Job: job }, signal);
  if (ValidationErrors)
    return { faults: ValidationErrors.map((message) => validationFault(message, draft.source, job)) };
  const region = textField(job, "region");
  const canonical = await canonicalForm(draft, namespace, signal);
  return { faults: [], candidate: { draft, name, job, canonical, region: region === "global" ? "" : region } };
}

export function plan({ name, job, region }: Candidate, signal: AbortSignal): Promise<PlanReply> {
  return post(jobRoute("/v1/job/:id/plan", name), { Job: job, Region: region, Diff: true }, signal);
}

/** The server refuses this unless the job is at that index. */
export function submit({ draft, name, job, region }: Candidate, JobModifyIndex: number): Promise<JobWrittenReply> {
  const Format = isJson(draft.source) ? "json" : "hcl2";
  const Submission = { Source: draft.source, Format, Variables: draft.variables };
  const body = { Job: job, Region: region, Submission, EnforceIndex: true, JobModifyIndex };
  return unlessOvertaken(post(withQuery("/v1/jobs", { namespace: name.Namespace }), body));
}
