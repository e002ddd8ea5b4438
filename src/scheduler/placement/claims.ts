import type { AllocatedPort, Allocation } from "../../model/allocation.ts";
import type { Node } from "../../model/node.ts";
import type { Demand, PortRequest } from "./demand.ts";
import { volumeName } from "./fit.ts";
import type { Host } from "./host.ts";
import { networkAddress } from "./host-networks.ts";

const FIRST_DYNAMIC_PORT = 20_000;
const DYNAMIC_PORTS = 12_001;

export function addressFor(demand: Demand, port: PortRequest, node: Node): string {
  return networkAddress(port.HostNetwork, node, demand.version.spec.Region) ?? node.address;
}

export function portClaim(address: string, port: number): string {
  return `port ${address}:${port}`;
}

/** The volumes that the job wants to be the only writer of. */
export function volumeClaims(demand: Demand, index: number): string[] {
  return demand.volumes
    .filter((volume) => !volume.ReadOnly && volume.AccessMode === "single-node-single-writer")
    .map((volume) => `volume ${volumeName(volume, index)}`);
}

export function claimsOf(alloc: Pick<Allocation, "index" | "ports" | "cores">, demand: Demand): string[] {
  const claims = demand.volumes.length > 0 ? volumeClaims(demand, alloc.index) : [];
  for (const port of alloc.ports ?? []) {
    if (!port.shared) claims.push(portClaim(port.hostIp, port.value));
  }
  if (alloc.cores) {
    for (const core of Object.values(alloc.cores).flat()) claims.push(`core ${core}`);
  }
  return claims;
}

/** Those that nobody holds come first, so that a new allocation waits only when it must. */
export function freeCores({ node, committed, stopping }: Host): number[] {
  const all = Array.from({ length: node.capacity.cores }, (_, core) => core);
  const free = all.filter((core) => !committed.claims.has(`core ${core}`));
  const isHeld = (core: number): number => Number(stopping.claims.has(`core ${core}`));
  return free.sort((a, b) => isHeld(a) - isHeld(b));
}

/** A lower bound: it takes every claim on the node for a dynamic port. */
export function freeDynamicPorts({ node, committed }: Host): number {
  return DYNAMIC_PORTS - committed.claims.size - node.reserved.ports.length;
}

export function assignCores(demand: Demand, host: Host): Allocation["cores"] {
  if (demand.cores === 0) return undefined;
  const free = freeCores(host);
  const pinned = demand.group.Tasks.filter((task) => task.Resources.Cores > 0);
  return Object.fromEntries(pinned.map((task) => [task.Name, free.splice(0, task.Resources.Cores)]));
}

/**
 * The search for a dynamic port starts at a place drawn from the allocation's id, so ports are not soon reused. Only on
 * its second lap does it take those that stopping allocations hold, for which the new one then waits.
 */
export function assignPorts(demand: Demand, host: Host, allocId: string): AllocatedPort[] | undefined {
  if (demand.staticPorts.length + demand.dynamicPorts.length === 0) return undefined;
  const { node, committed, stopping } = host;
  const ports = demand.staticPorts.map((request) => allocatedPort(demand, request, request.Value, node));
  const taken = new Set([...node.reserved.ports, ...ports.map((port) => port.value)]);

  let offset = Number.parseInt(allocId.slice(0, 8), 16);
  const secondLap = offset + DYNAMIC_PORTS;
  for (const request of demand.dynamicPorts) {
    let value: number;
    let claim: string;
    do {
      if (offset === secondLap + DYNAMIC_PORTS) throw new Error(`node ${node.name} has no dynamic port left`);
      value = FIRST_DYNAMIC_PORT + (offset++ % DYNAMIC_PORTS);
      claim = portClaim(addressFor(demand, request, node), value);
    } while (taken.has(value) || committed.claims.has(claim) || (offset <= secondLap && stopping.claims.has(claim)));
    taken.add(value);
    ports.push(allocatedPort(demand, request, value, node));
  }
  return ports;
}

function allocatedPort(demand: Demand, request: PortRequest, value: number, node: Node): AllocatedPort {
  return {
    label: request.Label,
    value,
    to: request.To,
    hostIp: addressFor(demand, request, node),
    task: request.task,
    shared: request.IgnoreCollision || undefined,
  };
}
