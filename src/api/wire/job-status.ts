import { type Allocation, clientStatus } from "../../model/allocation.ts";
import type { Deployment } from "../../model/deployment.ts";
import { toNs } from "../../model/job/duration.ts";
import type { JobRecord } from "../../model/job-record.ts";
import type { AllocationOutline, DeploymentOutline, JobOutline } from "../../model/replies/job-status.ts";
import { jobVersionOf } from "./allocation.ts";

export interface JobStatusFacts {
  readonly job: JobRecord;
  /** The sum of its groups' counts. */
  readonly count: number;
  readonly isPack: boolean;
  readonly deployment: Deployment | undefined;
}

/** Without `Allocs` and `ChildStatuses`, which are streamed. */
export function jobStatusToWire({
  job,
  count,
  isPack,
  deployment,
}: JobStatusFacts): Omit<JobOutline, "Allocs" | "ChildStatuses"> {
  return {
    ID: job.jobId,
    Namespace: job.namespace,
    Name: job.name,
    Type: job.type,
    NodePool: job.pool,
    Datacenters: job.datacenters,
    Priority: job.priority,
    Version: job.version,
    ParentID: job.parentId,
    Stop: job.stop,
    Status: job.status,
    SubmitTime: toNs(job.submittedAtMs),
    ModifyIndex: job.modifyIndex,
    GroupCountSum: count,
    IsPack: isPack,
    LatestDeployment: deployment ? deploymentStatusToWire(deployment) : null,
  };
}

export function allocationStatusToWire(alloc: Allocation, job: JobRecord): AllocationOutline {
  return {
    ID: alloc.id,
    Group: alloc.group,
    ClientStatus: clientStatus(alloc),
    NodeID: alloc.nodeId,
    JobVersion: jobVersionOf(alloc, job),
    FollowupEvalID: alloc.rescheduleAtMs === undefined ? "" : alloc.id,
    HasPausedTask: false,
    DeploymentStatus: {
      Canary: alloc.canary ?? false,
      Healthy: alloc.health === undefined ? null : alloc.health !== "unhealthy",
    },
  };
}

function deploymentStatusToWire({ id, jobVersion, status, description, groups }: Deployment): DeploymentOutline {
  const withCanaries = Object.values(groups).filter((group) => group.desiredCanaries > 0);
  return {
    ID: id,
    JobVersion: jobVersion,
    Status: status,
    StatusDescription: description,
    IsActive: status === "running" || status === "paused",
    AllAutoPromote: status === "running" && withCanaries.length > 0 && withCanaries.every((group) => group.autoPromote),
    RequiresPromotion: status === "running" && withCanaries.some((group) => !group.promoted),
  };
}
