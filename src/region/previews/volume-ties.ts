import type { Allocation } from "../../model/allocation.ts";
import { volumeName } from "../../model/job/volume-requests.ts";
import { missingVolume } from "../../scheduler/index.ts";
import type { Context } from "../core/context.ts";
import { usersOf } from "../core/volumes.ts";
import type { State } from "../state/state.ts";

export function volumeUsers({ state }: Context, { id }: { id: string }): string[] {
  const volume = state.get("volume", id);
  return volume ? usersOf(state, volume).map((alloc) => alloc.id) : [];
}

/** The names of the volumes that it writes to. On another node, one of the same name has other data. */
export function writtenVolumes(state: State, alloc: Allocation): string[] {
  const { volumes } = state.demandOf(alloc).requirements;
  return volumes.filter(({ ReadOnly }) => !ReadOnly).map((need) => volumeName(need, alloc.index));
}

/** The names of the volumes that its slot has a claim on, or that only the drained nodes have. */
export function tyingVolumes(state: State, alloc: Allocation, drainedIds: readonly string[]): string[] {
  const { volumes } = state.demandOf(alloc).requirements;
  if (volumes.length === 0) return [];
  const drained = new Set(drainedIds);
  const others = [...state.all("node")].filter(({ id }) => !drained.has(id));
  const claimed = [...state.volumeClaimsOf(alloc)]
    .filter(({ group, index }) => group === alloc.group && index === alloc.index)
    .map((claim) => claim.volumeName);
  return volumes
    .filter((need) => {
      if (need.Sticky && claimed.includes(need.Source)) return true;
      return others.every((node) => missingVolume(need, node, alloc.index));
    })
    .map((need) => volumeName(need, alloc.index));
}
