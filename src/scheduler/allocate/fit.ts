import type { AllocatedPort } from "../../model/allocation.ts";
import { ALL_POOLS } from "../../model/configuration.ts";
import type { AllocatedDevices } from "../../model/device.ts";
import { CONNECT_ATTRIBUTE } from "../../model/job/sidecars.ts";
import type { NodeFacts } from "../../model/node.ts";
import type { Misfit } from "../../model/reasons.ts";
import { clipped } from "../../model/record-bytes.ts";
import { matchesWildcard } from "../capacity/attributes.ts";
import type { Demand, Requirements } from "../capacity/demand.ts";
import { deviceMisfits, vanishedDevice } from "../capacity/device-room.ts";
import { networkAddress, networkName } from "../capacity/host-networks.ts";
import type { Neighbours } from "./neighbours.ts";
import { missingVolume, unmetClaim } from "./volume-fit.ts";

/** Each allocation that is misplaced or moved stores its reason. */
const MAX_QUOTED_BYTES = 512;

const NO_SIDECARS: Misfit = {
  code: "missing",
  what: "Connect support (haproxy, iptables, and a current agent as root)",
};

/** The parts of the question that depend on more than the node. One left out is not asked. */
export interface FitOptions {
  readonly neighbours?: Neighbours;
  /** The slot's index, which picks a `per_alloc` or `sticky` volume. */
  readonly index?: number;
  /** Those that a running allocation was given, when its node's metadata may have chosen another network. */
  readonly ports?: readonly AllocatedPort[];
  /** Those that a running allocation was given. */
  readonly devices?: readonly AllocatedDevices[];
}

/** Is told of each misfit, and returns true to hear no more. */
type Report = (misfit: Misfit) => boolean;

/**
 * The one predicate: may this group run on this node, as the node is now? It decides placement, sticky reuse, in-place
 * update, replacement and audit alike. It says nothing of room or eligibility, which gate only new allocations.
 */
export function fits(demand: Demand, node: NodeFacts, options: FitOptions): boolean {
  return !examine(demand, node, options, () => true);
}

/** Every reason why `fits` is false. */
export function misfits(demand: Demand, node: NodeFacts, options: FitOptions): Misfit[] {
  const found: Misfit[] = [];
  examine(demand, node, options, (misfit) => {
    found.push(misfit);
    return false;
  });
  return found;
}

/** The first reason why `fits` is false, if it is. */
export function firstMisfit(demand: Demand, node: NodeFacts, options: FitOptions): Misfit | undefined {
  return firstOf((report) => examine(demand, node, options, report));
}

/** As `firstMisfit` with no options. It sees nothing but its arguments, so they make a complete key for its answers. */
export function firstUnmet(requirements: Requirements, node: NodeFacts): Misfit | undefined {
  return firstOf((report) => examineNode(requirements, node, undefined, report));
}

function firstOf(search: (report: Report) => void): Misfit | undefined {
  let first: Misfit | undefined;
  search((misfit) => {
    first = misfit;
    return true;
  });
  return first;
}

function examine(demand: Demand, node: NodeFacts, options: FitOptions, report: Report): boolean {
  return (
    examineNode(demand.requirements, node, options.index, report) ||
    examineClaims(demand, node, options.index, report) ||
    examinePorts(demand, node, options.ports, report) ||
    (options.devices !== undefined && examineHeldDevices(options.devices, node, report)) ||
    examineNeighbours(demand, node, options.neighbours, report)
  );
}

function examineNode(requirements: Requirements, node: NodeFacts, index: number | undefined, report: Report): boolean {
  return (
    examineLocation(requirements, node, report) ||
    examineConstraints(requirements, node, report) ||
    examineEquipment(requirements, node, report) ||
    examineVolumes(requirements, node, index, report)
  );
}

function examineLocation({ pool, datacenters }: Requirements, node: NodeFacts, report: Report): boolean {
  const inPool = pool === node.pool || pool === ALL_POOLS;
  if (!inPool && report({ code: "pool", has: node.pool, wants: pool })) return true;
  if (datacenters.some((pattern) => matchesWildcard(pattern, node.datacenter))) return false;
  return report({ code: "datacenter", has: node.datacenter, wants: listDatacenters(datacenters) });
}

export function listDatacenters(datacenters: readonly string[]): string {
  return clipped(datacenters.slice(0, MAX_QUOTED_BYTES).join(", "), MAX_QUOTED_BYTES);
}

function examineConstraints({ constraints }: Requirements, node: NodeFacts, report: Report): boolean {
  for (const { text, subject, passes } of constraints) {
    if (!passes(node) && report({ code: "constraint", rule: text, has: subject(node) })) return true;
  }
  return false;
}

function examineEquipment(requirements: Requirements, node: NodeFacts, report: Report): boolean {
  const { drivers, hostNetworks, devices, region } = requirements;
  for (const driver of drivers) {
    if (!Object.hasOwn(node.drivers, driver) && report({ code: "missing", what: `driver ${driver}` })) return true;
  }
  if (requirements.sidecars && !Object.hasOwn(node.attributes, CONNECT_ATTRIBUTE) && report(NO_SIDECARS)) return true;
  for (const written of hostNetworks) {
    if (networkAddress(written, node, region) !== undefined) continue;
    if (report({ code: "host-network", written, name: networkName(written, node, region) })) return true;
  }
  return devices.length > 0 && deviceMisfits(devices, node).some(report);
}

function examineHeldDevices(held: readonly AllocatedDevices[], node: NodeFacts, report: Report): boolean {
  const misfit = vanishedDevice(held, node);
  return misfit !== undefined && report(misfit);
}

function examineVolumes(
  { volumes }: Requirements,
  node: NodeFacts,
  index: number | undefined,
  report: Report,
): boolean {
  for (const volume of volumes) {
    if (volume.PerAlloc && index === undefined) continue;
    const misfit = missingVolume(volume, node, index ?? 0);
    if (misfit && report(misfit)) return true;
  }
  return false;
}

function examineClaims(demand: Demand, node: NodeFacts, index: number | undefined, report: Report): boolean {
  if (!demand.volumeClaims || index === undefined) return false;
  for (const volume of demand.requirements.volumes) {
    const misfit = unmetClaim(demand, volume, node, index);
    if (misfit && report(misfit)) return true;
  }
  return false;
}

function examinePorts(demand: Demand, node: NodeFacts, held: FitOptions["ports"], report: Report): boolean {
  const { hostNetworks, region } = demand.requirements;
  if (!held || hostNetworks.length === 0) return false;
  for (const { Label: label, task, HostNetwork: written } of [...demand.staticPorts, ...demand.dynamicPorts]) {
    if (!written.includes("${")) continue;
    const wants = networkAddress(written, node, region);
    const port = held.find((each) => each.label === label && each.task === task);
    if (!port || wants === undefined || wants === port.hostIp) continue;
    if (report({ code: "port-address", written, label, has: port.hostIp, wants })) return true;
  }
  return false;
}

function examineNeighbours(
  demand: Demand,
  node: NodeFacts,
  neighbours: Neighbours | undefined,
  report: Report,
): boolean {
  if (!neighbours) return false;
  for (const rule of demand.distinct) {
    if (neighbours.admits(rule, node)) continue;
    if (report({ code: "distinct", rule: rule.text, hasValue: rule.value(node) !== undefined })) return true;
  }
  return false;
}
