import { type Allocation, isActive } from "../../model/allocation.ts";
import { sum } from "../../model/counts.ts";
import { resourcesOf } from "../capacity/claims.ts";
import type { Demand } from "../capacity/demand.ts";
import { devicesLacking } from "../capacity/device-room.ts";
import type { NodeLoad } from "../capacity/node-load.ts";
import { amountsOn, type Resources, Total } from "../capacity/resources.ts";
import { hasRoom, shortDimensions } from "../capacity/room.ts";
import { compareNodes } from "./score.ts";
import { type ClusterView, priorityOf } from "./view.ts";

/** A victim's priority is at least this much lower. */
const PRIORITY_GAP = 10;
/** Beyond this many sets tried on one node, a set from which no victim can be spared has to do. */
const MAX_SETS_TRIED = 200;
/** The new allocation's record names each victim, and has to fit in a row. */
const MAX_VICTIMS = 10_000;

export interface Eviction {
  readonly load: NodeLoad;
  readonly victims: readonly Allocation[];
  readonly highestPriority: number;
  readonly totalPriority: number;
}

interface Candidate {
  readonly alloc: Allocation;
  readonly resources: Resources;
  readonly priority: number;
  /** How much of what is lacking it would free. */
  readonly size: number;
  /** To break ties. */
  readonly name: string;
}

/** The least important victims first, then the fewest. */
export function compareEvictions(a: Eviction, b: Eviction): number {
  return (
    a.highestPriority - b.highestPriority ||
    a.victims.length - b.victims.length ||
    a.totalPriority - b.totalPriority ||
    compareNodes(a.load.node, b.load.node)
  );
}

/** A test of the allocations that a group may preempt, or null if its type of job may preempt none. */
export function victimTest(view: ClusterView, { version }: Demand): ((alloc: Allocation) => boolean) | null {
  if (!view.config().preemption[version.spec.Type]) return null;
  const highest = priorityOf(view, version) - PRIORITY_GAP;
  return (alloc) => isActive(alloc) && priorityOf(view, alloc) <= highest;
}

/** The cheapest way to make room on one node by preempting some of `allowed`, or null if there is none. */
export function cheapestEviction(
  view: ClusterView,
  { demand, index }: { demand: Demand; index: number },
  load: NodeLoad,
  allowed: readonly Allocation[],
): Eviction | null {
  if (allowed.length === 0) return null;
  // Each change costs only what one allocation holds, so many sets of victims can be tried on a crowded node.
  const left = new Total(load.committed);
  const cleared = { ...load, committed: left };
  const hasRoomNow = (): boolean => hasRoom(demand, cleared, index);
  const candidates = candidatesAmong(view, demand, load, allowed);

  for (const [position, { resources, priority: highestPriority }] of candidates.entries()) {
    left.add(resources, -1);
    if (candidates[position + 1]?.priority === highestPriority || !hasRoomNow()) continue;
    const victims = fewestOf(candidates.slice(0, position + 1), left, hasRoomNow);
    if (victims.length > MAX_VICTIMS) return null;
    const totalPriority = sum(victims.map(({ priority }) => priority));
    return { load, victims: victims.map(({ alloc }) => alloc), highestPriority, totalPriority };
  }
  return null;
}

/** By rising priority, then by size. */
function candidatesAmong(
  view: ClusterView,
  demand: Demand,
  load: NodeLoad,
  allocs: readonly Allocation[],
): Candidate[] {
  const lacking = shortDimensions(demand, load);
  const needed = amountsOn(load.node, demand.amounts);
  const { devices } = demand.requirements;
  const devicesNeeded = devicesLacking(devices, load) > 0 ? sum(devices.map(({ count }) => count)) : 0;
  const candidates = allocs.map((alloc): Candidate => {
    const resources = resourcesOf(alloc, view.demandOf(alloc), load.node);
    const ofDevices = devicesNeeded && sum(alloc.devices?.map(({ ids }) => ids.length) ?? []) / devicesNeeded;
    const size = ofDevices + sum(lacking.map((dimension) => (resources.amounts[dimension] ?? 0) / needed[dimension]));
    const name = JSON.stringify([alloc.namespace, alloc.jobId, alloc.group, alloc.role]);
    return { alloc, resources, priority: priorityOf(view, alloc), size, name };
  });
  return candidates.sort((a, b) => a.priority - b.priority || a.size - b.size || compareSlots(a, b));
}

function compareSlots(a: Candidate, b: Candidate): number {
  if (a.name !== b.name) return a.name < b.name ? -1 : 1;
  return b.alloc.index - a.alloc.index;
}

/** `left` is what the node holds with all of `allowed` gone. */
function fewestOf(allowed: Candidate[], left: Total, hasRoomNow: () => boolean): readonly Candidate[] {
  // Spare whoever can be spared, the smallest first, which leaves a few large victims.
  const needed = new Set(allowed);
  for (const candidate of allowed.toSorted((a, b) => a.size - b.size || b.priority - a.priority)) {
    left.add(candidate.resources);
    if (hasRoomNow()) needed.delete(candidate);
    else left.add(candidate.resources, -1);
  }
  const victims = [...needed];
  for (const { resources } of victims) left.add(resources);

  // Then look for a set that is smaller still, or as small and less important.
  let tried = 0;
  for (let size = 1; size <= victims.length; size++) {
    for (const set of combinations(allowed, size)) {
      if (++tried > MAX_SETS_TRIED) return victims;
      for (const { resources } of set) left.add(resources, -1);
      if (hasRoomNow()) return set;
      for (const { resources } of set) left.add(resources);
    }
  }
  return victims;
}

function* combinations<T>(items: readonly T[], size: number): Generator<T[]> {
  if (size === 0) {
    yield [];
    return;
  }
  for (const [position, last] of items.entries()) {
    if (position < size - 1) continue;
    for (const rest of combinations(items.slice(0, position), size - 1)) yield [...rest, last];
  }
}
