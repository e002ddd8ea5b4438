import type { Deployment, DeploymentGroup } from "../../model/deployment.ts";
import { toNs } from "../../model/job/duration.ts";
import type { DeploymentGroupReply, DeploymentReply } from "../../model/replies/deployment.ts";
import { mapValues, nullIfEmpty, timestamp } from "./values.ts";

export function deploymentToWire(deployment: Deployment): DeploymentReply {
  return {
    ID: deployment.id,
    Namespace: deployment.namespace,
    JobID: deployment.jobId,
    JobVersion: deployment.jobVersion,
    JobModifyIndex: deployment.versionId,
    JobSpecModifyIndex: deployment.versionId,
    JobCreateIndex: deployment.jobCreateIndex,
    IsMultiregion: false,
    TaskGroups: mapValues(deployment.groups, groupToWire),
    Status: deployment.status,
    StatusDescription: deployment.description,
    CreateIndex: deployment.createIndex,
    ModifyIndex: deployment.modifyIndex,
    CreateTime: toNs(deployment.createdAtMs),
    ModifyTime: toNs(deployment.modifiedAtMs),
  };
}

function groupToWire(group: DeploymentGroup): DeploymentGroupReply {
  return {
    AutoRevert: group.autoRevert,
    AutoPromote: group.autoPromote,
    Promoted: group.promoted,
    DesiredTotal: group.desiredTotal,
    DesiredCanaries: group.desiredCanaries,
    PlacedCanaries: nullIfEmpty(group.canaryIds),
    PlacedAllocs: group.placed,
    HealthyAllocs: group.healthy,
    UnhealthyAllocs: group.unhealthy,
    ProgressDeadline: toNs(group.progressDeadlineMs),
    RequireProgressBy: timestamp(group.progressByMs),
  };
}
