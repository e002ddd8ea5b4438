import { toNs } from "../../model/job/duration.ts";
import {
  type GroupSummary,
  type JobRecord,
  type JobVersion,
  ownsVersion,
  type ScalingEvent,
  type VersionTag,
} from "../../model/job-record.ts";
import { inWords } from "../../model/reasons.ts";
import type { GroupSummaryReply, JobReply, JobStub, JobSummary, VersionTagReply } from "../../model/replies/job.ts";
import type { ScalingEventReply } from "../../model/replies/scaling.ts";
import { outcomeCountsToWire, outcomeToWire } from "./outcome.ts";
import { mapValues } from "./values.ts";

/** One version of a job. `job` is null once the job has been purged. */
export function jobToWire(version: JobVersion, job: JobRecord | null): JobReply {
  const { spec } = version;
  const owner = job !== null && ownsVersion(job, version.id) ? job : null;
  const current = owner?.versionId === version.id ? owner : null;
  const tag = owner?.versionTags?.find(({ versionId }) => versionId === version.id);
  const update = spec.TaskGroups[0]?.Update;
  return {
    ...spec,
    Update: update ? { Stagger: update.Stagger, MaxParallel: update.MaxParallel } : null,
    Stop: current?.stop ?? spec.Stop,
    Status: owner?.status ?? "dead",
    StatusDescription: current?.awaits ? inWords(current.awaits) : "",
    Outcome: outcomeToWire(current?.outcome),
    Stable: version.stable,
    Version: version.version,
    VersionTag: tag ? versionTagToWire(tag) : null,
    Multiregion: null,
    ConsulNamespace: "",
    VaultNamespace: "",
    NomadTokenID: "",
    SubmitTime: toNs(version.submittedAtMs),
    CreateIndex: owner?.createIndex ?? Math.abs(version.id),
    ModifyIndex: current?.modifyIndex ?? version.modifyIndex,
    JobModifyIndex: Math.abs(version.id),
  };
}

export function versionTagToWire({ name, description, atMs }: Omit<VersionTag, "versionId">): VersionTagReply {
  return { Name: name, Description: description, TaggedTime: toNs(atMs) };
}

export function jobStub(job: JobRecord): JobStub {
  return {
    ID: job.jobId,
    ParentID: job.parentId,
    Name: job.name,
    Namespace: job.namespace,
    Datacenters: job.datacenters,
    NodePool: job.pool,
    Multiregion: null,
    Type: job.type,
    Priority: job.priority,
    Periodic: job.periodic,
    ParameterizedJob: job.parameterized,
    Stop: job.stop,
    Status: job.status,
    StatusDescription: job.awaits ? inWords(job.awaits) : "",
    Outcome: outcomeToWire(job.outcome),
    JobSummary: jobSummaryToWire(job),
    Version: job.version,
    SubmitTime: toNs(job.submittedAtMs),
    CreateIndex: job.createIndex,
    ModifyIndex: job.modifyIndex,
    JobModifyIndex: job.versionId,
  };
}

export function jobSummaryToWire(job: JobRecord): JobSummary {
  return {
    JobID: job.jobId,
    Namespace: job.namespace,
    Summary: mapValues(job.summary, groupSummaryToWire),
    Children: { Pending: job.children.pending, Running: job.children.running, Dead: job.children.dead },
    ChildOutcomes: outcomeCountsToWire(job.childOutcomes),
    ChildrenToStop: job.childStop?.remaining,
    FanOuts: job.fanOuts?.map(({ id, rows, digest, total }) => ({ ID: id, Rows: rows, Digest: digest, Total: total })),
    CreateIndex: job.createIndex,
    ModifyIndex: job.modifyIndex,
  };
}

function groupSummaryToWire(summary: GroupSummary): GroupSummaryReply {
  return {
    Queued: summary.queued,
    Starting: summary.starting,
    Running: summary.running,
    Complete: summary.complete,
    Failed: summary.failed,
    Lost: summary.lost,
    Unknown: summary.unknown,
  };
}

export function scalingEventToWire(event: ScalingEvent): ScalingEventReply {
  return {
    Count: event.count,
    PreviousCount: event.previousCount,
    Error: event.error,
    Message: event.message,
    Meta: event.meta,
    EvalID: event.evalId || null,
    Time: toNs(event.atMs),
    CreateIndex: 0,
  };
}
