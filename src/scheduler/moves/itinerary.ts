import type { Allocation } from "../../model/allocation.ts";
import type { JobRef } from "../../model/job-record.ts";
import { assignCores, assignPorts } from "../placement/claims.ts";
import type { Demand } from "../placement/demand.ts";
import type { Host } from "../placement/host.ts";

/** One booked move. A drain or a rebalance books all its moves as it starts, so their pace cannot change its outcome. */
export interface Leg {
  readonly nodeId: string;
  /** Its place in the order in which the region's moves were booked. */
  readonly turn: number;
  /** It has a place only once these jobs have made their moves of earlier turns. */
  readonly after?: readonly JobRef[];
}

declare module "../../model/allocation.ts" {
  interface Allocation {
    /** Its booked moves: one, unless it has to step aside first. With none, it may take only what nobody has booked. */
    readonly itinerary?: readonly Leg[];
  }
}

export const UNBOOKED: readonly Leg[] = [];

/** The allocation as it would be on another node, for counting what it would hold there. */
export function arrivalOf(alloc: Allocation, demand: Demand, host: Host): Allocation {
  const ports = assignPorts({ ...demand, dynamicPorts: [] }, host, alloc.id);
  return { ...alloc, nodeId: host.node.id, nodeName: host.node.name, ports, cores: assignCores(demand, host) };
}
