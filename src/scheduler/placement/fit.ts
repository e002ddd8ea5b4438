import type { AllocatedPort } from "../../model/allocation.ts";
import { ALL_POOLS } from "../../model/configuration.ts";
import type { VolumeRequest } from "../../model/job/job.ts";
import type { Node } from "../../model/node.ts";
import { clipped } from "../../model/record-bytes.ts";
import { matchesWildcard, own } from "./attributes.ts";
import type { Demand } from "./demand.ts";
import { networkAddress, networkName } from "./host-networks.ts";
import type { Neighbours } from "./neighbours.ts";

/** Each allocation that is misplaced or moved stores its reason. */
const MAX_QUOTED_BYTES = 512;

export interface Misfit {
  /** `pool`, `datacenter`, or the filter's name as placement metrics count it. */
  readonly rule: string;
  readonly reason: string;
}

/** The parts of the question that depend on more than the node. One left out is not asked. */
export interface Company {
  readonly neighbours?: Neighbours;
  /** The slot's index, which picks a `per_alloc` volume. */
  readonly index?: number;
  /** Those that a running allocation was given, when its node's metadata may have chosen another network. */
  readonly ports?: readonly AllocatedPort[];
}

/** Returns true to end the search. The reason is a function because most callers never read it. */
type Objection = (rule: string, reason: () => string) => boolean;

/**
 * The one predicate: may this group run on this node, as the node is now? It decides placement, sticky reuse, in-place
 * update, replacement and audit alike. It says nothing of room or eligibility, which gate only new allocations.
 */
export function fits(demand: Demand, node: Node, company: Company): boolean {
  return !examine(demand, node, company, () => true);
}

/** Every reason why `fits` is false. */
export function misfits(demand: Demand, node: Node, company: Company): Misfit[] {
  const found: Misfit[] = [];
  examine(demand, node, company, (rule, reason) => {
    found.push({ rule, reason: reason() });
    return false;
  });
  return found;
}

/** The rule of the first reason why `fits` is false, or null if it is true. */
export function firstMisfit(demand: Demand, node: Node, company: Company): string | null {
  let first: string | null = null;
  examine(demand, node, company, (rule) => {
    first = rule;
    return true;
  });
  return first;
}

/** All that `fits` reads of a demand when it is given no company. Where this is equal, so are its answers. */
export function requirementsOf({ version: { spec }, group, drivers, hostNetworks, devices, volumes }: Demand): string {
  const constraints = [spec, group, ...group.Tasks].map((owner) => owner.Constraints);
  return JSON.stringify([
    spec.Region,
    spec.NodePool,
    spec.Datacenters,
    constraints,
    drivers,
    hostNetworks,
    devices,
    volumes,
  ]);
}

export function volumeName(volume: VolumeRequest, index: number): string {
  return volume.PerAlloc ? `${volume.Source}[${index}]` : volume.Source;
}

function examine(demand: Demand, node: Node, company: Company, object: Objection): boolean {
  return (
    examineLocation(demand, node, object) ||
    examineConstraints(demand, node, object) ||
    examineEquipment(demand, node, object) ||
    examinePorts(demand, node, company.ports, object) ||
    examineVolumes(demand, node, company.index, object) ||
    examineNeighbours(demand, node, company.neighbours, object)
  );
}

function examineLocation(demand: Demand, node: Node, object: Objection): boolean {
  const { NodePool: pool, Datacenters: datacenters } = demand.version.spec;
  const inPool = pool === node.pool || pool === ALL_POOLS;
  if (!inPool && object("pool", () => `node pool is ${node.pool}, job wants ${pool}`)) return true;

  const covered = datacenters.some((pattern) => matchesWildcard(pattern, node.datacenter));
  const wanted = (): string => clipped(datacenters.join(", "), MAX_QUOTED_BYTES);
  return !covered && object("datacenter", () => `datacenter is ${node.datacenter}, job wants ${wanted()}`);
}

function examineConstraints(demand: Demand, node: Node, object: Objection): boolean {
  for (const { text, subject, passes } of demand.constraints) {
    if (passes(node)) continue;
    const found = subject(node);
    const reason = (): string => `constraint ${text}: node has ${found === undefined ? "no value" : `"${found}"`}`;
    if (object(text, reason)) return true;
  }
  return false;
}

function examineEquipment(demand: Demand, node: Node, object: Objection): boolean {
  const lacks = (what: string): boolean => object(`missing ${what}`, () => `node has no ${what}`);
  for (const driver of demand.drivers) {
    if (!Object.hasOwn(node.drivers, driver) && lacks(`driver ${driver}`)) return true;
  }
  const { Region } = demand.version.spec;
  for (const network of demand.hostNetworks) {
    if (networkAddress(network, node, Region) !== undefined) continue;
    if (object(`missing host network ${network}`, () => whyNoNetwork(network, node, Region))) return true;
  }
  // Agents fingerprint no devices.
  return demand.devices.some((device) => lacks(`device ${device}`));
}

function whyNoNetwork(written: string, node: Node, region: string): string {
  const name = networkName(written, node, region);
  if (name === undefined) return `host network ${written}: node has no value`;
  return `node has no host network ${name}${name === written ? "" : ` (from ${written})`}`;
}

function examinePorts(demand: Demand, node: Node, held: Company["ports"], object: Objection): boolean {
  if (!held || demand.hostNetworks.length === 0) return false;
  for (const { Label, task, HostNetwork } of [...demand.staticPorts, ...demand.dynamicPorts]) {
    if (!HostNetwork.includes("${")) continue;
    const address = networkAddress(HostNetwork, node, demand.version.spec.Region);
    const port = held.find((each) => each.label === Label && each.task === task);
    if (!port || address === undefined || address === port.hostIp) continue;
    const reason = (): string => `port ${Label} is on ${port.hostIp}, host network ${HostNetwork} is ${address}`;
    if (object(`host network ${HostNetwork}`, reason)) return true;
  }
  return false;
}

function examineVolumes(demand: Demand, node: Node, index: number | undefined, object: Objection): boolean {
  for (const volume of demand.volumes) {
    if (volume.Type === "host" && volume.PerAlloc && index === undefined) continue;
    const name = volumeName(volume, index ?? 0);
    const offered = volume.Type === "host" ? own(node.hostVolumes, name) : undefined;
    if (offered && (volume.ReadOnly || !offered.readOnly)) continue;

    const what = `${offered ? "writable " : ""}${volume.Type === "csi" ? "CSI" : "host"} volume ${name}`;
    if (object(`missing ${what}`, () => `node has no ${what}`)) return true;
  }
  return false;
}

function examineNeighbours(demand: Demand, node: Node, neighbours: Neighbours | undefined, object: Objection): boolean {
  if (!neighbours) return false;
  for (const rule of demand.distinct) {
    if (neighbours.admits(rule, node)) continue;
    const cause = rule.value(node) === undefined ? "node has no value" : "taken by another allocation of the job";
    if (object(rule.text, () => `${rule.text}: ${cause}`)) return true;
  }
  return false;
}
