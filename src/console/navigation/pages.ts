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

function inNamespace(name: string, namespace: string): string {
  return `${encodeURIComponent(name)}@${encodeURIComponent(namespace)}`;
}

/** Jobs, nodes and allocations have the addresses that Nomad's CLI prints and opens. */
export const pages = {
  map: (parameters?: Parameters): string => page("", parameters),
  jobs: (parameters?: Parameters): string => page("jobs", parameters),
  job: (job: JobName, parameters?: Parameters): string =>
    page(`jobs/${inNamespace(job.JobID, job.Namespace)}`, parameters),
  run: (parameters?: Parameters): string => page("run", parameters),
  node: (id: string): string => page(`clients/${encodeURIComponent(id)}`),
  allocation: (id: string, parameters?: Parameters): string =>
    page(`allocations/${encodeURIComponent(id)}`, parameters),
  queue: (parameters?: Parameters): string => page("queue", parameters),
  pipelines: (parameters?: Parameters): string => page("pipelines", parameters),
  pipeline: (job: JobName): string => page(`pipelines/${inNamespace(job.JobID, job.Namespace)}`),
  services: (parameters?: Parameters): string => page("services", parameters),
  service: ({ Name, Namespace }: { Name: string; Namespace: string }): string =>
    page(`services/${inNamespace(Name, Namespace)}`),
  variables: (parameters?: Parameters): string => page("variables", parameters),
  variable: ({ Path, Namespace }: { Path: string; Namespace: string }): string =>
    page(`variables/var/${inNamespace(Path, Namespace)}`),
  newVariable: (): string => page("variables/new"),
  resources: (parameters?: Parameters): string => page("resources", parameters),
  volume: (id: string): string => page(`volumes/${encodeURIComponent(id)}`),
  history: (parameters?: Parameters): string => page("history", parameters),
};
