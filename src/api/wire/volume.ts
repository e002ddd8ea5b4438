import { allocationName } from "../../model/allocation.ts";
import { toNs } from "../../model/job/duration.ts";
import type { VolumeClaimReply, VolumeReply, VolumeStub } from "../../model/replies/volume.ts";
import type { HostVolume, VolumeClaim } from "../../model/volume.ts";
import { nullIfEmpty } from "./values.ts";

export function volumeStub(volume: HostVolume): VolumeStub {
  return {
    ID: volume.id,
    Name: volume.name,
    Namespace: volume.namespace,
    PluginID: volume.pluginId,
    NodeID: volume.nodeId,
    NodePool: volume.pool,
    CapacityBytes: volume.capacityBytes,
    State: volume.state,
    StateDescription: volume.fault ?? "",
    CreateIndex: volume.createIndex,
    ModifyIndex: volume.modifyIndex,
    CreateTime: toNs(volume.createdAtMs),
    ModifyTime: toNs(volume.modifiedAtMs),
  };
}

export function volumeToWire(volume: HostVolume): VolumeReply {
  return {
    ...volumeStub(volume),
    Constraints: nullIfEmpty(volume.constraints),
    RequestedCapacityMinBytes: volume.capacityMinBytes,
    RequestedCapacityMaxBytes: volume.capacityMaxBytes,
    RequestedCapabilities: volume.capabilities.map(({ accessMode, attachmentMode }) => ({
      AccessMode: accessMode,
      AttachmentMode: attachmentMode,
    })),
    Parameters: nullIfEmpty(volume.parameters),
    HostPath: volume.hostPath,
  };
}

export function volumeClaimToWire(claim: VolumeClaim): VolumeClaimReply {
  return {
    ID: claim.id,
    Namespace: claim.namespace,
    JobID: claim.jobId,
    TaskGroupName: claim.group,
    AllocID: claim.allocId,
    AllocName: allocationName(claim),
    VolumeID: claim.volumeId,
    VolumeName: claim.volumeName,
    NodeName: claim.nodeName,
    CreateIndex: claim.createIndex,
    ModifyIndex: claim.modifyIndex,
  };
}
