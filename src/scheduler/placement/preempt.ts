import { type Allocation, isActive } from "../../model/allocation.ts";
import type { ClusterView } from "../view.ts";
import { type Demand, demandOf } from "./demand.ts";
import { cpuNeeded, type Host, hostOf } from "./host.ts";
import { hasRoom, shortages } from "./room.ts";
import { compareNodes } from "./score.ts";

/** A victim's priority is at least this much lower. */
const PRIORITY_GAP = 10;
/** Beyond this many sets tried on one node, a set from which no victim can be spared has to do. */
const MAX_SETS_TRIED = 200;

export interface Eviction {
  readonly host: Host;
  readonly victims: readonly Allocation[];
  readonly highestPriority: number;
  readonly totalPriority: number;
}

interface Candidate {
  readonly alloc: Allocation;
  readonly priority: number;
  /** How much of what is lacking it would free. */
  readonly relief: number;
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
  const candidates = candidatesAmong(view, intruder, host, residents);
  const makesRoom = (victims: readonly Candidate[]): boolean => {
    const gone = new Set(victims.map(({ alloc }) => alloc));
    const staying = residents.filter((alloc) => !gone.has(alloc));
    const remaining = hostOf(host.node, staying, (id) => view.version(id));
    return hasRoom(intruder.demand, { ...remaining, stopping: host.stopping }, intruder.index);
  };

  for (const highestPriority of new Set(candidates.map(({ priority }) => priority))) {
    const allowed = candidates.filter(({ priority }) => priority <= highestPriority);
    if (!makesRoom(allowed)) continue;
    const victims = fewestOf(allowed, makesRoom);
    const totalPriority = victims.reduce((total, { priority }) => total + priority, 0);
    return { host, victims: victims.map(({ alloc }) => alloc), highestPriority, totalPriority };
  }
  return null;
}

/** By rising priority, then by size. */
function candidatesAmong(view: ClusterView, intruder: Intruder, host: Host, residents: Allocation[]): Candidate[] {
  const { demand, index } = intruder;
  const lacking = new Set(shortages(demand, host, index).map(({ dimension }) => dimension));
  const candidates: Candidate[] = [];
  for (const alloc of residents) {
    const priority = view.job(alloc)?.priority ?? 0;
    if (!isActive(alloc) || priority > intruder.priority - PRIORITY_GAP) continue;
    const held = demandOf(view.version(alloc.versionId), alloc.group);
    const relief =
      (lacking.has("cpu") ? cpuNeeded(held, host.node) / cpuNeeded(demand, host.node) : 0) +
      (lacking.has("memory") ? held.memoryMb / demand.memoryMb : 0) +
      (lacking.has("disk") ? held.diskMb / demand.diskMb : 0);
    candidates.push({ alloc, priority, relief });
  }
  return candidates.sort((a, b) => a.priority - b.priority || a.relief - b.relief || compareSlots(a.alloc, b.alloc));
}

function compareSlots(a: Allocation, b: Allocation): number {
  const name = (alloc: Allocation): string => JSON.stringify([alloc.namespace, alloc.jobId, alloc.group, alloc.role]);
  if (name(a) !== name(b)) return name(a) < name(b) ? -1 : 1;
  return b.index - a.index;
}

function fewestOf(allowed: Candidate[], makesRoom: (victims: readonly Candidate[]) => boolean): readonly Candidate[] {
  // Spare whoever can be spared, the smallest first, which leaves a few large victims.
  let victims: readonly Candidate[] = allowed;
  for (const spared of allowed.toSorted((a, b) => a.relief - b.relief || b.priority - a.priority)) {
    const rest = victims.filter((victim) => victim !== spared);
    if (makesRoom(rest)) victims = rest;
  }

  // Then look for a set that is smaller still, or as small and less important.
  let tried = 0;
  for (let size = 1; size <= victims.length; size++) {
    for (const set of combinations(allowed, size)) {
      if (++tried > MAX_SETS_TRIED) return victims;
      if (makesRoom(set)) return set;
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
