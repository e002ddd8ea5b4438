import { parameter } from "./location.ts";

export interface JobName {
  readonly Namespace: string;
  readonly JobID: string;
}

type Parameters = Record<string, string>;

/** The chosen region and namespace follow the operator from page to page. */
function page(path: string, parameters: Parameters = {}): string {
  const all = { region: parameter("region"), namespace: parameter("namespace"), ...parameters };
  const query = new URLSearchParams(Object.entries(all).filter(([, value]) => value !== ""));
  return `/ui/${path}${query.size > 0 ? `?${query}` : ""}`;
}

export function jobLabel({ JobID, Namespace }: JobName): string {
  return `${JobID}@${Namespace}`;
}

/** A job's id may hold an @, and a namespace may not. */
export function parseJobLabel(label: string): JobName {
  const at = label.lastIndexOf("@");
  return at < 0
    ? { JobID: label, Namespace: "default" }
    : { JobID: label.slice(0, at), Namespace: label.slice(at + 1) };
}

/** Jobs, nodes and allocations have the addresses that Nomad's CLI prints and opens. */
export const pages = {
  map: (parameters?: Parameters): string => page("", parameters),
  jobs: (parameters?: Parameters): string => page("jobs", parameters),
  job: (job: JobName, parameters?: Parameters): string =>
    page(`jobs/${encodeURIComponent(job.JobID)}@${encodeURIComponent(job.Namespace)}`, parameters),
  run: (parameters?: Parameters): string => page("run", parameters),
  node: (id: string): string => page(`clients/${encodeURIComponent(id)}`),
  allocation: (id: string): string => page(`allocations/${encodeURIComponent(id)}`),
};
