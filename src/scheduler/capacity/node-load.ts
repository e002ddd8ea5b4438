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
}

const NOTHING = new Total();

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
  for (const alloc of allocs) {
    const part = holdsAs(alloc);
    const committed = isLasting(alloc) ? lasting : batch;
    if (part) (part === "committed" ? committed : stopping).push(resourcesOf(alloc, demandOf(alloc), node));
  }
  const ofLasting = plus(NOTHING, lasting);
  return {
    node,
    usable: amountsBy((name) => DIMENSIONS[name].usable(node)),
    committed: plus(ofLasting, batch),
    lasting: ofLasting,
    stopping: plus(NOTHING, stopping),
  };
}

export function withAllocation(load: NodeLoad, alloc: Allocation, demand: Demand): NodeLoad {
  const { node, usable, stopping } = load;
  const added = [resourcesOf(alloc, demand, node)];
  const committed = plus(load.committed, added);
  let { lasting } = load;
  if (isLasting(alloc)) lasting = lasting === load.committed ? committed : plus(lasting, added);
  return { node, usable, committed, lasting, stopping };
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
