import { isLive } from "../../model/client-status.ts";
import type { AllocationReply, AllocationStub } from "../../model/replies/allocation.ts";
import type { ClientOptions } from "../client/client-command.ts";
import { print } from "../terminal/print.ts";
import { printFields, printHeading, printTable } from "../terminal/table.ts";
import { styled, type Text } from "../terminal/text.ts";
import { ago, compareNames, counted, shortId, statusText } from "../terminal/wording.ts";
import { printHeldDevices } from "./devices.ts";

/** Nomad's desired and client statuses in one word. */
export function allocationStatus(alloc: AllocationStub): string {
  if (alloc.DesiredStatus === "run") return alloc.ClientStatus;
  if (isLive(alloc)) return "stopping";
  return alloc.ClientStatus === "complete" ? "stopped" : alloc.ClientStatus;
}

export function allocationHealth(alloc: AllocationStub): string {
  const healthy = alloc.DeploymentStatus?.Healthy;
  if (typeof healthy !== "boolean") return "";
  return healthy ? "healthy" : "unhealthy";
}

/** What a task last said, if the allocation has failed or keeps restarting. */
export function troubleOf(alloc: AllocationStub): string {
  const troubled = Object.entries(alloc.TaskStates ?? {}).find(([, task]) => {
    return task.Failed || (task.Restarts > 0 && task.State === "pending");
  });
  if (!troubled) return "";
  const [name, { Events }] = troubled;
  const cause = Events?.findLast(({ Type }) => /Terminated|Failure|Failed/.test(Type)) ?? Events?.at(-1);
  return `task ${name}: ${cause?.DisplayMessage ?? "failed"}`;
}

function noteOn(alloc: AllocationStub): Text {
  if (troubleOf(alloc)) return styled("red", troubleOf(alloc));
  if (alloc.DesiredStatus !== "run") return styled("dim", alloc.DesiredDescription ?? "");
  if (alloc.Misplaced) return styled("yellow", `misplaced: ${alloc.Misplaced}`);
  if (alloc.Outdated) return styled("yellow", "outdated");
  if (allocationHealth(alloc) === "unhealthy") return styled("red", "unhealthy");
  return alloc.DeploymentStatus?.Canary ? "canary" : "";
}

function liveFirst(a: AllocationStub, b: AllocationStub): number {
  if (isLive(a) !== isLive(b)) return isLive(a) ? -1 : 1;
  return isLive(a) ? compareNames(`${a.Name} ${a.NodeName}`, `${b.Name} ${b.NodeName}`) : b.CreateTime - a.CreateTime;
}

export function printAllocations(allocations: readonly AllocationStub[], options: ClientOptions): void {
  printTable(
    allocations.toSorted(liveFirst),
    {
      ID: (alloc) => shortId(alloc.ID, options),
      Namespace: (alloc) => (options.namespace === "*" ? alloc.Namespace : ""),
      Name: (alloc) => alloc.Name,
      Node: (alloc) => alloc.NodeName,
      Version: (alloc) => alloc.JobVersion,
      Status: (alloc) => statusText(allocationStatus(alloc)),
      Created: (alloc) => ago(alloc.CreateTime),
      Note: noteOn,
    },
    "No allocations.",
  );
}

const MAX_ENDED_SHOWN = 10;

/** For a job's or a node's page, where what has ended must not bury what runs. */
export function printRecentAllocations(allocations: AllocationStub[], options: ClientOptions): void {
  const most = options.verbose ? allocations.length : allocations.filter(isLive).length + MAX_ENDED_SHOWN;
  printHeading("Allocations");
  printAllocations(allocations.toSorted(liveFirst).slice(0, most), options);
  if (allocations.length > most) print(styled("dim", `Add --verbose for ${allocations.length - most} older ones.`));
}

export function printAllocation(alloc: AllocationReply, options: ClientOptions): void {
  const { CPU, MemoryMB, DiskMB } = alloc.Resources;
  printFields({
    ID: alloc.ID,
    Name: alloc.Name,
    Namespace: alloc.Namespace,
    Job: `${alloc.JobID}, version ${alloc.JobVersion}${alloc.Outdated ? " (outdated)" : ""}`,
    Node: `${alloc.NodeName} (${shortId(alloc.NodeID, options)})`,
    Status: statusText(allocationStatus(alloc)),
    Description: alloc.ClientDescription,
    Health: statusText(allocationHealth(alloc)),
    Misplaced: alloc.Misplaced && styled("yellow", alloc.Misplaced),
    "Placed because": alloc.PlaceReason,
    "Stopped because": alloc.DesiredDescription,
    Replaces: shortId(alloc.PreviousAllocation, options),
    "Replaced by": shortId(alloc.NextAllocation, options),
    Resources: `${CPU} MHz, ${MemoryMB} MB memory, ${DiskMB} MB disk`,
    Created: ago(alloc.CreateTime),
  });

  const ports = alloc.AllocatedResources.Shared.Ports ?? [];
  if (ports.length > 0) {
    printHeading("Ports");
    printTable(ports, {
      Label: (port) => port.Label,
      Address: (port) => `${port.HostIP}:${port.Value}`,
      "Mapped to": (port) => (port.To > 0 ? port.To : ""),
    });
  }
  printHeldDevices(alloc);
  for (const [name, task] of Object.entries(alloc.TaskStates ?? {})) {
    printHeading(`Task "${name}": ${task.Failed ? "failed" : task.State}, ${counted(task.Restarts, "restart")}`);
    printTable(task.Events ?? [], {
      When: (event) => ago(event.Time),
      Event: (event) => event.Type,
      Description: (event) => event.DisplayMessage,
    });
  }
}
