import { type Allocation, hasExited } from "../../model/allocation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { NodeFacts } from "../../model/node.ts";
import { resourcesOf } from "./claims.ts";
import type { Demand } from "./demand.ts";
import { type Amounts, amountsBy, DIMENSIONS, type Resources, Total } from "./resources.ts";

/** A node and what its allocations hold. One that changes is a new object. */
export interface NodeLoad {
  readonly node: NodeFacts;
  readonly usable: Amounts;
  /** Held by allocations that are meant to run. */
  readonly committed: Total;
  /** The part of `committed` that is not batch work's, and so may never come free. */
  readonly lasting: Total;
  /** Held by allocations that were told to stop and have not exited. It may be promised to a new one, which waits. */
  readonly stopping: Total;
  /** The part of `committed` that has a time limit, the soonest first. */
  readonly endings: readonly Ending[];
}

/** What one allocation will have given back by a time. */
export interface Ending extends Resources {
  readonly atMs: number;
}

const NOTHING = new Total();
const NO_ENDINGS: readonly Ending[] = [];

/** Claims end on evidence: an allocation holds its resources until it has exited. */
export function holdsAs(alloc: Allocation | undefined): "committed" | "stopping" | undefined {
  if (!alloc || hasExited(alloc)) return undefined;
  return alloc.desired === "run" ? "committed" : "stopping";
}

function isLasting(alloc: Allocation): boolean {
  return !JOB_TYPES[alloc.jobType].runsToCompletion;
}

export function loadOf(
  node: NodeFacts,
  allocs: Iterable<Allocation>,
  demandOf: (alloc: Allocation) => Demand,
): NodeLoad {
  const lasting: Resources[] = [];
  const batch: Resources[] = [];
  const stopping: Resources[] = [];
  const endings: Ending[] = [];
  for (const alloc of allocs) {
    const part = holdsAs(alloc);
    if (!part) continue;
    const demand = demandOf(alloc);
    const resources = resourcesOf(alloc, demand, node);
    const committed = isLasting(alloc) ? lasting : batch;
    (part === "committed" ? committed : stopping).push(resources);
    if (part === "committed" && demand.timeLimitMs < Infinity) {
      endings.push({ ...resources, atMs: alloc.createdAtMs + demand.timeLimitMs });
    }
  }
  const ofLasting = plus(NOTHING, lasting);
  return {
    node,
    usable: amountsBy((name) => DIMENSIONS[name].usable(node)),
    committed: plus(ofLasting, batch),
    lasting: ofLasting,
    stopping: plus(NOTHING, stopping),
    endings: endings.length > 0 ? endings.sort((a, b) => a.atMs - b.atMs) : NO_ENDINGS,
  };
}

export function withAllocation(load: NodeLoad, alloc: Allocation, demand: Demand): NodeLoad {
  const resources = resourcesOf(alloc, demand, load.node);
  return isLasting(alloc)
    ? withLasting(load, resources)
    : withBatch(load, resources, alloc.createdAtMs + demand.timeLimitMs);
}

export function withLasting(load: NodeLoad, resources: Resources): NodeLoad {
  const { node, usable, stopping, endings } = load;
  const committed = plus(load.committed, [resources]);
  const lasting = load.lasting === load.committed ? committed : plus(load.lasting, [resources]);
  return { node, usable, committed, lasting, stopping, endings };
}

export function withBatch(load: NodeLoad, resources: Resources, endsAtMs: number): NodeLoad {
  const { node, usable, lasting, stopping } = load;
  let { endings } = load;
  if (endsAtMs < Infinity) {
    const position = endings.findLastIndex(({ atMs }) => atMs <= endsAtMs) + 1;
    endings = endings.toSpliced(position, 0, { ...resources, atMs: endsAtMs });
  }
  return { node, usable, committed: plus(load.committed, [resources]), lasting, stopping, endings };
}

/** As it will be once the time limits up to then have run out. */
export function loadAt(load: NodeLoad, atMs: number): NodeLoad {
  const ended = load.endings.filter((ending) => ending.atMs <= atMs);
  if (ended.length === 0) return load;
  const committed = new Total(load.committed);
  for (const ending of ended) committed.add(ending, -1);
  return { ...load, committed, endings: load.endings.slice(ended.length) };
}

/** As if what is reserved were there already. */
export function withReserved(load: NodeLoad, reserved: readonly Resources[]): NodeLoad {
  return reserved.length === 0 ? load : { ...load, committed: plus(load.committed, reserved) };
}

function plus(base: Total, added: readonly Resources[]): Total {
  if (added.length === 0) return base;
  const total = new Total(base);
  for (const resources of added) total.add(resources);
  return total;
}
