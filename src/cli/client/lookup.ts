// Finds the one object that a name or the start of an id stands for.

import { isLive } from "../../model/client-status.ts";
import type { AllocationReply, AllocationStub } from "../../model/replies/allocation.ts";
import type { DeploymentReply } from "../../model/replies/deployment.ts";
import type { EvaluationOrFollowup } from "../../model/replies/evaluation.ts";
import type { JobReply, JobStub } from "../../model/replies/job.ts";
import type { CollectedNode, NodeStub } from "../../model/replies/node.ts";
import type { ItemOf, ListsOf, Path } from "../../model/replies/paths.ts";
import { pathTo } from "../../model/replies/paths.ts";
import { Failure } from "../failure.ts";
import { type Api, ApiFailure } from "./api.ts";

type NamedNode = Pick<NodeStub, "ID" | "Name" | "Status">;

const MAX_CANDIDATES_SHOWN = 10;
const MAX_JOBS_WITH_CHILDREN = 1500;
const ID_PREFIX = /^[0-9a-f][0-9a-f-]{0,35}$/i;

export function only<T>(kind: string, typed: string, matches: T[], describe: (match: T) => string, advice: string): T {
  const [first] = matches;
  if (first === undefined || typed === "") throw new Failure(`No ${kind} matches "${typed}". ${advice}`);
  if (matches.length === 1) return first;
  const lines = matches.slice(0, MAX_CANDIDATES_SHOWN).map((match) => `  ${describe(match)}`);
  if (matches.length > lines.length) lines.push(`  and ${matches.length - lines.length} more`);
  throw new Failure(`"${typed}" matches ${matches.length} ${kind}s. Choose one:\n${lines.join("\n")}`);
}

async function listByIdPrefix<Route extends ListsOf<{ ID: string }>>(
  api: Api,
  route: Path<Route>,
  typed: string,
): Promise<ItemOf<Route>[]> {
  if (!ID_PREFIX.test(typed)) return [];
  // Nomad's API takes whole bytes only.
  const digits = typed.toLowerCase().replaceAll("-", "");
  const prefix = typed.toLowerCase().slice(0, digits.length % 2 === 0 ? undefined : -1);
  const found = await api.list(route, { prefix, namespace: api.namespace ?? "*" });
  return found.filter(({ ID }) => ID.replaceAll("-", "").startsWith(digits));
}

async function exactJob(api: Api, id: string): Promise<JobReply | null> {
  if (api.namespace === "*" || id === "") return null;
  try {
    return await api.find(pathTo("/v1/job/:id", id));
  } catch (error) {
    // A slash in the id can make it look like another route.
    if (error instanceof ApiFailure && error.status === 405) return null;
    throw error;
  }
}

/** There may be a million children, so a long list leaves them out. */
export async function listJobs(api: Api, prefix?: string): Promise<{ jobs: JobStub[]; omitsChildren: boolean }> {
  const jobs = await api.get("/v1/jobs", { prefix, per_page: MAX_JOBS_WITH_CHILDREN + 1 });
  if (jobs.length <= MAX_JOBS_WITH_CHILDREN) return { jobs: [...jobs], omitsChildren: false };
  return { jobs: await api.list("/v1/jobs", { prefix, filter: "ParentID is empty" }), omitsChildren: true };
}

export async function findJob(api: Api, typed: string): Promise<JobReply> {
  const exact = await exactJob(api, typed);
  if (exact?.ID === typed) return exact;

  const { jobs: found, omitsChildren } = await listJobs(api, typed);
  if (omitsChildren && found.length === 0)
    throw new Failure(`"${typed}" matches over ${MAX_JOBS_WITH_CHILDREN} children. Give more of the id.`);
  const named = found.filter(({ ID }) => ID === typed);
  const withoutChildren = found.filter(({ ParentID }) => !found.some(({ ID }) => ID === ParentID));
  const { ID, Namespace } = only(
    "job",
    typed,
    named.length > 0 ? named : withoutChildren,
    (job) => `${job.ID} (namespace ${job.Namespace})`,
    `"drover job status --namespace '*'" lists the jobs of every namespace.`,
  );
  return api.within(Namespace).get(pathTo("/v1/job/:id", ID));
}

/** A name wins over an id prefix. Of nodes that share a name, as a rebuilt machine's do, one that is not down wins. */
function pickNode<T extends NamedNode>(nodes: T[], typed: string): T {
  const named = nodes.filter(({ Name }) => Name === typed);
  const choices = [
    named.filter(({ Status }) => Status !== "down"),
    named,
    nodes.filter(({ ID }) => ID.startsWith(typed.toLowerCase())),
  ];
  const matches = choices.find((choice) => choice.length > 0) ?? [];
  return only("node", typed, matches, (node) => `${node.ID} (${node.Name})`, '"drover node status" lists the nodes.');
}

export async function findNodes(api: Api, typed: string[]): Promise<NodeStub[]> {
  const nodes = typed.length > 0 ? await api.list("/v1/nodes") : [];
  return [...new Set(typed.map((each) => pickNode(nodes, each)))];
}

