import { hasExited, isActive } from "../../model/allocation.ts";
import { asReverted, autoscalingAfter } from "../../model/autoscaling.ts";
import { awaitsPromotion, type Deployment, isUnderWay } from "../../model/deployment.ts";
import { derive, sameButForCounts, sameButForScale } from "../../model/derived-version.ts";
import { givenUp } from "../../model/fan-out.ts";
import { sameSpec } from "../../model/job/field-classes.ts";
import type { Job } from "../../model/job/job.ts";
import { endsWithOutcome, isCurrentVersion, type JobRecord, type JobVersion, jobKey } from "../../model/job-record.ts";
import { sameData } from "../../model/same-data.ts";
import { tailName } from "../../model/shelf.ts";
import type { State } from "../state/state.ts";
import { judgeConditions } from "./after.ts";
import { saveAllocation } from "./allocations.ts";
import type { Context } from "./context.ts";

/** Where a new version comes from. */
interface Origin {
  /** JSON text. */
  readonly submission?: string;
  readonly scaled?: true;
  /** Of a new child: the version that launches it. */
  readonly parent?: JobVersion;
}

function baseOf(state: State, version: JobVersion): JobVersion {
  return version.derivation ? state.version(version.derivation.baseId) : version;
}

/** Whether a job's next version is stored as its difference from the last. */
function isDerivable(job: JobRecord, previous: Job, spec: Job): boolean {
  // A parent with new counts is stored whole, or each of its children would need groups of its own.
  if (job.periodic || job.parameterized) return sameSpec({ ...previous, Stop: spec.Stop }, spec);
  return sameButForScale(previous, spec);
}

/** A version's id is its index, so no two may share one. */
export function nextVersionId(state: State): number {
  if (state.get("version", String(state.nextIndex))) state.advance();
  return state.nextIndex;
}

/** Stores a dispatched or periodic job, which is its parent's current version but for `changes`. */
export function addChild(
  context: Context,
  { jobId, versionId }: JobRecord,
  id: string,
  changes: Partial<Omit<Job, "TaskGroups">>,
): JobRecord {
  const parent = context.state.version(versionId);
  return addVersion(context, { ...parent.spec, ...changes, ID: id, Name: id, ParentID: jobId }, { parent });
}

