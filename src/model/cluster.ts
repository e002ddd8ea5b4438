import { DEFAULT_HISTORY_SETTINGS, type HistorySettings } from "./history.ts";
import { firstKeyList, type KeyList } from "./keyring.ts";
import type { Stamped, Unstamped } from "./stamped.ts";

/** How long a hold lasts unless an operator has chosen otherwise. */
export const DEFAULT_HOLD_TTLS = 5;

/** A time in which the work of nodes that fell silent together is not replaced, as the fault may be the link's. */
export interface Hold {
  /** Null if most of the region fell silent, which holds all work. A datacenter's holds only batch and sticky work. */
  readonly datacenter: string | null;
  readonly startedAtMs: number;
  /** Null while every node is silent, when its clock stands still. */
  readonly endsAtMs: number | null;
  /** What is left of it, stored once a TTL. Its clock starts from this after it has stood still, or the region restarts. */
  readonly leftMs: number;
}

export interface Restore {
  readonly id: string;
  readonly snapshotIndex: number;
  /** The index of the restore itself. */
  readonly index: number;
  /** Some nodes may have yet to declare what has happened since the snapshot. */
  readonly awaitsNodes: boolean;
}

/** What a region knows of itself as a whole. */
export interface Cluster extends Stamped {
  /** A node takes orders only from the cluster that it joined. A snapshot carries the id to another server. */
  readonly id: string;
  /** How long a hold lasts. Null is `DEFAULT_HOLD_TTLS`, and 0 is no holds. */
  readonly holdMs: number | null;
  readonly holds: readonly Hold[];
  /** When the latest of the holds that have ended began. Nodes that were silent by then start no other. */
  readonly endedHoldBeganAtMs: number;
  /** The latest one. */
  readonly restore: Restore | null;
  /** If an operator has chosen any. */
  readonly history?: HistorySettings;
  readonly keyring: KeyList;
}

export function newCluster(id: string, nowMs: number): Unstamped<Cluster> {
  return { id, holdMs: null, holds: [], endedHoldBeganAtMs: 0, restore: null, keyring: firstKeyList(nowMs) };
}

export function historySettingsOf(cluster: Cluster | null): HistorySettings {
  return cluster?.history ?? DEFAULT_HISTORY_SETTINGS;
}