export async function findNode(api: Api, typed: string): Promise<NodeStub> {
  return pickNode(await api.list("/v1/nodes"), typed);
}

export function listCollectedNodes(api: Api): Promise<CollectedNode[]> {
  return api.list("/drover/v1/nodes/collected");
}

export async function findNodeOrCollected(api: Api, typed: string): Promise<NamedNode> {
  const listed = await api.list("/v1/nodes");
  const isListed = listed.some(({ ID, Name }) => Name === typed || ID.startsWith(typed.toLowerCase()));
  return pickNode<NamedNode>(isListed ? listed : await listCollectedNodes(api), typed);
}

/** Running ones first, then the newest. */
function byRelevance(a: AllocationStub, b: AllocationStub): number {
  const runs = (alloc: AllocationStub): number =>
    Number(alloc.ClientStatus === "running" && alloc.DesiredStatus === "run");
  return runs(b) - runs(a) || b.CreateTime - a.CreateTime;
}

export function jobAllocations(
  api: Api,
  job: { ID: string; Namespace: string },
  all?: boolean,
): Promise<AllocationStub[]> {
  return api.within(job.Namespace).list(pathTo("/v1/job/:id/allocations", job.ID), { all });
}

async function allocationsNamed(api: Api, name: string): Promise<AllocationStub[]> {
  if (!/\..*\[\d+\]$/.test(name)) return [];
  // A job's id may hold dots too, so only the part before the first is sure to be its start.
  const jobs = await api.list("/v1/jobs", { prefix: name.slice(0, name.indexOf(".")) });
  const owners = jobs.filter(({ ID }) => name.startsWith(`${ID}.`));
  const allocations = (await Promise.all(owners.map((job) => jobAllocations(api, job)))).flat();
  const named = allocations.filter(({ Name }) => Name === name).sort(byRelevance);
  return named.some(isLive) ? named.filter(isLive) : named.slice(0, 1);
}

function readAllocation(api: Api, { ID, Namespace }: AllocationStub): Promise<AllocationReply> {
  return api.within(Namespace).get(pathTo("/v1/allocation/:id", ID));
}

/** Takes the start of an id, or a name such as `web.app[0]`. */
export async function findAllocation(api: Api, typed: string): Promise<AllocationReply> {
  const matches = [...(await listByIdPrefix(api, "/v1/allocations", typed)), ...(await allocationsNamed(api, typed))];
  const describe = (alloc: AllocationStub): string => `${alloc.ID} (${alloc.Name} on ${alloc.NodeName})`;
  const advice = `Give an id or a name such as "web.app[0]"; "drover alloc status" lists them.`;
  return readAllocation(api, only("allocation", typed, matches, describe, advice));
}

/** One of a job's allocations: the newest that runs, or else the newest. */
export async function findAllocationOfJob(api: Api, typed: string, group?: string): Promise<AllocationReply> {
  const job = await findJob(api, typed);
  const allocations = await jobAllocations(api, job);
  const [chosen] = allocations.filter(({ TaskGroup }) => !group || TaskGroup === group).sort(byRelevance);
  if (chosen) return readAllocation(api, chosen);
  throw new Failure(
    `Job "${job.ID}" has no allocations${group ? ` in group "${group}"` : ""}. Try "drover job status".`,
  );
}

export async function findEvaluation(api: Api, typed: string): Promise<EvaluationOrFollowup> {
  const matches = await listByIdPrefix(api, "/v1/evaluations", typed);
  const describe = ({ ID, JobID }: EvaluationOrFollowup): string => `${ID} (job ${JobID})`;
  const { ID, Namespace } = only("evaluation", typed, matches, describe, '"drover eval list" lists them.');
  return api.within(Namespace).get(pathTo("/v1/evaluation/:id", ID));
}

export function latestDeployment(api: Api, job: { ID: string; Namespace: string }): Promise<DeploymentReply | null> {
  return api.within(job.Namespace).get(pathTo("/v1/job/:id/deployment", job.ID));
}

/** Takes a job's whole name, for its latest deployment, or the start of an id. */
export async function findDeployment(api: Api, typed: string): Promise<DeploymentReply> {
  const job = await exactJob(api, typed);
  const latest = job && (await latestDeployment(api, job));
  const matches = latest ? [latest] : await listByIdPrefix(api, "/v1/deployments", typed);
  const describe = ({ ID, JobID }: DeploymentReply): string => `${ID} (job ${JobID})`;
  return only("deployment", typed, matches, describe, '"drover deployment list" lists them.');
}

/** For node pools, namespaces and quotas: a whole name, or the start of just one. */
export async function findNamed<Route extends ListsOf<{ Name: string }>>(
  api: Api,
  kind: string,
  route: Path<Route>,
  typed: string,
): Promise<ItemOf<Route>> {
  const found = await api.list(route, { prefix: typed });
  const exact = found.filter(({ Name }) => Name === typed);
  return only(kind, typed, exact.length > 0 ? exact : found, ({ Name }) => Name, `"drover ${kind} list" lists them.`);
}
