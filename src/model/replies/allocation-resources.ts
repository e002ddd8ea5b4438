import * as z from "zod";
import { heldDevicesSchema } from "./device.ts";
import { flag, list, map, number, text, textList, unused } from "./fields.ts";

const portSchema = z.object({ Label: text, Value: number, To: number, HostIP: text });

const askedPorts = list(z.object({ Label: text, Value: number, To: number, HostNetwork: text, IgnoreCollision: flag }));

const networkSchema = z
  .object({
    Mode: text,
    Hostname: text,
    IP: text,
    DNS: z.object({ Servers: textList, Searches: textList, Options: textList }).nullable(),
    ReservedPorts: askedPorts,
    DynamicPorts: askedPorts,
    MBits: number,
  })
  .meta({ id: "AllocatedNetwork" });

const Networks = list(networkSchema).nullable();
const memory = { MemoryMB: number, MemoryMaxMB: number };

const taskSchema = z.object({
  Cpu: z.object({ CpuShares: number, ReservedCores: list(number).nullable() }),
  Memory: z.object(memory),
  Networks,
  Devices: list(heldDevicesSchema).nullable(),
});

export const allocatedResourcesSchema = z
  .object({
    Tasks: map(taskSchema),
    TaskLifecycles: map(z.object({ Hook: text, Sidecar: flag }).nullable()),
    Shared: z.object({ DiskMB: number, Networks, Ports: list(portSchema).nullable() }),
  })
  .meta({ id: "AllocatedResources" });

const amountsSchema = z.object({ CPU: number, Cores: number, ...memory, DiskMB: number, Networks });

/** What an allocation was given, in Nomad's current form and in the three older ones that its CLI still reads. */
export const resourcesSchema = z.object({
  AllocatedResources: allocatedResourcesSchema,
  Resources: amountsSchema,
  SharedResources: amountsSchema,
  TaskResources: map(amountsSchema.extend({ SecretsMB: number, IOPS: number, Devices: unused })),
});

export type PortReply = z.infer<typeof portSchema>;
export type NetworkReply = z.infer<typeof networkSchema>;
export type ResourcesReply = z.infer<typeof resourcesSchema>;
