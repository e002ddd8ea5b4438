import { allocationName } from "../../model/allocation.ts";
import type { JobRecord, JobVersion } from "../../model/job-record.ts";
import type { Kind, Records } from "../../model/records.ts";
import type { Selection } from "../../store/selection.ts";
import { visiblePages } from "../auth/visibility.ts";
import { byIdPrefix } from "../kit/listing.ts";
import type { Call } from "../kit/route.ts";
import { MAX_FUZZY_MATCHES, MAX_FUZZY_RECORDS, MAX_PREFIX_MATCHES } from "../limits.ts";
import { jobsByPrefix, withVersions } from "./jobs.ts";

/** What Nomad's search calls each kind of record. */
export const CONTEXT_KINDS = {
  jobs: "job",
  evals: "evaluation",
  allocs: "allocation",
  deployment: "deployment",
  nodes: "node",
  node_pools: "pool",
  namespaces: "namespace",
  vars: "variable",
  host_volumes: "volume",
} as const satisfies Record<string, Kind>;

export type Context = keyof typeof CONTEXT_KINDS;
type Searchable = Records[(typeof CONTEXT_KINDS)[Context]];
type Namespaces = readonly string[] | null;

export interface Hit {
  /** The key of the reply that it is listed under. */
  readonly heading: string;
  readonly name: string;
  /** The ids that lead to it. */
  readonly scope?: readonly string[];
}

function selectionOf(context: Context, prefix: string, namespaces: Namespaces): Selection {
  switch (context) {
    case "jobs":
      return jobsByPrefix(namespaces, prefix);
    case "vars":
      return { namespaces, namePrefix: prefix };
    case "evals":
    case "allocs":
    case "deployment":
    case "host_volumes":
      return { namespaces, ...byIdPrefix(prefix) };
    case "nodes":
      return byIdPrefix(prefix);
    case "node_pools":
    case "namespaces":
      return { keyPrefix: prefix };
  }
}

function idOf(record: Searchable): string {
  if ("id" in record) return record.id;
  if ("jobId" in record) return record.jobId;
  return "path" in record ? record.path : record.name;
}

export async function prefixSearch(
  call: Call,
  context: Context,
  prefix: string,
  namespaces: Namespaces,
): Promise<{ ids: string[]; truncated: boolean }> {
  const selection = { ...selectionOf(context, prefix, namespaces), pageRows: MAX_PREFIX_MATCHES + 1 };
  const ids: string[] = [];
  for await (const page of visiblePages(call, CONTEXT_KINDS[context], selection)) {
    ids.push(...page.map((row) => idOf(row.record)));
    if (ids.length > MAX_PREFIX_MATCHES) break;
  }
  return { ids: ids.slice(0, MAX_PREFIX_MATCHES), truncated: ids.length > MAX_PREFIX_MATCHES };
}

/** Hits that start sooner come first, then shorter ones. Evaluations and deployments have only ids to match. */
export async function fuzzySearch(
  call: Call,
  context: Context,
  text: string,
  namespaces: Namespaces,
): Promise<{ hits: Hit[]; truncated: boolean }> {
  if (context === "evals" || context === "deployment") {
    const { ids, truncated } = await prefixSearch(call, context, text, namespaces);
    return { hits: ids.map((name) => ({ heading: context, name })), truncated };
  }
  const position = (hit: Hit): number => hit.name.toLowerCase().indexOf(text.toLowerCase());
  const matching = (hits: Hit[]): Hit[] => hits.filter((hit) => position(hit) >= 0);
  const hits: Hit[] = [];
  let seen = 0;
  for await (const page of visiblePages(call, CONTEXT_KINDS[context], selectionOf(context, "", namespaces))) {
    const records = page.map((row) => row.record);
    const jobs = records
      .filter((record) => "summary" in record)
      .filter((job) => call.access.rights.inNamespace(job.namespace, "read-job"));
    hits.push(...matching(records.map((record) => hitOf(context, record))));
    hits.push(...(await withVersions(call.store, jobs, (job, version) => matching(partsOf(job, version)))).flat());
    seen += page.length;
    if (seen >= MAX_FUZZY_RECORDS || hits.length > MAX_FUZZY_MATCHES) break;
  }
  hits.sort((a, b) => position(a) - position(b) || a.name.length - b.name.length);
  const truncated = seen >= MAX_FUZZY_RECORDS || hits.length > MAX_FUZZY_MATCHES;
  return { hits: hits.slice(0, MAX_FUZZY_MATCHES), truncated };
}

function hitOf(heading: Context, record: Searchable): Hit {
  const id = idOf(record);
  const scope = "namespace" in record ? [record.namespace, id] : [id];
  if ("nodeName" in record) return { heading, name: allocationName(record), scope };
  return { heading, name: "name" in record ? record.name : id, scope };
}

function partsOf(job: JobRecord, version: JobVersion | undefined): Hit[] {
  const hits: Hit[] = [];
  const add = (heading: string, name: unknown, ...owners: string[]): void => {
    if (typeof name === "string") hits.push({ heading, name, scope: [job.namespace, job.jobId, ...owners] });
  };
  for (const group of version?.spec.TaskGroups ?? []) {
    add("groups", group.Name);
    for (const service of group.Services) add("services", service.Name, group.Name);
    for (const task of group.Tasks) {
      add("tasks", task.Name, group.Name);
      add("images", task.Config.image, group.Name, task.Name);
      add("commands", task.Config.command, group.Name, task.Name);
      for (const service of task.Services) add("services", service.Name, group.Name, task.Name);
    }
  }
  return hits;
}
