import { type Allocation, isActive } from "../../model/allocation.ts";
import type { ClusterView } from "../view.ts";
import { Clearing, type Holding, holdingOf } from "./clearing.ts";
import { type Demand, demandOf } from "./demand.ts";
import { cpuNeeded, type Host } from "./host.ts";
import { hasRoom, shortages } from "./room.ts";
import { compareNodes } from "./score.ts";

/** A victim's priority is at least this much lower. */
const PRIORITY_GAP = 10;
/** Beyond this many sets tried on one node, a set from which no victim can be spared has to do. */
const MAX_SETS_TRIED = 200;
/** The new allocation's record names each victim, and has to fit in a row. */
const MAX_VICTIMS = 10_000;

export interface Eviction {
  readonly host: Host;
  readonly victims: readonly Allocation[];
  readonly highestPriority: number;
  readonly totalPriority: number;
}

interface Candidate {
  readonly alloc: Allocation;
  readonly holding: Holding;
  readonly priority: number;
  /** How much of what is lacking it would free. */
  readonly relief: number;
  /** Its group and role, to break ties. */
  readonly seat: string;
}

/** The least important victims first, then the fewest. */
export function compareEvictions(a: Eviction, b: Eviction): number {
  return (
    a.highestPriority - b.highestPriority ||
    a.victims.length - b.victims.length ||
    a.totalPriority - b.totalPriority ||
    compareNodes(a.host.node, b.host.node)
  );
}

export interface Intruder {
  readonly demand: Demand;
  readonly index: number;
  readonly priority: number;
}

/** The cheapest way to make room on one node, or null if there is none. */
export function cheapestEviction(
  view: ClusterView,
  intruder: Intruder,
  host: Host,
  residents: Allocation[],
): Eviction | null {
  const running = residents.filter(isActive);
  const isFairGame = (alloc: Allocation): boolean => priorityOf(view, alloc) <= intruder.priority - PRIORITY_GAP;
  if (!running.some(isFairGame)) return null;

  const holdings = new Map(
    running.map((alloc) => [alloc, holdingOf(alloc, demandOf(view.version(alloc.versionId), alloc.group), host)]),
  );
  const clearing = new Clearing(host, holdings.values());
  const hasRoomNow = (): boolean => hasRoom(intruder.demand, clearing, intruder.index);
  const candidates = candidatesAmong(
    view,
    intruder,
    host,
    [...holdings].filter(([alloc]) => isFairGame(alloc)),
  );

  for (const [position, { holding, priority: highestPriority }] of candidates.entries()) {
    clearing.evict(holding);
    if (candidates[position + 1]?.priority === highestPriority || !hasRoomNow()) continue;
    const victims = fewestOf(candidates.slice(0, position + 1), clearing, hasRoomNow);
    if (victims.length > MAX_VICTIMS) return null;
    const totalPriority = victims.reduce((total, { priority }) => total + priority, 0);
    return { host, victims: victims.map(({ alloc }) => alloc), highestPriority, totalPriority };
  }
  return null;
}

function priorityOf(view: ClusterView, alloc: Allocation): number {
  return view.job(alloc)?.priority ?? 0;
}

/** By rising priority, then by size. */
function candidatesAmong(
  view: ClusterView,
  intruder: Intruder,
  host: Host,
  held: [Allocation, Holding][],
): Candidate[] {
  const { demand, index } = intruder;
  const lacking = new Set(shortages(demand, host, index).map(({ dimension }) => dimension));
  const candidates = held.map(([alloc, holding]): Candidate => {
    const relief =
      (lacking.has("cpu") ? holding.cpuMhz / cpuNeeded(demand, host.node) : 0) +
      (lacking.has("memory") ? holding.memoryMb / demand.memoryMb : 0) +
      (lacking.has("disk") ? holding.diskMb / demand.diskMb : 0) +
      (lacking.has("network: dynamic ports") ? holding.claims.length / demand.dynamicPorts.length : 0);
    const seat = JSON.stringify([alloc.namespace, alloc.jobId, alloc.group, alloc.role]);
    return { alloc, holding, priority: priorityOf(view, alloc), relief, seat };
  });
  return candidates.sort((a, b) => a.priority - b.priority || a.relief - b.relief || compareSlots(a, b));
}

function compareSlots(a: Candidate, b: Candidate): number {
  if (a.seat !== b.seat) return a.seat < b.seat ? -1 : 1;
  return b.alloc.index - a.alloc.index;
}

/** `clearing` has all of `allowed` evicted. */
function fewestOf(allowed: Candidate[], clearing: Clearing, hasRoomNow: () => boolean): readonly Candidate[] {
  // Spare whoever can be spared, the smallest first, which leaves a few large victims.
  const needed = new Set(allowed);
  for (const candidate of allowed.toSorted((a, b) => a.relief - b.relief || b.priority - a.priority)) {
    clearing.spare(candidate.holding);
    if (hasRoomNow()) needed.delete(candidate);
    else clearing.evict(candidate.holding);
  }
  const victims = [...needed];
  for (const { holding } of victims) clearing.spare(holding);

  // Then look for a set that is smaller still, or as small and less important.
  let tried = 0;
  for (let size = 1; size <= victims.length; size++) {
    for (const set of combinations(allowed, size)) {
      if (++tried > MAX_SETS_TRIED) return victims;
      for (const { holding } of set) clearing.evict(holding);
      if (hasRoomNow()) return set;
      for (const { holding } of set) clearing.spare(holding);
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
