import { mayCall, type Rule, type ServiceIdentity } from "../../model/intention.ts";
import type { Job } from "../../model/job/job.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { sidecarsOf } from "../../model/job/sidecars.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import type { InstanceCounts, ServiceHealth, UpstreamHealth } from "../../model/replies/service-health.ts";
import type { ServiceRegistration } from "../../model/service-registration.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { RecordReader } from "../../store/reader.ts";
import { allow } from "../auth/allow.ts";
import { permittedNamespaces } from "../auth/visibility.ts";
import { type Call, type Route, route } from "../kit/route.ts";
import { withVersions } from "../reads/jobs.ts";

type Upstream = Omit<UpstreamHealth, "Destination">;

interface Tally extends ServiceIdentity {
  readonly jobIds: Set<string>;
  readonly all: InstanceCounts;
  /** Those that a sidecar can call, as they have one too. By datacenter, with "" for all. */
  readonly callable: Map<string, InstanceCounts>;
}

function keyOf({ namespace, name }: ServiceIdentity): string {
  return `${namespace}/${name}`;
}

function none(): InstanceCounts {
  return { Instances: 0, Healthy: 0 };
}

function count(counts: InstanceCounts, { healthy, restart }: ServiceRegistration): InstanceCounts {
  counts.Instances += 1;
  counts.Healthy += Number(healthy && !restart?.down);
  return counts;
}

function tallyOf(tallies: Map<string, Tally>, { namespace, name }: ServiceIdentity): Tally {
  const key = keyOf({ namespace, name });
  const own = tallies.get(key) ?? { namespace, name, jobIds: new Set(), all: none(), callable: new Map() };
  tallies.set(key, own);
  return own;
}

async function tally(store: RecordReader, namespaces: readonly string[] | null): Promise<Map<string, Tally>> {
  const tallies = new Map<string, Tally>();
  for await (const page of store.pages("service", { namespaces })) {
    for (const { record } of page) {
      const { jobId, datacenter, sidecar } = record;
      const own = tallyOf(tallies, record);
      own.jobIds.add(jobId);
      count(own.all, record);
      for (const where of sidecar ? ["", datacenter] : []) {
        own.callable.set(where, count(own.callable.get(where) ?? none(), record));
      }
    }
  }
  return tallies;
}

/** A name that only a node can fill in is not known until it has an instance. */
function namesIn(spec: Job | undefined): string[] {
  return (spec?.TaskGroups ?? [])
    .flatMap((group) => [group, ...group.Tasks])
    .flatMap(({ Services }) => Services.map(({ Name }) => Name))
    .filter((name) => !name.includes("${"));
}

/** Adds the services of jobs that should be running, so that one stays listed when it has lost its last instance. */
async function addWanted(store: RecordReader, namespaces: string[] | null, tallies: Map<string, Tally>): Promise<void> {
  for await (const page of store.pages("job", { namespaces, unshelved: true })) {
    const jobs = page.map(({ record }) => record).filter((job) => !job.stop && !JOB_TYPES[job.type].runsToCompletion);
    await withVersions(store, jobs, ({ namespace, jobId }, version) => {
      for (const name of namesIn(version?.spec)) tallyOf(tallies, { namespace, name }).jobIds.add(jobId);
    });
  }
}

/** Each with the key of the service that calls it. */
function upstreamsIn({ namespace }: JobRef, spec: Job | undefined): [string, Upstream][] {
  return (spec?.TaskGroups ?? [])
    .flatMap(sidecarsOf)
    .flatMap(({ service, Proxy: proxy }) =>
      proxy.Upstreams.map(
        ({ DestinationNamespace, DestinationName, Datacenter, LocalBindPort }): [string, Upstream] => [
          keyOf({ namespace, name: service.Name }),
          { Namespace: DestinationNamespace || namespace, Name: DestinationName, Datacenter, LocalBindPort },
        ],
      ),
    );
}

/** By the key of the service that calls them. Jobs that share a service may repeat one another's. */
async function readUpstreams(store: RecordReader, services: readonly Tally[]): Promise<Map<string, Upstream[]>> {
  const keys = services.flatMap(({ namespace, jobIds }) => [...jobIds].map((jobId) => jobKey({ namespace, jobId })));
  const jobs = [...(await store.getMany("job", keys)).values()];
  const calls = await withVersions(store, jobs, (job, version) => upstreamsIn(job, version?.spec));
  const distinct = new Map(calls.flat().map((call) => [JSON.stringify(call), call]));
  const byCaller = new Map<string, Upstream[]>();
  for (const [caller, upstream] of distinct.values()) byCaller.set(caller, [...(byCaller.get(caller) ?? []), upstream]);
  return byCaller;
}

async function listServiceHealth(call: Call): Promise<ServiceHealth[]> {
  const { store, access } = call;
  const listed = await permittedNamespaces(call, call.namespace, ["read-job"]);
  const tallies = await tally(store, listed);
  await addWanted(store, listed, tallies);
  const services = [...tallies].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, service]) => service);
  const upstreams = await readUpstreams(store, services);

  const mayRead = (namespace: string): boolean => access.rights.inNamespace(namespace, "read-job");
  const called = [...new Set([...upstreams.values()].flat().map(({ Namespace }) => Namespace))].filter(mayRead);
  const unlisted = called.filter((namespace) => listed !== null && !listed.includes(namespace));
  if (unlisted.length > 0) for (const [key, service] of await tally(store, unlisted)) tallies.set(key, service);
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
    Upstreams: (upstreams.get(keyOf(service)) ?? []).map((upstream) => withHealth(service, upstream)),
  }));
}

export const serviceHealthRoutes: Route[] = [
  route({
    method: "GET",
    path: "/drover/v1/services",
    summary: "List services, with how many of their instances are healthy, and their upstreams",
    permission: allow.listing("read-job"),
    watch: () => (["service", "job", "intention"] as const).map(watchKey.all),
    handle: listServiceHealth,
  }),
];
