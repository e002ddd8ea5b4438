// The part of `fits` that is about host volumes.

import { modesOf, volumeName, wantsToBeOnlyWriter } from "../../model/job/volume-requests.ts";
import type { NodeFacts, NodeVolume } from "../../model/node.ts";
import { own } from "../../model/own.ts";
import type { Misfit } from "../../model/reasons.ts";
import { dynamicVolumeOn } from "../../model/volume.ts";
import type { Demand, VolumeNeed } from "../capacity/demand.ts";

/** Why the node has no volume that would do for the slot, if it has none. */
export function missingVolume(need: VolumeNeed, node: NodeFacts, index: number): Misfit | undefined {
  const name = volumeName(need, index);
  if (need.Type === "csi") return { code: "missing", what: `CSI volume ${name}` };
  const dynamic = dynamicVolumeOn(node, need.namespace, name);
  const what = dynamic ? lackOfDynamic(need, dynamic) : lackOfStatic(need, node, name);
  return what === undefined ? undefined : { code: "missing", what };
}

function lackOfDynamic(need: VolumeNeed, { name, capabilities }: NodeVolume): string | undefined {
  const { accessMode, attachmentMode } = modesOf(need);
  const isOffered = capabilities.some(
    (each) => each.accessMode === accessMode && each.attachmentMode === attachmentMode,
  );
  return isOffered ? undefined : `host volume ${name} with the capability ${accessMode}, ${attachmentMode}`;
}

function lackOfStatic(need: VolumeNeed, node: NodeFacts, name: string): string | undefined {
  const offered = own(node.hostVolumes, name);
  if (!offered) return `host volume ${name}`;
  if (need.Sticky || need.AttachmentMode === "block-device") return `dynamic host volume ${name}`;
  return offered.readOnly && !need.ReadOnly ? `writable host volume ${name}` : undefined;
}

/** A slot goes where its claim is. One that has none keeps off another slot's volume, if they could not share it. */
export function unmetClaim(demand: Demand, need: VolumeNeed, node: NodeFacts, index: number): Misfit | undefined {
  const name = need.Source;
  const volume = dynamicVolumeOn(node, need.namespace, name);
  if (!need.Sticky || !volume) return undefined;
  let isTaken = false;
  for (const claim of demand.volumeClaims?.() ?? []) {
    if (claim.group !== demand.group.Name || claim.volumeName !== name) continue;
    const isHere = claim.volumeId === volume.id;
    if (claim.index === index) return isHere ? undefined : { code: "sticky-volume", name, node: claim.nodeName };
    isTaken ||= isHere;
  }
  return isTaken && wantsToBeOnlyWriter(need) ? { code: "volume-claimed", name } : undefined;
}
