import { type Allocation, hasExited } from "../../model/allocation.ts";
import type { JobVersion } from "../../model/job-record.ts";
import type { Node } from "../../model/node.ts";
import { claimsOf } from "./claims.ts";
import { type Demand, demandOf } from "./demand.ts";

export interface Amounts {
  readonly cpuMhz: number;
  readonly memoryMb: number;
  readonly diskMb: number;
}

export interface Load extends Amounts {
  /** Ports, cores and volumes that only one allocation may have. */
  readonly claims: ReadonlySet<string>;
}

/** A node and what its allocations hold. */
export interface Host {
  readonly node: Node;
  /** What allocations may use in all: capacity less what is reserved. */
  readonly usable: Amounts;
  /** Held by allocations that are meant to run. */
  readonly committed: Load;
  /** Held by allocations that were told to stop and have not exited. It may be promised to a new one, which waits. */
  readonly stopping: Load;
}

const NO_LOAD: Load = { cpuMhz: 0, memoryMb: 0, diskMb: 0, claims: new Set() };

export function cpuNeeded(demand: Demand, { capacity }: Node): number {
  return demand.cpuMhz + demand.cores * Math.floor(capacity.cpuMhz / capacity.cores);
}

export function hostOf(node: Node, allocs: Iterable<Allocation>, versionOf: (id: number) => JobVersion): Host {
  const running: Allocation[] = [];
  const stopping: Allocation[] = [];
  for (const alloc of allocs) {
    if (!hasExited(alloc)) (alloc.desired === "run" ? running : stopping).push(alloc);
  }

  const { capacity, reserved } = node;
  const demandFor = (alloc: Allocation): Demand => demandOf(versionOf(alloc.versionId), alloc.group);
  return {
    node,
    usable: {
      cpuMhz: capacity.cpuMhz - reserved.cpuMhz,
      memoryMb: capacity.memoryMb - reserved.memoryMb,
      diskMb: capacity.diskMb - reserved.diskMb,
    },
    committed: addedLoad(NO_LOAD, node, running, demandFor),
    stopping: addedLoad(NO_LOAD, node, stopping, demandFor),
  };
}

export function withAllocation(host: Host, alloc: Allocation, demand: Demand): Host {
  const { node, usable, committed, stopping } = host;
  return { node, usable, committed: addedLoad(committed, node, [alloc], () => demand), stopping };
}

function addedLoad(base: Load, node: Node, allocs: Allocation[], demandFor: (alloc: Allocation) => Demand): Load {
  if (allocs.length === 0) return base;
  let { cpuMhz, memoryMb, diskMb } = base;
  const added: string[] = [];
  for (const alloc of allocs) {
    const demand = demandFor(alloc);
    cpuMhz += cpuNeeded(demand, node);
    memoryMb += demand.memoryMb;
    diskMb += demand.diskMb;
    added.push(...claimsOf(alloc, demand));
  }
  const claims = added.length > 0 ? new Set([...base.claims, ...added]) : base.claims;
  return { cpuMhz, memoryMb, diskMb, claims };
}
