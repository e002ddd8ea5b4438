import type { Allocation, Leg } from "../../model/allocation.ts";
import { assignCores, assignPorts } from "../placement/claims.ts";
import type { Demand } from "../placement/demand.ts";
import type { Host } from "../placement/host.ts";

export const UNBOOKED: readonly Leg[] = [];

/** The allocation as it would be on another node, for counting what it would hold there. */
export function arrivalOf(alloc: Allocation, demand: Demand, host: Host): Allocation {
  const ports = assignPorts({ ...demand, dynamicPorts: [] }, host, alloc.id);
  return { ...alloc, nodeId: host.node.id, nodeName: host.node.name, ports, cores: assignCores(demand, host) };
}