/** Stores a specification as its job's next version. */
export function addVersion(context: Context, spec: Job, { submission, scaled, parent }: Origin = {}): JobRecord {
  const { state, nowMs } = context;
  const ref = { namespace: spec.Namespace, jobId: spec.ID };
  const existing = state.job(ref);
  const previous = existing && state.version(existing.versionId);
  const version = existing ? existing.version + 1 : 0;
  cancelDeployment(
    context,
    existing,
    spec.Stop ? "Cancelled because job is stopped" : "Cancelled due to newer version of job",
  );

  const id = nextVersionId(state);
  const source = previous && isDerivable(existing, previous.spec, spec) ? previous : parent;
  const content = source ? derive(baseOf(state, source), spec) : { spec };
  const fields = {
    ...ref,
    id,
    version,
    stable: false,
    submittedAtMs: nowMs,
    author: context.author,
    scaled,
    ...content,
  };
  const stored = state.put("version", fields, submission);
  state.delete("endedJob", jobKey(ref));
  if (existing && scaled) passOnFailure(state, existing, stored);

  const isRecount = previous !== undefined && sameButForCounts(previous.spec, spec);
  const keepsSchedule = existing && !existing.stop && sameData(previous?.spec.Periodic, spec.Periodic);
  const unlessStopped = existing?.status === "running" ? "running" : "pending";
  const status = spec.Stop ? "dead" : unlessStopped;
  const kind = {
    type: spec.Type,
    periodic: spec.Periodic !== null,
    parameterized: spec.ParameterizedJob !== null && !spec.Dispatched,
  };
  // To stop a job that has finished takes nothing away from how it ended.
  const stoppedWith = existing?.outcome ?? { kind: "stopped" };
  const beginsRun = !existing || existing.awaits !== undefined || (existing.status === "dead" && !scaled);
  const mayWait = beginsRun && !spec.Stop && endsWithOutcome(kind);
  // A dispatched job that has a schedule waits for no place.
  const tail =
    parent && spec.Dispatched && !kind.periodic ? tailName(baseOf(state, parent).id, spec.Priority) : undefined;
  return state.put("job", {
    stableVersionId: null,
    deploymentId: null,
    summary: {},
    retiredSummary: {},
    children: { pending: 0, running: 0, dead: 0 },
    scalingEvents: [],
    ...existing,
    ...ref,
    ...kind,
    tail,
    name: spec.Name,
    priority: spec.Priority,
    pool: spec.NodePool,
    datacenters: content.spec.Datacenters,
    parentId: spec.ParentID,
    stop: spec.Stop,
    version,
    versionId: id,
    currentSinceId: existing && isRecount ? existing.currentSinceId : id,
    submittedAtMs: nowMs,
    status,
    statusUpdatedAtMs: status === existing?.status ? existing.statusUpdatedAtMs : nowMs,
    outcome: spec.Stop && endsWithOutcome(kind) ? stoppedWith : undefined,
    awaits: mayWait ? judgeConditions(context, stored).awaits : undefined,
    // To start a parent again gives up on the rows that never came.
    fanOuts: existing?.stop && !spec.Stop ? existing.fanOuts?.map(givenUp) : existing?.fanOuts,
    autoscaling: previous && autoscalingAfter(existing, previous.spec, spec, nowMs),
    launchedThroughMs: keepsSchedule ? existing.launchedThroughMs : nowMs,
  });
}

/** Scaling is no reason to try a failed update again, so the failed deployment becomes that of the new counts. */
function passOnFailure(state: State, job: JobRecord, { id, version }: JobVersion): void {
  const deployment = state.latestDeployment(job);
  if (deployment?.status !== "failed" || deployment.versionId !== job.versionId) return;
  const runsOlderWork = [...state.allocationsOfJob(job)].some(
    (alloc) => isActive(alloc) && !isCurrentVersion(job, alloc.versionId),
  );
  // Otherwise nothing is at stake, and fewer allocations may be all that it takes.
  if (runsOlderWork || Object.values(deployment.groups).some(awaitsPromotion)) {
    state.put("deployment", { ...deployment, versionId: id, jobVersion: version });
  }
}

/** Its next evaluation stops its allocations. */
export function stopWork(context: Context, job: JobRecord, skipShutdownDelay: boolean): JobRecord {
  if (skipShutdownDelay) skipShutdownDelays(context, job);
  return job.stop ? job : addVersion(context, { ...context.state.version(job.versionId).spec, Stop: true });
}

export function skipShutdownDelays(context: Context, job: JobRecord): void {
  for (const alloc of [...context.state.allocationsOfJob(job)].filter((each) => !hasExited(each))) {
    saveAllocation(context, { ...alloc, skipShutdownDelay: true });
  }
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
  const present = state.version(job.versionId).spec;
  const reverted = stable ? asReverted(job, present, stable.spec) : present;
  const isDifferent = !sameSpec(reverted, present);
  let { description } = deployment;
  if (stable && isDifferent) description += ` - rolling back to job version ${stable.version}`;
  else if (stable) description += ` - not rolling back to stable job version ${stable.version}, which is the same job`;
  else if (revert) description += " - no stable job version to auto revert to";
  state.put("deployment", { ...deployment, description, modifiedAtMs: nowMs });

  if (!stable || !isDifferent) return null;
  const { namespace, jobId, version } = addVersion(context, reverted);
  const message = `Reverted to version ${stable.version}, as version ${version}`;
  context.notes.push({ type: "job", namespace, jobId, version, message, reason: "its deployment failed" });
  return stable.version;
}
