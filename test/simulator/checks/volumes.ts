// The checks' own reading of host volumes.
import type { Allocation } from "../../../src/model/allocation.ts";
import type { TaskGroup, VolumeRequest } from "../../../src/model/job/job.ts";
import type { Node } from "../../../src/model/node.ts";
import type { VolumeClaim } from "../../../src/model/volume.ts";

const SINGLE_WRITER = "single-node-single-writer";

const dynamicOn = (node: Node, source: string) => node.volumes?.find(({ name }) => name === source);

export const requestsOf = (group: TaskGroup) => Object.values(group.Volumes);
export const hasStickyVolume = (group: TaskGroup) => requestsOf(group).some(({ Sticky }) => Sticky);

export function offers(node: Node, { Source, ReadOnly, AccessMode, Sticky }: VolumeRequest) {
  const mode = AccessMode || (ReadOnly ? "single-node-reader-only" : "single-node-writer");
  const dynamic = dynamicOn(node, Source);
  if (dynamic) return dynamic.capabilities.some(({ accessMode }) => accessMode === mode);
  return !Sticky && Source in node.hostVolumes && (ReadOnly || !node.hostVolumes[Source]?.readOnly);
}

export function areReady(group: TaskGroup, node: Node) {
  return requestsOf(group).every(({ Source }) => (dynamicOn(node, Source)?.state ?? "ready") === "ready");
}

/** The name of a volume that one of these groups is to write alone, and that another writes too. */
export function sharedSingleWriter(groups: readonly TaskGroup[]) {
  const writes = groups.flatMap(requestsOf).filter(({ ReadOnly }) => !ReadOnly);
  const isShared = ({ Source }: VolumeRequest) => writes.filter((other) => other.Source === Source).length > 1;
  return writes.find((request) => request.AccessMode === SINGLE_WRITER && isShared(request))?.Source;
}

/** Whether the claims let this slot have its sticky volumes on the node. */
export function claimsAllow(
  claims: readonly VolumeClaim[],
  slot: Pick<Allocation, "jobId" | "index">,
  group: TaskGroup,
  node: Node,
) {
  return requestsOf(group).every(({ Sticky, Source, AccessMode, ReadOnly }) => {
    const ofGroup = claims.filter((claim) => claim.jobId === slot.jobId && claim.group === group.Name);
    const relevant = Sticky ? ofGroup.filter(({ volumeName }) => volumeName === Source) : [];
    const isHere = ({ volumeId }: VolumeClaim) => volumeId === dynamicOn(node, Source)?.id;
    const own = relevant.find(({ index }) => index === slot.index);
    return own ? isHere(own) : ReadOnly || AccessMode !== SINGLE_WRITER || !relevant.some(isHere);
  });
}
