import { type Deployment, isUnderWay } from "../../model/deployment.ts";
import { sameSpec } from "../../model/job/field-classes.ts";
import type { Job } from "../../model/job/job.ts";
import type { JobRecord } from "../../model/job-record.ts";
import type { Context } from "./context.ts";
import { sameData } from "./same-data.ts";

/** Stores a specification as its job's next version. `submission` is JSON text. */
export function addVersion(context: Context, spec: Job, submission?: string): JobRecord {
  const { state, nowMs } = context;
  const ref = { namespace: spec.Namespace, jobId: spec.ID };
  const existing = state.job(ref);
  const previousSpec = existing && state.version(existing.versionId).spec;
  const version = existing ? existing.version + 1 : 0;
  cancelDeployment(
    context,
    existing,
    spec.Stop ? "Cancelled because job is stopped" : "Cancelled due to newer version of job",
  );

  // A version's id is its index, so no two may share one.
  if (state.get("version", String(state.nextIndex))) state.advance();
  const id = state.nextIndex;
  state.put("version", { ...ref, id, version, stable: false, submittedAtMs: nowMs, spec }, submission);

  const keepsSchedule = existing && !existing.stop && sameData(previousSpec?.Periodic, spec.Periodic);
  const unlessStopped = existing?.status === "running" ? "running" : "pending";
  const status = spec.Stop ? "dead" : unlessStopped;
  return state.put("job", {
    stableVersionId: null,
    deploymentId: null,
    summary: {},
    retiredSummary: {},
    children: { pending: 0, running: 0, dead: 0 },
    scalingEvents: [],
    ...existing,
    ...ref,
    name: spec.Name,
    type: spec.Type,
    priority: spec.Priority,
    pool: spec.NodePool,
    datacenters: spec.Datacenters,
    parentId: spec.ParentID,
    periodic: spec.Periodic !== null,
    parameterized: spec.ParameterizedJob !== null && !spec.Dispatched,
    stop: spec.Stop,
    version,
    versionId: id,
    currentSinceId: id,
    submittedAtMs: nowMs,
    status,
    statusUpdatedAtMs: status === existing?.status ? existing.statusUpdatedAtMs : nowMs,
    launchedThroughMs: keepsSchedule ? existing.launchedThroughMs : nowMs,
  });
}

export function cancelDeployment({ state, nowMs }: Context, job: JobRecord | undefined, description: string): void {
  const deployment = state.latestDeployment(job);
  if (!deployment || !isUnderWay(deployment)) return;
  state.put("deployment", { ...deployment, status: "cancelled", description, modifiedAtMs: nowMs });
}

/** Stores a deployment, with what follows from its ending. Gives the version number reverted to, if any. */
export function saveDeployment(context: Context, deployment: Deployment, revert: boolean): number | null {
  const { state, nowMs } = context;
  let job = state.job(deployment);
  if (!job) throw new Error(`deployment ${deployment.id} has no job`);
  if (job.deploymentId !== deployment.id) job = state.put("job", { ...job, deploymentId: deployment.id });

  if (deployment.status === "successful") {
    state.put("version", { ...state.version(deployment.versionId), stable: true });
    state.put("job", { ...job, stableVersionId: deployment.versionId });
  }

  const stable = revert && job.stableVersionId !== null ? state.version(job.stableVersionId) : undefined;
  const isDifferent = stable !== undefined && !sameSpec(stable.spec, state.version(job.versionId).spec);
  let { description } = deployment;
  if (stable && isDifferent) description += ` - rolling back to job version ${stable.version}`;
  else if (stable) description += ` - not rolling back to stable job version ${stable.version}, which is the same job`;
  else if (revert) description += " - no stable job version to auto revert to";
  state.put("deployment", { ...deployment, description, modifiedAtMs: nowMs });

  if (!stable || !isDifferent) return null;
  addVersion(context, stable.spec);
  return stable.version;
}
