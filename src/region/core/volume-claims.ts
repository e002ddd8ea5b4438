// A claim outlasts its job's stop and its collection, so that a job which is run again finds its data.
import { type Allocation, isActive } from "../../model/allocation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import type { Node } from "../../model/node.ts";
import { dynamicVolumeOn } from "../../model/volume.ts";
import type { Context } from "./context.ts";

/** Ties an allocation's slot to the sticky volumes that it has on its node, unless the slot is tied to others. */
export function claimVolumes({ state, newId }: Context, alloc: Allocation, node: Node): void {
  // A system job's slot is tied to its node anyway.
  if (JOB_TYPES[alloc.jobType].onEveryNode) return;
  // Work that a node declares after a restore is stopped, but shows where its slot's data is.
  if (!isActive(alloc) && !state.cluster().restore?.awaitsNodes) return;
  const { id: allocId, namespace, jobId, group, index } = alloc;
  for (const { Sticky, Source: volumeName } of state.demandOf(alloc).requirements.volumes) {
    const volume = Sticky && dynamicVolumeOn(node, namespace, volumeName);
    if (!volume) continue;
    const held = [...state.volumeClaimsOf(alloc)].find(
      (claim) => claim.group === group && claim.index === index && claim.volumeName === volumeName,
    );
    if (held && held.volumeId !== volume.id) continue;
    const slot = { namespace, jobId, group, index, allocId };
    const id = held?.id ?? newId();
    state.put("volumeClaim", { id, ...slot, volumeId: volume.id, volumeName, nodeName: node.name });
  }
}

export function releaseClaims({ state }: Context, job: JobRef): void {
  if (state.count("volumeClaim") === 0) return;
  for (const id of [...state.indexes.claimsOfJob.get(jobKey(job)).keys()]) state.delete("volumeClaim", id);
}
