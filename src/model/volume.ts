import type { Constraint } from "./job/job.ts";
import type { JobRef } from "./job-record.ts";
import type { NodeFacts, NodeVolume } from "./node.ts";
import { own } from "./own.ts";
import type { VolumeOrder } from "./protocol/volumes.ts";
import type { Stamped } from "./stamped.ts";

export const MKDIR_PLUGIN = "mkdir";
/** A node's record lists them, and its orders carry them all. */
export const MAX_VOLUMES_PER_NODE = 256;

/** A dynamic host volume. Those in an agent's configuration are only part of its node's fingerprint. */
export interface HostVolume extends Stamped, Readonly<VolumeOrder> {
  readonly nodeId: string;
  /** Its node's, when it was last asked for. */
  readonly pool: string;
  readonly constraints: readonly Constraint[];
  readonly createdAtMs: number;
  readonly modifiedAtMs: number;
}

/** Ties one slot to the volume that it first got for a `sticky` request. */
export interface VolumeClaim extends Stamped, JobRef {
  readonly id: string;
  readonly group: string;
  readonly index: number;
  /** The slot's latest allocation. */
  readonly allocId: string;
  readonly volumeId: string;
  readonly volumeName: string;
  readonly nodeName: string;
}

export function pluginAttribute(pluginId: string): string {
  return `plugins.host_volume.${pluginId}.version`;
}

/** Every agent that obeys orders about volumes has the built-in plugin. */
export function keepsVolumes(node: NodeFacts): boolean {
  return own(node.attributes, pluginAttribute(MKDIR_PLUGIN)) !== undefined;
}

/** Where there is one, it comes before a volume of that name in the agent's configuration. */
export function dynamicVolumeOn(node: NodeFacts, namespace: string, name: string): NodeVolume | undefined {
  return node.volumes?.find((volume) => volume.name === name && volume.namespace === namespace);
}

/** What it counts for under a quota: the most that it has, or may be given. */
export function chargedBytes(volume: Pick<HostVolume, `capacity${"" | "Min" | "Max"}Bytes`>): number {
  return Math.max(volume.capacityBytes, volume.capacityMinBytes, volume.capacityMaxBytes);
}

/** What is wrong with the parameters of the built-in plugin, if anything. */
export function mkdirFault(parameters: Readonly<Record<string, string>>): string | null {
  for (const [name, value] of Object.entries(parameters)) {
    if (name === "mode") {
      if (!/^0*[0-7]{1,4}$/.test(value)) return `mode must be in octal, such as "0755", not ${JSON.stringify(value)}`;
    } else if (name === "uid" || name === "gid") {
      if (!/^\d{1,9}$/.test(value)) return `${name} must be a number, not ${JSON.stringify(value)}`;
    } else {
      return `the mkdir plugin takes mode, uid and gid, and not ${JSON.stringify(name)}`;
    }
  }
  return null;
}
