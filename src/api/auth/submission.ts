import type { NamespaceCapability } from "../../model/acl/policy-rules.ts";
import type { Rights } from "../../model/acl/rights.ts";
import type { Job, TaskGroup } from "../../model/job/job.ts";
import type { JobRecord } from "../../model/job-record.ts";
import type { Call } from "../kit/route.ts";
import { readCurrentVersion, readJob } from "../reads/jobs.ts";
import { demand, demandInNamespace } from "./access.ts";

/** Takes the job as it would be stored, so that what is judged is what it really reaches. */
export function demandRightToRun(rights: Rights, job: Job, capability: NamespaceCapability): void {
  demandInNamespace(rights, job.Namespace, capability);
  demandPool(rights, job);
  for (const { Source, ReadOnly } of job.TaskGroups.flatMap((group) => Object.values(group.Volumes))) {
    const hostCapability = ReadOnly ? "mount-readonly" : "mount-readwrite";
    demand(rights.onHostVolume(Source, hostCapability), `volume ${JSON.stringify(Source)} needs ${hostCapability}`);
  }
}

/**
 * For a request that starts more of a stored job, or of one of its groups. Whoever submitted the job was granted its
 * volumes, so an autoscaler's or a dispatcher's token needs no grant of its own. But a deny still wins.
 */
export async function demandRightToStartMore(call: Call, growing = (_: TaskGroup): boolean => true): Promise<void> {
  if (!call.access.rights.isManagement) await demandRightToStart(call, await readJob(call), growing);
}

/** The same for a job other than the one in the path. */
export async function demandRightToStart(
  call: Call,
  job: JobRecord,
  growing = (_: TaskGroup): boolean => true,
): Promise<void> {
  const { rights } = call.access;
  if (rights.isManagement) return;
  const { spec } = await readCurrentVersion(call.store, job);
  const groups = spec.TaskGroups.filter(growing);
  if (groups.length > 0) demandPool(rights, spec);
  for (const { Source } of groups.flatMap((group) => Object.values(group.Volumes))) {
    demand(!rights.onHostVolume(Source, "deny"), `the token is denied volume ${JSON.stringify(Source)}`);
  }
}

function demandPool(rights: Rights, { NodePool }: Job): void {
  demand(rights.placesIn(NodePool), `the token may not run jobs in node pool ${JSON.stringify(NodePool)}`);
}
