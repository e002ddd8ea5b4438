import type { Node } from "../../model/node.ts";
import type { VolumeReport } from "../../model/protocol/volumes.ts";
import { allowedBy } from "../../model/quota.ts";
import { Refusal } from "../../model/refusal.ts";
import { sameData } from "../../model/same-data.ts";
import { BYTES_PER_MB } from "../../model/units.ts";
import { chargedBytes, type HostVolume, keepsVolumes } from "../../model/volume.ts";
import { nodeForVolume, obstacleToAnother } from "../../scheduler/index.ts";
import type { Nothing, VolumeSpecification } from "../commands.ts";
import { type Context, requireNode } from "../core/context.ts";
import { claimVolumes } from "../core/volume-claims.ts";
import { forgetVolume, saveVolume, settleVolumes, usersOf } from "../core/volumes.ts";
import type { State } from "../state/state.ts";
import type { Handler } from "./handler.ts";

const MAX_USERS_NAMED = 10;

function requireVolume(state: State, id: string, namespace: string): HostVolume {
  const volume = state.get("volume", id);
  if (volume?.namespace !== namespace) throw new Refusal(404, `volume not found in namespace "${namespace}"`);
  return volume;
}

function checkUnused(state: State, volume: HostVolume): void {
  const ids = usersOf(state, volume).map(({ id }) => id);
  if (ids.length === 0) return;
  const named = ids.sort().slice(0, MAX_USERS_NAMED).join(", ");
  throw new Refusal(409, `volume "${volume.name}" is in use by allocations that have not exited: ${named}`);
}

/** An index does not go back with a restore, so a node never takes a new order for one that it has carried out. */
function nextRevision(state: State, volume: HostVolume | undefined): number {
  return Math.max(state.nextIndex, (volume?.revision ?? 0) + 1);
}

function checkChange(volume: HostVolume, wanted: VolumeSpecification): void {
  const refuse = (fault: string): never => {
    throw new Refusal(400, `volume "${volume.name}" ${fault}`);
  };
  if (volume.state === "deleting") refuse("is being deleted");
  if (wanted.name !== volume.name) refuse("cannot be renamed");
  if (wanted.nodeId && wanted.nodeId !== volume.nodeId) refuse("cannot move to another node");
  if (wanted.pluginId !== volume.pluginId) {
    const origin = volume.pluginId ? `created by plugin ${volume.pluginId}` : "registered";
    refuse(`was ${origin}, and can be changed only in the same way`);
  }
  if (wanted.capacityMaxBytes > 0 && wanted.capacityMaxBytes < volume.capacityBytes && volume.pluginId) {
    refuse(`has ${volume.capacityBytes} bytes, and cannot shrink to a capacity_max of ${wanted.capacityMaxBytes}`);
  }
}

/** A change that takes no more than before always passes. */
function checkQuota(state: State, wanted: VolumeSpecification, existing: HostVolume | undefined): void {
  const quota = state.quotaOf(wanted.namespace);
  const moreBytes = chargedBytes(wanted) - (existing ? chargedBytes(existing) : 0);
  if (!quota?.hostVolumesMb || (existing && moreBytes <= 0)) return;
  const limitMb = allowedBy(quota.hostVolumesMb);
  if (limitMb > 0 && state.volumeBytesUnder(quota.name) + moreBytes <= limitMb * BYTES_PER_MB) return;
  throw new Refusal(400, `quota exceeded: quota "${quota.name}" allows ${limitMb} MB of host volumes`);
}

