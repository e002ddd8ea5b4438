import { isLive } from "../../model/client-status.ts";
import { describeDrivers } from "../../model/driver-states.ts";
import type { AllocationReply } from "../../model/replies/allocation.ts";
import type { CollectedNode, NodeReply, NodeStub } from "../../model/replies/node.ts";
import type { ClientOptions } from "../client/client-command.ts";
import { print } from "../terminal/print.ts";
import { printFields, printHeading, printMap, printTable } from "../terminal/table.ts";
import type { Text } from "../terminal/text.ts";
import { ago, compareNames, shortId, statusText } from "../terminal/wording.ts";
import { printRecentAllocations } from "./allocations.ts";
import { printNodeDevices } from "./devices.ts";

const EVENTS_SHOWN = 5;

function scheduling(node: NodeStub | NodeReply): Text {
  const draining = node.Drain || ("DrainStrategy" in node && node.DrainStrategy);
  return statusText(draining ? "draining" : node.SchedulingEligibility);
}

export function printNodes(nodes: NodeStub[], options: ClientOptions): void {
  printTable(
    nodes.toSorted((a, b) => compareNames(a.Name, b.Name)),
    {
      ID: (node) => shortId(node.ID, options),
      Name: (node) => node.Name,
      Pool: (node) => node.NodePool,
      Datacenter: (node) => node.Datacenter,
      Class: (node) => node.NodeClass,
      Status: (node) => statusText(node.Status),
      Scheduling: scheduling,
      Reason: (node) => node.IneligibleReason ?? "",
    },
    'No nodes. "drover agent" adds one.',
  );
}

export function printCollectedNodes(nodes: CollectedNode[], options: ClientOptions): void {
  printTable(
    nodes.toSorted((a, b) => compareNames(a.Name, b.Name)),
    { ID: (node) => shortId(node.ID, options), Name: (node) => node.Name, Collected: (node) => ago(node.CollectedAt) },
    "No collected node can come back.",
  );
}

function drainState({ DrainStrategy, LastDrain }: NodeReply): string | undefined {
  if (!DrainStrategy) return LastDrain?.Status;
  if (DrainStrategy.Deadline < 0) return "forced";
  return DrainStrategy.Deadline === 0 ? "under way, no deadline" : `under way, deadline ${DrainStrategy.ForceDeadline}`;
}

export function printNodeSummary(node: NodeReply): void {
  const drivers = describeDrivers(node.Drivers ?? {});
  printFields({
    ID: node.ID,
    Name: node.Name,
    Pool: node.NodePool,
    Datacenter: node.Datacenter,
    Class: node.NodeClass,
    Status: statusText(node.Status),
    Scheduling: scheduling(node),
    Reason: node.IneligibleReason,
    Drain: drainState(node),
    Drivers: drivers.join(", ") || "none",
    Volumes: Object.keys(node.HostVolumes ?? {}).join(", "),
  });
}

export function printNode(node: NodeReply, allocations: AllocationReply[], options: ClientOptions): void {
  printNodeSummary(node);
  const waitingFor = node.DrainStrategy?.WaitingFor ?? [];
  if (waitingFor.length > 0) printHeading("The drain waits for");
  for (const cause of waitingFor) print(`  - ${cause}`);

  const used = (resource: "CPU" | "MemoryMB" | "DiskMB"): number => {
    return allocations.filter(isLive).reduce((sum, alloc) => sum + alloc.Resources[resource], 0);
  };
  printHeading("Allocated");
  printFields({
    CPU: `${used("CPU")} of ${node.NodeResources.Cpu.CpuShares} MHz`,
    Memory: `${used("MemoryMB")} of ${node.NodeResources.Memory.MemoryMB} MB`,
    Disk: `${used("DiskMB")} of ${node.NodeResources.Disk.DiskMB} MB`,
    Allocations: node.NodeMaxAllocs ? `${allocations.filter(isLive).length} of ${node.NodeMaxAllocs}` : undefined,
  });
  printNodeDevices(node, allocations.filter(isLive), options);
  printRecentAllocations(allocations, options);

  printHeading("Events");
  const events = (node.Events ?? []).slice(options.verbose ? 0 : -EVENTS_SHOWN);
  printTable(events, { When: (event) => ago(event.Timestamp), Event: (event) => event.Message });
  if (!options.verbose) return;
  printHeading("Attributes");
  printMap(node.Attributes);
  printHeading("Metadata");
  printMap(node.Meta);
}
