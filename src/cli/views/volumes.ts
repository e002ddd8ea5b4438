import type { VolumeClaimReply, VolumeReply, VolumeStub } from "../../model/replies/volume.ts";
import type { ClientOptions } from "../client/client-command.ts";
import { printFields, printHeading, printMap, printTable } from "../terminal/table.ts";
import { byteSize, compareNames, shortId, statusText } from "../terminal/wording.ts";

function capacityOf({ CapacityBytes }: VolumeStub): string {
  return CapacityBytes > 0 ? byteSize(CapacityBytes) : "";
}

export function printVolumes(volumes: readonly VolumeStub[], options: ClientOptions): void {
  printTable(
    volumes.toSorted((a, b) => compareNames(`${a.Name} ${a.NodeID}`, `${b.Name} ${b.NodeID}`)),
    {
      ID: (volume) => shortId(volume.ID, options),
      Name: (volume) => volume.Name,
      Namespace: (volume) => volume.Namespace,
      Plugin: (volume) => volume.PluginID,
      Node: (volume) => shortId(volume.NodeID, options),
      Pool: (volume) => volume.NodePool,
      Capacity: capacityOf,
      State: (volume) => statusText(volume.State),
      Reason: (volume) => volume.StateDescription,
    },
    'No dynamic host volumes. "drover volume create" makes one.',
  );
}

export function printVolume(volume: VolumeReply, options: ClientOptions): void {
  printFields({
    ID: volume.ID,
    Name: volume.Name,
    Namespace: volume.Namespace,
    Plugin: volume.PluginID || "none: it was registered",
    Node: volume.NodeID,
    Pool: volume.NodePool,
    Capacity: capacityOf(volume),
    State: statusText(volume.State),
    Reason: volume.StateDescription,
    Path: volume.HostPath,
  });
  printHeading("Capabilities");
  printTable(volume.RequestedCapabilities, {
    "Access mode": (capability) => capability.AccessMode,
    "Attachment mode": (capability) => capability.AttachmentMode,
  });
  if (volume.Parameters) {
    printHeading("Parameters");
    printMap(volume.Parameters);
  }
  printHeading("In use by");
  printTable(
    volume.Allocations ?? [],
    {
      ID: (alloc) => shortId(alloc.ID, options),
      Name: (alloc) => alloc.Name,
      Desired: (alloc) => alloc.DesiredStatus,
      Status: (alloc) => statusText(alloc.ClientStatus),
    },
    "No allocation.",
  );
}

export function printClaims(claims: readonly VolumeClaimReply[], options: ClientOptions): void {
  printTable(
    claims.toSorted((a, b) => compareNames(a.AllocName, b.AllocName)),
    {
      ID: (claim) => shortId(claim.ID, options),
      Namespace: (claim) => claim.Namespace,
      Allocation: (claim) => claim.AllocName,
      Volume: (claim) => claim.VolumeName,
      "Volume ID": (claim) => shortId(claim.VolumeID, options),
      Node: (claim) => claim.NodeName,
    },
    "No claims.",
  );
}