export const putVolume: Handler<"putVolume"> = (context, { volume: wanted, region, deniedPools }): HostVolume => {
  const { state, nowMs, newId } = context;
  if (!state.namespace(wanted.namespace)) throw new Refusal(400, `nonexistent namespace "${wanted.namespace}"`);
  const existing = wanted.id ? requireVolume(state, wanted.id, wanted.namespace) : undefined;
  if (existing) {
    checkChange(existing, wanted);
    checkUnused(state, existing);
  }
  checkQuota(state, wanted, existing);

  const nodeId = existing?.nodeId ?? wanted.nodeId;
  const candidates = nodeId ? [requireNode(context, nodeId)] : state.all("node");
  const node = nodeForVolume({ ...wanted, nodeId, region, deniedPools }, candidates);
  const made = existing?.pluginId ? { hostPath: existing.hostPath, capacityBytes: existing.capacityBytes } : {};
  return saveVolume(context, {
    ...wanted,
    ...made,
    id: existing?.id ?? newId(),
    nodeId: node.id,
    pool: node.pool,
    state: "pending",
    revision: nextRevision(state, existing),
    createdAtMs: existing?.createdAtMs ?? nowMs,
    modifiedAtMs: nowMs,
  });
};

/** Why the node cannot be told to delete a volume now. */
function obstacleToDeleting(state: State, node: Node | undefined): string | null {
  if (node?.status !== "ready") return `is ${node?.status ?? "gone"}`;
  if (!keepsVolumes(node)) return "has an agent that is too old";
  const { restore } = state.cluster();
  return restore && restore.id !== node.restoreId ? "has yet to say what it has run since the restore" : null;
}

export const deleteVolume: Handler<"deleteVolume"> = (context, { id, namespace, force }): Nothing => {
  const { state } = context;
  const volume = requireVolume(state, id, namespace);
  checkUnused(state, volume);
  const obstacle = obstacleToDeleting(state, state.node(volume.nodeId));
  if (!obstacle) {
    const revision = nextRevision(state, volume);
    saveVolume(context, { ...volume, state: "deleting", revision, fault: undefined, forced: force || undefined });
  } else if (force) {
    forgetVolume(context, volume);
  } else {
    const remedy = "with force, the volume is forgotten and its files stay";
    throw new Refusal(409, `the node of volume "${volume.name}" ${obstacle}, and so cannot delete it; ${remedy}`);
  }
  return {};
};

export const deleteVolumeClaim: Handler<"deleteVolumeClaim"> = ({ state }, { id }): Nothing => {
  if (!state.get("volumeClaim", id)) throw new Refusal(404, "volume claim not found");
  state.delete("volumeClaim", id);
  return {};
};

export const reportVolume: Handler<"reportVolume"> = (context, { nodeId, report }): Nothing => {
  const node = requireNode(context, nodeId);
  const volume = context.state.get("volume", report.id);
  if (volume && volume.nodeId !== nodeId) throw new Refusal(409, `volume ${volume.id} is another node's`);
  if (volume) applyReport(context, volume, report);
  else if (report.isUnlisted) adopt(context, node, report);
  return {};
};

/** The node's terms are the earlier ones if it could not change them, and later ones if the region has been restored. */
function applyReport(context: Context, volume: HostVolume, { isUnlisted, state, ...terms }: VolumeReport): void {
  if (terms.revision < volume.revision) return;
  if (state === "gone") {
    if (volume.state === "deleting" || terms.revision > volume.revision) forgetVolume(context, volume);
    return;
  }
  const { namespace, name, pluginId } = volume;
  const reported = { ...volume, ...terms, namespace, name, pluginId, state, fault: terms.fault, forced: undefined };
  if (!sameData(reported, volume)) saveVolume(context, reported);
}

/** Lists a volume again that the region has lost or forgotten, so that its data can be found and deleted. */
function adopt(context: Context, node: Node, { isUnlisted, state: condition, ...terms }: VolumeReport): void {
  const { state, nowMs } = context;
  if (condition === "gone") return;
  if (!state.namespace(terms.namespace)) throw new Refusal(409, `there is no namespace "${terms.namespace}"`);
  const obstacle = obstacleToAnother(node, terms.name);
  if (obstacle) throw new Refusal(409, `the node ${obstacle}`);

  const place = { nodeId: node.id, pool: node.pool, constraints: [] };
  saveVolume(context, { ...terms, ...place, state: condition, createdAtMs: nowMs, modifiedAtMs: nowMs });
  settleVolumes(context, node.id);
  for (const alloc of [...state.allocationsOnNode(node.id)])
    claimVolumes(context, alloc, requireNode(context, node.id));
}
