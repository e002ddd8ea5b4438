import { mayCall, type Rule, type ServiceIdentity } from "../../model/intention.ts";
import type { InstanceCounts, ServiceHealth, UpstreamHealth } from "../../model/replies/service-health.ts";
import { sameData } from "../../model/same-data.ts";
import type { ServiceRegistration } from "../../model/service-registration.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { JobServices, Upstream } from "../../region/previews/job-services.ts";
import type { RecordReader } from "../../store/reader.ts";
import { allow } from "../auth/allow.ts";
import { permittedNamespaces } from "../auth/visibility.ts";
import { listQuery, nameStartsWith, wholeListResponse } from "../kit/listing.ts";
import { type Call, type Route, route } from "../kit/route.ts";

interface Tally extends ServiceIdentity {
  readonly jobIds: Set<string>;
  readonly silentNodeIds: Set<string>;
  readonly all: InstanceCounts;
  /** Those that a sidecar can call, as they have one too. By datacenter, with "" for all. */
  readonly callable: Map<string, InstanceCounts>;
}

function keyOf({ namespace, name }: ServiceIdentity): string {
  return `${namespace}/${name}`;
}

function none(): InstanceCounts {
  return { Instances: 0, Healthy: 0, Unknown: 0 };
}

function count(counts: InstanceCounts, { healthy, restart }: ServiceRegistration, isSilent: boolean): InstanceCounts {
  counts.Instances += 1;
  if (isSilent) counts.Unknown += 1;
  else if (healthy && !restart?.down) counts.Healthy += 1;
  return counts;
}

function tallyOf(tallies: Map<string, Tally>, { namespace, name }: ServiceIdentity): Tally {
  const key = keyOf({ namespace, name });
  const own = tallies.get(key) ?? {
    namespace,
    name,
    jobIds: new Set(),
    silentNodeIds: new Set(),
    all: none(),
    callable: new Map(),
  };
  tallies.set(key, own);
  return own;
}

async function tally(
  store: RecordReader,
  namespaces: readonly string[] | null,
  silentNodeIds: ReadonlySet<string>,
): Promise<Map<string, Tally>> {
  const tallies = new Map<string, Tally>();
  for await (const page of store.pages("service", { namespaces })) {
    for (const { record } of page) {
      const { jobId, nodeId, datacenter, sidecar } = record;
      const isSilent = silentNodeIds.has(nodeId);
      const own = tallyOf(tallies, record);
      own.jobIds.add(jobId);
      if (isSilent) own.silentNodeIds.add(nodeId);
      count(own.all, record, isSilent);
      for (const where of sidecar ? ["", datacenter] : []) {
        own.callable.set(where, count(own.callable.get(where) ?? none(), record, isSilent));
      }
    }
  }
  return tallies;
}

/** Adds the services of jobs that should be running, so that one stays listed when it has lost its last instance. */
function addWanted(jobs: readonly JobServices[], tallies: Map<string, Tally>): void {
  for (const { namespace, jobId, wanted } of jobs) {
    for (const name of wanted) tallyOf(tallies, { namespace, name }).jobIds.add(jobId);
  }
}

/** By the key of the service that calls them. Jobs that share a service may repeat one another's. */
function upstreamsOf(jobs: readonly JobServices[], tallies: ReadonlyMap<string, Tally>): Map<string, Upstream[]> {
  const byCaller = new Map<string, Upstream[]>();
  for (const { namespace, jobId, upstreams } of jobs) {
    for (const [name, upstream] of upstreams) {
      const caller = keyOf({ namespace, name });
      const earlier = byCaller.get(caller) ?? [];
      const isNew = !earlier.some((other) => sameData(other, upstream));
      if (isNew && tallies.get(caller)?.jobIds.has(jobId)) byCaller.set(caller, [...earlier, upstream]);
    }
  }
  return byCaller;
}

async function readServiceHealth(call: Call): Promise<ServiceHealth[]> {
  const { store, region, access } = call;
  const listed = await permittedNamespaces(call, call.namespace, ["read-job"]);
  // The reply has the region's index, so that is asked first, and nothing in it is older.
  const jobs = await region.ask("jobServices", { namespaces: listed });
  const silent = new Set(await region.ask("silentNodeIds", {}));
  const tallies = await tally(store, listed, silent);
  addWanted(jobs, tallies);
  const services = [...tallies].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, service]) => service);
  const upstreams = upstreamsOf(jobs, tallies);

  const mayRead = (namespace: string): boolean => access.rights.inNamespace(namespace, "read-job");
  const called = [...new Set([...upstreams.values()].flat().map(({ Namespace }) => Namespace))].filter(mayRead);
  const unlisted = called.filter((namespace) => listed !== null && !listed.includes(namespace));
  if (unlisted.length > 0) {
    for (const [key, service] of await tally(store, unlisted, silent)) tallies.set(key, service);
  }
  const intentions = called.length > 0 ? await store.all("intention", { namespaces: called }) : [];
  const rules: Rule[] = intentions.map(({ record }) => record);

  const withHealth = (caller: Tally, upstream: Upstream): UpstreamHealth => {
    const destination = { namespace: upstream.Namespace, name: upstream.Name };
    if (!mayRead(destination.namespace)) return { ...upstream, Destination: null };
    const counts = tallies.get(keyOf(destination))?.callable.get(upstream.Datacenter) ?? none();
    return { ...upstream, Destination: { ...counts, Allowed: mayCall(caller, destination, rules) } };
  };
  return services.map((service) => ({
    Namespace: service.namespace,
    Name: service.name,
    ...service.all,
    JobIDs: [...service.jobIds].sort(),
    SilentNodeIDs: [...service.silentNodeIds].sort(),
    Upstreams: (upstreams.get(keyOf(service)) ?? []).map((upstream) => withHealth(service, upstream)),
  }));
}

export const serviceHealthRoutes: Route[] = [
  route({
    method: "GET",
    path: "/drover/v1/services",
    summary: "List services, with how many of their instances are healthy, and their upstreams",
    permission: allow.listing("read-job"),
    query: listQuery,
    watch: () => (["service", "job", "intention", "node"] as const).map(watchKey.all),
    handle: async (call) => wholeListResponse(call, await readServiceHealth(call), nameStartsWith),
  }),
];
