import * as z from "zod";
import { nodeDevicesSchema } from "./device.ts";
import { emptySchema, flag, indexes, list, map, number, text, textList, textMap, timeText, unused } from "./fields.ts";

export const nodeStatusSchema = z.enum(["ready", "down", "disconnected"]);

const drainSchema = z.object({
  Deadline: number.describe("Nanoseconds; 0 is no deadline, and -1 stops everything at once."),
  IgnoreSystemJobs: flag,
  StartedAt: timeText,
  ForceDeadline: timeText.nullable(),
  Surge: flag,
  WaitFor: list(z.enum(["batch", "service"])),
  WaitingFor: textList.describe("What holds the drain up, in words."),
});

const lastDrainSchema = z.object({
  StartedAt: timeText,
  UpdatedAt: timeText,
  Status: z.enum(["draining", "complete", "canceled"]),
  AccessorID: text,
  Meta: textMap.nullable(),
});

const driverSchema = z.object({
  Attributes: textMap,
  Detected: flag,
  Healthy: flag,
  HealthDescription: text,
  UpdateTime: timeText,
});

const memoryAndDisk = { Memory: z.object({ MemoryMB: number }), Disk: z.object({ DiskMB: number }) };
const addressSchema = z.object({ Alias: text, Address: text, Family: text });

const nodeResourcesSchema = z.object({
  NodeResources: z.object({
    Cpu: z.object({ CpuShares: number, TotalCpuCores: number, ReservableCpuCores: list(number) }),
    ...memoryAndDisk,
    Networks: list(z.object({ Mode: text, IP: text, CIDR: text })),
    NodeNetworks: list(z.object({ Mode: text, Addresses: list(addressSchema) })),
    Devices: list(nodeDevicesSchema).nullable(),
    MinDynamicPort: number,
    MaxDynamicPort: number,
  }),
  ReservedResources: z.object({
    Cpu: z.object({ CpuShares: number, ReservedCpuCores: list(number).nullable() }),
    ...memoryAndDisk,
    Networks: z.object({ ReservedHostPorts: text }),
  }),
});

export const nodeStubSchema = z
  .object({
    ID: text,
    Name: text,
    Address: text,
    Datacenter: text,
    NodePool: text,
    NodeClass: text,
    Version: text,
    Status: nodeStatusSchema,
    StatusDescription: text,
    SchedulingEligibility: z.enum(["eligible", "ineligible"]),
    IneligibleReason: text,
    Drain: flag,
    LastDrain: lastDrainSchema.nullable(),
    Drivers: map(driverSchema),
    HostVolumes: map(
      z.object({ ID: text.optional().describe("Of a dynamic one."), Name: text, Path: text, ReadOnly: flag }),
    ),
    NodeMaxAllocs: number.describe("0 is no limit."),
    ...indexes,
    ...nodeResourcesSchema.partial().shape,
    Attributes: textMap.optional(),
  })
  .meta({ id: "NodeStub", description: "It has resources only with resources=true, and Attributes with os=true." });

const nodeEventSchema = z.object({
  Message: text,
  Subsystem: text,
  Details: unused,
  Timestamp: timeText,
  CreateIndex: number,
});

export const nodeSchema = nodeStubSchema
  .extend({
    ...nodeResourcesSchema.shape,
    HTTPAddr: text,
    TLSEnabled: flag,
    WhyIneligible: text.describe("IneligibleReason or, without one, what else is known."),
    Attributes: textMap,
    Meta: textMap,
    Links: emptySchema,
    HostNetworks: map(z.object({ Name: text, CIDR: text, Interface: text, ReservedPorts: text })).nullable(),
    CSIControllerPlugins: emptySchema,
    CSINodePlugins: emptySchema,
    DrainStrategy: drainSchema.nullable(),
    StatusUpdatedAt: number.describe("Seconds since 1970."),
    Events: list(nodeEventSchema),
  })
  .meta({ id: "Node" });

export const collectedNodeSchema = z.object({ ID: text, Name: text, Status: z.literal("down"), CollectedAt: timeText });

export const nodeMetaSchema = z
  .object({ Meta: textMap, Dynamic: map(text.nullable()), Static: textMap })
  .meta({ id: "NodeMeta" });

export const nodesWrittenSchema = z
  .object({ EvalIDs: textList.nullable(), EvalCreateIndex: number, NodeModifyIndex: number, Index: number })
  .meta({ id: "NodesWritten" });

/** The nodes that a request's ids and selector stood for. */
export const chosenNodesSchema = z.object({ Nodes: list(z.object({ ID: text, Name: text })) });

export type DrainReply = z.infer<typeof drainSchema>;
export type LastDrain = z.infer<typeof lastDrainSchema>;
export type NodeResources = z.infer<typeof nodeResourcesSchema>;
export type NodeStub = z.infer<typeof nodeStubSchema>;
export type NodeReply = z.infer<typeof nodeSchema>;
export type CollectedNode = z.infer<typeof collectedNodeSchema>;
export type NodeMeta = z.infer<typeof nodeMetaSchema>;
export type NodesWrittenReply = z.infer<typeof nodesWrittenSchema>;
export type ChosenNodes = z.infer<typeof chosenNodesSchema>;
