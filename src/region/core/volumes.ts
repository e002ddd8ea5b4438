// Dynamic host volumes: who uses each, and what its node's record and orders say of it.
import { type Allocation, hasExited } from "../../model/allocation.ts";
import { volumeName } from "../../model/job/volume-requests.ts";
import type { Node, NodeVolume } from "../../model/node.ts";
import type { VolumeOrder } from "../../model/protocol/volumes.ts";
import { sameData } from "../../model/same-data.ts";
import type { Unstamped } from "../../model/stamped.ts";
import type { HostVolume } from "../../model/volume.ts";
import type { State } from "../state/state.ts";
import type { Context } from "./context.ts";

const NODE_GONE = "its node has left the region";

/** Those that have not been seen to exit, so also the ones that are stopping, or whose node is silent. */
export function usersOf(state: State, volume: HostVolume): Allocation[] {
  const usesIt = (alloc: Allocation): boolean =>
    state.demandOf(alloc).requirements.volumes.some((need) => volumeName(need, alloc.index) === volume.name);
  return [...state.allocationsOnNode(volume.nodeId)].filter(
    (alloc) => !hasExited(alloc) && alloc.namespace === volume.namespace && usesIt(alloc),
  );
}

export function saveVolume({ state, nowMs }: Context, volume: Unstamped<HostVolume>): HostVolume {
  return state.put("volume", { ...volume, modifiedAtMs: nowMs });
}

/** Only the records go. */
export function forgetVolume({ state }: Context, { id }: HostVolume): void {
  for (const claimId of [...state.indexes.claimsOnVolume.get(id).keys()]) state.delete("volumeClaim", claimId);
  state.delete("volume", id);
}

/** Brings a node's list of its volumes up to date. Those of a node that has left stay listed, as its files may too. */
export function settleVolumes(context: Context, nodeId: string): void {
  const { state } = context;
  const node = state.node(nodeId);
  const onNode = state.indexes.volumesOnNode.get(nodeId);
  if (onNode.size === 0 && !node?.volumes) return;
  if (node) {
    const listed = Array.from(onNode.values(), asListed).sort((a, b) => (a.name < b.name ? -1 : 1));
    const volumes = listed.length > 0 ? listed : undefined;
    if (!sameData(volumes, node.volumes)) state.put("node", { ...node, volumes });
    return;
  }
  for (const volume of [...onNode.values()].filter(({ fault }) => fault !== NODE_GONE)) {
    saveVolume(context, { ...volume, state: "unavailable", fault: NODE_GONE, forced: undefined });
  }
}

function asListed({ id, namespace, name, hostPath, capabilities, state, revision }: HostVolume): NodeVolume {
  return { id, namespace, name, hostPath, capabilities, state, revision };
}

export function volumeOrdersFor(state: State, node: Node): VolumeOrder[] {
  return Array.from(
    state.indexes.volumesOnNode.get(node.id).values(),
    ({ nodeId, pool, constraints, createdAtMs, modifiedAtMs, createIndex, modifyIndex, ...order }) => order,
  );
}
