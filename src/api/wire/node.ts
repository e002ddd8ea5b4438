import { toNs } from "../../model/job/duration.ts";
import {
  type Drain,
  type DrainRecord,
  describeDrain,
  type FormerNode,
  type Node,
  whyIneligible,
} from "../../model/node.ts";
import { own } from "../../model/own.ts";
import { USUAL_DYNAMIC_PORTS } from "../../model/protocol/registration.ts";
import type { TextMap } from "../../model/replies/fields.ts";
import type {
  CollectedNode,
  DrainReply,
  LastDrain,
  NodeMeta,
  NodeReply,
  NodeResources,
  NodeStub,
} from "../../model/replies/node.ts";
import { nodeDevicesToWire } from "./device.ts";
import { mapValues, nullIfEmpty, timestamp } from "./values.ts";

export function nodeStub(node: Node): NodeStub {
  return {
    ID: node.id,
    Name: node.name,
    Address: node.address,
    Datacenter: node.datacenter,
    NodePool: node.pool,
    NodeClass: node.nodeClass,
    Version: own(node.attributes, "drover.version") ?? "",
    Status: node.status,
    StatusDescription: node.hold ? `its work is held, as it fell silent with its ${node.hold}` : "",
    SchedulingEligibility: node.eligible ? "eligible" : "ineligible",
    IneligibleReason: node.ineligibleReason,
    Drain: node.drain !== null,
    LastDrain: node.lastDrain && lastDrainToWire(node.lastDrain),
    Drivers: driversToWire(node),
    HostVolumes: hostVolumesOf(node),
    NodeMaxAllocs: node.capacity.allocations ?? 0,
    CreateIndex: node.createIndex,
    ModifyIndex: node.modifyIndex,
  };
}

function hostVolumesOf({ hostVolumes, volumes = [] }: Node): NodeStub["HostVolumes"] {
  const dynamic = volumes
    .filter(({ state }) => state === "ready")
    .map(({ id, name, hostPath }) => [name, { ID: id, Name: name, Path: hostPath, ReadOnly: false }] as const);
  const configured = mapValues(hostVolumes, ({ path, readOnly }, Name) => ({ Name, Path: path, ReadOnly: readOnly }));
  return { ...configured, ...Object.fromEntries(dynamic) };
}

export function nodeToWire(node: Node): NodeReply {
  return {
    ...nodeStub(node),
    ...nodeResourcesToWire(node),
    // With no address here, Nomad's CLI asks the server for logs and files instead of dialling the node.
    HTTPAddr: "",
    TLSEnabled: false,
    WhyIneligible: whyIneligible(node),
    Attributes: node.attributes,
    Meta: node.meta,
    Links: {},
    HostNetworks: nullIfEmpty(
      mapValues(node.hostNetworks, (address, Name) => ({
        Name,
        CIDR: cidrOf(address),
        Interface: "",
        ReservedPorts: "",
      })),
    ),
    CSIControllerPlugins: {},
    CSINodePlugins: {},
    DrainStrategy: node.drain && drainToWire(node, node.drain),
    StatusUpdatedAt: Math.floor(node.statusUpdatedAtMs / 1000),
    Events: node.events.map(({ message, subsystem, atMs }) => ({
      Message: message,
      Subsystem: subsystem,
      Details: null,
      Timestamp: timestamp(atMs),
      CreateIndex: 0,
    })),
  };
}

export function nodeResourcesToWire(node: Node): NodeResources {
  const { capacity, reserved, address, hostNetworks, devices, dynamicPorts = USUAL_DYNAMIC_PORTS } = node;
  const cores = Array.from({ length: capacity.cores }, (_, id) => id);
  const Addresses = Object.entries({ default: address, ...hostNetworks }).map(([Alias, Address]) => ({
    Alias,
    Address,
    Family: Address.includes(":") ? "ipv6" : "ipv4",
  }));
  return {
    NodeResources: {
      Cpu: { CpuShares: capacity.cpuMhz, TotalCpuCores: capacity.cores, ReservableCpuCores: cores },
      Memory: { MemoryMB: capacity.memoryMb },
      Disk: { DiskMB: capacity.diskMb },
      Networks: [{ Mode: "host", IP: address, CIDR: cidrOf(address) }],
      NodeNetworks: [{ Mode: "host", Addresses }],
      Devices: devices?.map(nodeDevicesToWire) ?? null,
      MinDynamicPort: dynamicPorts.first,
      MaxDynamicPort: dynamicPorts.last,
    },
    ReservedResources: {
      Cpu: { CpuShares: reserved.cpuMhz, ReservedCpuCores: reserved.cores ?? null },
      Memory: { MemoryMB: reserved.memoryMb },
      Disk: { DiskMB: reserved.diskMb },
      Networks: { ReservedHostPorts: reserved.ports.join(",") },
    },
  };
}

export function formerNodeToWire({ id, name, leftAtMs }: FormerNode): CollectedNode {
  return { ID: id, Name: name, Status: "down", CollectedAt: timestamp(leftAtMs) };
}

export function nodeMetaToWire(node: Node): NodeMeta {
  return { Meta: node.meta, Dynamic: node.dynamicMeta, Static: node.staticMeta };
}

function cidrOf(address: string): string {
  return `${address}/${address.includes(":") ? 128 : 32}`;
}

function driversToWire(node: Node): NodeStub["Drivers"] {
  const UpdateTime = timestamp(node.statusUpdatedAtMs);
  const undetected = mapValues(node.undetectedDrivers ?? {}, (HealthDescription) => ({
    Attributes: {},
    Detected: false,
    Healthy: false,
    HealthDescription,
    UpdateTime,
  }));
  const detected = mapValues(node.drivers, (driver, name) => ({
    Attributes: driverAttributes(node, name),
    Detected: true,
    Healthy: driver.healthy,
    HealthDescription: driver.description,
    UpdateTime,
  }));
  return { ...undetected, ...detected };
}

function driverAttributes(node: Node, driver: string): TextMap {
  const attributes = Object.entries(node.attributes);
  return Object.fromEntries(attributes.filter(([key]) => `${key}.`.startsWith(`driver.${driver}.`)));
}

function drainToWire(node: Node, drain: Drain): DrainReply {
  return {
    Deadline: drain.deadlineMs < 0 ? -1 : toNs(drain.deadlineMs),
    IgnoreSystemJobs: drain.ignoreSystemJobs,
    StartedAt: timestamp(drain.startedAtMs),
    ForceDeadline: timestamp(drain.deadlineAtMs),
    Surge: drain.surge,
    WaitFor: drain.waitFor,
    WaitingFor: describeDrain(node).waitingFor,
  };
}

function lastDrainToWire(drain: DrainRecord): LastDrain {
  return {
    StartedAt: timestamp(drain.startedAtMs),
    UpdatedAt: timestamp(drain.updatedAtMs),
    Status: drain.status,
    AccessorID: "",
    Meta: nullIfEmpty(drain.meta),
  };
}
