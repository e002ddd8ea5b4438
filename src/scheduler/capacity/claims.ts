// The ports, cores, volumes and devices that only one allocation may have: their ids, and how they are given out.

import type { AllocatedPort, Allocation } from "../../model/allocation.ts";
import type { NodeFacts } from "../../model/node.ts";
import { USUAL_DYNAMIC_PORTS } from "../../model/protocol/registration.ts";
import { type Demand, type PortRequest, portCount, type Shape } from "./demand.ts";
import { deviceClaim } from "./device-choice.ts";
import { type DeviceLoad, deviceClaimsAhead } from "./device-room.ts";
import { networkAddress } from "./host-networks.ts";
import { amountsOn, type Resources, type Total } from "./resources.ts";
import { writerClaims } from "./volume-room.ts";

/** What one allocation is given. */
export type Assigned = Pick<Allocation, "index" | "ports" | "cores" | "devices">;

/** What others hold on a node. */
interface Taken {
  readonly node: NodeFacts;
  readonly committed: Total;
  readonly stopping: Total;
}

export function portClaim(address: string, port: number): string {
  return `port ${address}:${port}`;
}

function coreClaim(core: number): string {
  return `core ${core}`;
}

export function addressFor({ requirements }: Shape, port: PortRequest, node: NodeFacts): string {
  return networkAddress(port.HostNetwork, node, requirements.region) ?? node.address;
}

export function resourcesOf({ index, ports, cores, devices }: Assigned, shape: Shape, node: NodeFacts): Resources {
  const claims = shape.requirements.volumes.length > 0 ? writerClaims(shape, index) : [];
  for (const port of ports ?? []) {
    if (!port.shared) claims.push(portClaim(port.hostIp, port.value));
  }
  if (cores) claims.push(...Object.values(cores).flat().map(coreClaim));
  if (devices) claims.push(...devices.flatMap((each) => each.ids.map((id) => deviceClaim(each, id))));
  return { amounts: amountsOn(node, shape.amounts), claims };
}

/** What is known before it is placed. Its cores and dynamic ports count only as amounts. */
export function resourcesNeeded(shape: Shape, index: number, load: DeviceLoad): Resources {
  const known = resourcesOf({ index, ports: staticPortsOn(load.node, shape) }, shape, load.node);
  const { devices } = shape.requirements;
  return devices.length === 0 ? known : { ...known, claims: [...known.claims, ...deviceClaimsAhead(devices, load)] };
}

/** Those that nobody holds come first, so that a new allocation waits only when it must. */
export function assignCores(demand: Demand, { node, committed, stopping }: Taken): Allocation["cores"] {
  if (demand.amounts.cores === 0) return undefined;
  const isHeld = (core: number): number => Number(stopping.has(coreClaim(core)));
  const free = Array.from({ length: node.capacity.cores }, (_, core) => core)
    .filter((core) => !committed.has(coreClaim(core)) && !node.reserved.cores?.includes(core))
    .sort((a, b) => isHeld(a) - isHeld(b));
  const pinned = demand.group.Tasks.filter((task) => task.Resources.Cores > 0);
  return Object.fromEntries(pinned.map((task) => [task.Name, free.splice(0, task.Resources.Cores)]));
}

/**
 * The search for a dynamic port starts at a place drawn from the allocation's id, so ports are not soon reused. Only on
 * its second lap does it take those that stopping allocations hold, for which the new one then waits.
 */
export function assignPorts(shape: Shape, { node, committed, stopping }: Taken, allocId: string): Allocation["ports"] {
  if (portCount(shape) === 0) return undefined;
  const ports = staticPortsOn(node, shape);
  const taken = new Set([...node.reserved.ports, ...ports.map((port) => port.value)]);

  const { first, last } = node.dynamicPorts ?? USUAL_DYNAMIC_PORTS;
  const lap = last - first + 1;
  let offset = Number.parseInt(allocId.slice(0, 8), 16);
  const secondLap = offset + lap;
  for (const request of shape.dynamicPorts) {
    let value: number;
    let claim: string;
    do {
      if (offset === secondLap + lap) throw new Error(`node ${node.name} has no dynamic port left`);
      value = first + (offset++ % lap);
      claim = portClaim(addressFor(shape, request, node), value);
    } while (taken.has(value) || committed.has(claim) || (offset <= secondLap && stopping.has(claim)));
    taken.add(value);
    ports.push(allocatedPort(shape, request, value, node));
  }
  return ports;
}

function staticPortsOn(node: NodeFacts, shape: Shape): AllocatedPort[] {
  return shape.staticPorts.map((request) => allocatedPort(shape, request, request.Value, node));
}

function allocatedPort(shape: Shape, request: PortRequest, value: number, node: NodeFacts): AllocatedPort {
  return {
    label: request.Label,
    value,
    to: request.To,
    hostIp: addressFor(shape, request, node),
    task: request.task,
    shared: request.IgnoreCollision || undefined,
  };
}
