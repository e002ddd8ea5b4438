// What jobs' specifications say of services. The region has them in memory, so the Worker need not read them all.
import type { Job } from "../../model/job/job.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { sidecarsOf } from "../../model/job/sidecars.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import type { UpstreamHealth } from "../../model/replies/service-health.ts";
import type { JobScope } from "../commands.ts";
import type { Context } from "../core/context.ts";

export type Upstream = Omit<UpstreamHealth, "Destination">;

export interface JobServices extends JobRef {
  /** The services that it should have instances of now. */
  readonly wanted: readonly string[];
  /** Each with the name of the service that calls it. */
  readonly upstreams: readonly (readonly [string, Upstream])[];
}

/** A name that only a node can fill in is not known until it has an instance. */
function namesIn({ TaskGroups }: Job): string[] {
  return TaskGroups.flatMap((group) => [group, ...group.Tasks])
    .flatMap(({ Services }) => Services.map(({ Name }) => Name))
    .filter((name) => !name.includes("${"));
}

function upstreamsIn({ namespace }: JobRef, { TaskGroups }: Job): [string, Upstream][] {
  return TaskGroups.flatMap(sidecarsOf).flatMap(({ service, Proxy: proxy }) =>
    proxy.Upstreams.map(({ DestinationNamespace, DestinationName, Datacenter, LocalBindPort }): [string, Upstream] => [
      service.Name,
      { Namespace: DestinationNamespace || namespace, Name: DestinationName, Datacenter, LocalBindPort },
    ]),
  );
}

/** By their current versions. It leaves out the jobs that have nothing to say. */
export function jobServices({ state }: Context, { namespaces }: Pick<JobScope, "namespaces">): JobServices[] {
  const found: JobServices[] = [];
  for (const job of state.all("job")) {
    if (namespaces !== null && !namespaces.includes(job.namespace)) continue;
    const shouldRun = !job.stop && !JOB_TYPES[job.type].runsToCompletion;
    if (!shouldRun && state.indexes.allocationsOfJob.get(jobKey(job)).size === 0) continue;
    const { spec } = state.version(job.versionId);
    const wanted = shouldRun ? namesIn(spec) : [];
    const upstreams = upstreamsIn(job, spec);
    if (wanted.length + upstreams.length > 0)
      found.push({ namespace: job.namespace, jobId: job.jobId, wanted, upstreams });
  }
  return found;
}
