import type { AllocatedPort, Allocation } from "../../model/allocation.ts";
import type { Network, Task } from "../../model/job/job.ts";
import { claimedMemoryMb } from "../../model/job/memory.ts";
import { sidecarResources } from "../../model/job/sidecars.ts";
import type { JobVersion } from "../../model/job-record.ts";
import { own } from "../../model/own.ts";
import type { NetworkReply, PortReply, ResourcesReply } from "../../model/replies/allocation-resources.ts";
import { heldDevicesToWire } from "./device.ts";
import { nullIfEmpty } from "./values.ts";

/** What an allocation was given, in Nomad's current form and in the three older ones that its CLI still reads. */
export function resourcesToWire(alloc: Allocation, version: JobVersion | undefined): ResourcesReply {
  const group = version?.spec.TaskGroups.find((each) => each.Name === alloc.group);
  const tasks = group?.Tasks ?? [];
  const portsOf = (task?: string): AllocatedPort[] => (alloc.ports ?? []).filter((port) => port.task === task);
  const byTask = <Value>(convert: (task: Task) => Value): Record<string, Value> =>
    Object.fromEntries(tasks.map((task) => [task.Name, convert(task)]));
  const total = (amount: (task: Task) => number): number => tasks.reduce((sum, task) => sum + amount(task), 0);
  const taskNetworks = (task: Task): NetworkReply[] | null =>
    networksToWire(task.Resources.Networks, portsOf(task.Name));
  const sidecars = sidecarResources(group ?? { Services: [] });
  const shared = {
    DiskMB: group?.EphemeralDisk.SizeMB ?? 0,
    Networks: networksToWire(group?.Networks ?? [], portsOf()),
  };

  return {
    AllocatedResources: {
      Tasks: byTask((task) => ({
        Cpu: { CpuShares: task.Resources.CPU, ReservedCores: own(alloc.cores, task.Name) ?? null },
        Memory: memoryOf(task),
        Networks: taskNetworks(task),
        Devices: nullIfEmpty((alloc.devices ?? []).filter((each) => each.task === task.Name).map(heldDevicesToWire)),
      })),
      TaskLifecycles: byTask((task) => task.Lifecycle),
      Shared: { ...shared, Ports: nullIfEmpty(portsOf().map(portToWire)) },
    },
    Resources: {
      ...shared,
      CPU: total((task) => task.Resources.CPU) + sidecars.cpuMhz,
      Cores: total((task) => task.Resources.Cores),
      MemoryMB: total((task) => memoryOf(task).MemoryMB) + sidecars.memoryMb,
      MemoryMaxMB: total((task) => Math.max(memoryOf(task).MemoryMB, memoryOf(task).MemoryMaxMB)) + sidecars.memoryMb,
    },
    SharedResources: { ...shared, CPU: 0, Cores: 0, MemoryMB: 0, MemoryMaxMB: 0 },
    TaskResources: byTask((task) => ({
      ...task.Resources,
      ...memoryOf(task),
      DiskMB: 0,
      Devices: null,
      Networks: taskNetworks(task),
    })),
  };
}

/** With the secrets folder, as the scheduler counts it. A `MemoryMaxMB` of 0 or -1 is no amount. */
function memoryOf({ Resources }: Task): { MemoryMB: number; MemoryMaxMB: number } {
  const { MemoryMaxMB, SecretsMB } = Resources;
  return { MemoryMB: claimedMemoryMb(Resources), MemoryMaxMB: MemoryMaxMB > 0 ? MemoryMaxMB + SecretsMB : MemoryMaxMB };
}

function portToWire({ label, value, to, hostIp }: AllocatedPort): PortReply {
  return { Label: label, Value: value, To: to === -1 ? value : to, HostIP: hostIp };
}

function networksToWire(networks: readonly Network[], ports: readonly AllocatedPort[]): NetworkReply[] | null {
  const values = new Map(ports.map((port) => [port.label, port.value]));
  const wires = networks.map((network) => ({
    ...network,
    IP: ports[0]?.hostIp ?? "",
    DynamicPorts: network.DynamicPorts.map((port) => ({ ...port, Value: values.get(port.Label) ?? 0 })),
  }));
  return nullIfEmpty(wires);
}
