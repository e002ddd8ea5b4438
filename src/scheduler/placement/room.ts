import { own } from "./attributes.ts";
import { addressFor, freeCores, freeDynamicPorts, portClaim, volumeClaims } from "./claims.ts";
import type { Demand } from "./demand.ts";
import { cpuNeeded, type Host } from "./host.ts";

export interface Shortage {
  /** As placement metrics count it, such as `memory`. */
  readonly dimension: string;
  readonly reason: string;
}

/** Whether one more allocation can be promised the node's resources. Without an index, `per_alloc` claims are not asked. */
export function hasRoom(demand: Demand, host: Host, index?: number): boolean {
  const { node, usable, committed } = host;
  return (
    committed.memoryMb + demand.memoryMb <= usable.memoryMb &&
    committed.cpuMhz + cpuNeeded(demand, node) <= usable.cpuMhz &&
    committed.diskMb + demand.diskMb <= usable.diskMb &&
    otherShortages(demand, host, index).length === 0
  );
}

/** Every reason why `hasRoom` is false. */
export function shortages(demand: Demand, host: Host, index?: number): Shortage[] {
  const { node, usable, committed } = host;
  const amounts = [
    { dimension: "cpu", unit: "MHz", needs: cpuNeeded(demand, node), has: usable.cpuMhz - committed.cpuMhz },
    { dimension: "memory", unit: "MB", needs: demand.memoryMb, has: usable.memoryMb - committed.memoryMb },
    { dimension: "disk", unit: "MB", needs: demand.diskMb, has: usable.diskMb - committed.diskMb },
  ];
  const short = amounts
    .filter(({ needs, has }) => needs > has)
    .map(({ dimension, unit, needs, has }) => ({
      dimension,
      reason: `${dimension}: needs ${needs} ${unit}, has ${Math.max(0, has)}`,
    }));
  // Too few cores are too little CPU as well, and cores are what the job asked for.
  const isCores = ({ dimension }: Shortage): number => Number(dimension === "cores");
  return [...short, ...otherShortages(demand, host, index)].sort((a, b) => isCores(b) - isCores(a));
}

/** Whether an allocation with these claims needs something that a stopping allocation still holds. */
export function needsWhatIsStopping(demand: Demand, host: Host, claims: readonly string[]): boolean {
  const { node, usable, committed, stopping } = host;
  return (
    committed.memoryMb + stopping.memoryMb + demand.memoryMb > usable.memoryMb ||
    committed.cpuMhz + stopping.cpuMhz + cpuNeeded(demand, node) > usable.cpuMhz ||
    committed.diskMb + stopping.diskMb + demand.diskMb > usable.diskMb ||
    claims.some((claim) => stopping.claims.has(claim))
  );
}

function otherShortages(demand: Demand, host: Host, index: number | undefined): Shortage[] {
  const { node, committed } = host;
  const found: Shortage[] = [];

  if (demand.cores > 0 && freeCores(host).length < demand.cores) {
    found.push({ dimension: "cores", reason: `cores: needs ${demand.cores}, has ${freeCores(host).length}` });
  }
  if (demand.staticPorts.length > 0) found.push(...portCollisions(demand, host));
  if (
    demand.dynamicPorts.length > 0 &&
    freeDynamicPorts(host) < demand.dynamicPorts.length + demand.staticPorts.length
  ) {
    found.push({ dimension: "network: dynamic ports", reason: "too few dynamic ports are free" });
  }
  if (demand.volumes.length > 0) {
    // No volume is named with index -1, so that asks about the others only.
    for (const claim of volumeClaims(demand, index ?? -1)) {
      if (committed.claims.has(claim)) found.push({ dimension: claim, reason: `${claim} has a writer already` });
    }
  }
  // An engine that is down for a while must keep new work away without making running work misplaced.
  for (const driver of demand.drivers) {
    const state = own(node.drivers, driver);
    if (state?.healthy !== false) continue;
    found.push({
      dimension: `healthy driver ${driver}`,
      reason: `driver ${driver} is unhealthy: ${state.description}`,
    });
  }
  return found;
}

function portCollisions(demand: Demand, { node, committed }: Host): Shortage[] {
  const found: Shortage[] = [];
  // Two host networks may come to one address on this node.
  const asked = new Set<string>();
  for (const port of demand.staticPorts) {
    if (port.IgnoreCollision) continue;
    const claim = portClaim(addressFor(demand, port, node), port.Value);
    const collide = (cause: string): void => {
      const dimension = `network: reserved port collision ${port.Label}=${port.Value}`;
      found.push({ dimension, reason: `port ${port.Value} is ${cause}` });
    };
    if (node.reserved.ports.includes(port.Value)) collide("reserved by the node");
    else if (committed.claims.has(claim)) collide("in use");
    else if (asked.has(claim)) collide("asked for twice on one address");
    asked.add(claim);
  }
  return found;
}
