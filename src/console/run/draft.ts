import type { PlanReply } from "../../model/replies/plan.ts";
import { asApiError, jobRoute, post, read, withQuery } from "../data/client.ts";
import { parameter } from "../navigation/location.ts";
import type { JobName } from "../navigation/pages.ts";
import { type Fault, parserFault, validationFault } from "./faults.ts";

/** A job file being edited, with the values of its variables. */
export interface Draft {
  readonly source: string;
  readonly variables: string;
}

/** A draft that is a valid job. */
export interface Candidate {
  readonly draft: Draft;
  readonly name: JobName;
  readonly job: object;
  /** The region that the file itself names, if any. */
  readonly region: string;
}

export type Verdict = { readonly faults: readonly Fault[]; readonly candidate?: Candidate };

/** A value from `-var` is an expression if it is a list or a map, and otherwise plain text. */
function assignment([name, value]: [string, string]): string {
  return `${name} = ${/^\s*[[{]/.test(value) ? value : JSON.stringify(value).replace(/([$%])\{/g, "$1$1{")}`;
}

/** A job's file as it was submitted or, if that was not kept, the job as JSON. */
export async function draftOf(name: JobName, signal: AbortSignal): Promise<Draft> {
  try {
    const { Source, Variables, VariableFlags } = await read(jobRoute("/v1/job/:id/submission", name), signal);
    const flags = Object.entries(VariableFlags ?? {}).map(assignment);
    return { source: Source, variables: [Variables, ...flags].filter(Boolean).join("\n") };
  } catch (error) {
    if (asApiError(error).status !== 404) throw error;
    const job = await read(jobRoute("/v1/job/:id", name), signal);
    const withoutNulls = (_: string, value: unknown): unknown => value ?? undefined;
    return { source: JSON.stringify({ Job: { ...job, Stop: false } }, withoutNulls, 2), variables: "" };
  }
}

/** A JSON job's keys may be in any case. */
function textField(job: object, name: string): string {
  const [, value] = Object.entries(job).find(([key]) => key.toLowerCase() === name) ?? [];
  return typeof value === "string" ? value : "";
}

/** A namespace in the file wins over `namespace`. */
export async function judge(draft: Draft, namespace: string, signal: AbortSignal): Promise<Verdict> {
  let job: object;
  try {
    const file = { JobHCL: draft.source, Variables: draft.variables };
    job = await post(withQuery("/v1/jobs/parse", { namespace }), file, signal);
  } catch (error) {
    if (asApiError(error).status !== 400) throw error;
    return { faults: [parserFault(asApiError(error).message)] };
  }
  const JobID = textField(job, "id") || textField(job, "name");
  const name = { JobID, Namespace: textField(job, "namespace") || namespace };
  const path = withQuery("/v1/validate/job", { namespace: name.Namespace });
  const { ValidationErrors } = await post(path, { Job: job }, signal);
  if (ValidationErrors) return { faults: ValidationErrors.map((message) => validationFault(message, draft.source)) };
  const region = textField(job, "region");
  return { faults: [], candidate: { draft, name, job, region: region === "global" ? "" : region } };
}

export function plan({ name, job, region }: Candidate, signal: AbortSignal): Promise<PlanReply> {
  return post(jobRoute("/v1/job/:id/plan", name), { Job: job, Region: region, Diff: true }, signal);
}

/** The server refuses this if the job has changed since the plan. Gives the region that the job went to. */
export async function submit({ draft, name, job, region }: Candidate, { JobModifyIndex }: PlanReply): Promise<string> {
  const Format = draft.source.trimStart().startsWith("{") ? "json" : "hcl2";
  const Submission = { Source: draft.source, Format, Variables: draft.variables };
  const body = { Job: job, Region: region, Submission, EnforceIndex: true, JobModifyIndex };
  await post(withQuery("/v1/jobs", { namespace: name.Namespace }), body);
  return region || parameter("region");
}
