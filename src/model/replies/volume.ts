import * as z from "zod";
import { allocationStubSchema } from "./allocation.ts";
import { indexes, list, number, text, textMap, times } from "./fields.ts";

export const volumeStubSchema = z
  .object({
    ID: text,
    Name: text,
    Namespace: text,
    PluginID: text.describe("Empty for a registered volume."),
    NodeID: text,
    NodePool: text,
    CapacityBytes: number,
    State: z.enum(["pending", "ready", "unavailable", "deleting"]),
    StateDescription: text.describe("Why it is unavailable, or why the last change failed."),
    ...indexes,
    ...times,
  })
  .meta({ id: "HostVolumeStub" });

export const volumeSchema = volumeStubSchema
  .extend({
    Constraints: list(z.object({ LTarget: text, RTarget: text, Operand: text })).nullable(),
    RequestedCapacityMinBytes: number,
    RequestedCapacityMaxBytes: number,
    RequestedCapabilities: list(z.object({ AccessMode: text, AttachmentMode: text })),
    Parameters: textMap.nullable(),
    HostPath: text,
    Allocations: list(allocationStubSchema)
      .optional()
      .describe("Those that use it and have not exited, for a reader of one volume who may read jobs."),
  })
  .meta({ id: "HostVolume" });

export const volumeWrittenSchema = z.object({ Volume: volumeSchema, Warnings: text, Index: number });

export const volumeClaimSchema = z
  .object({
    ID: text,
    Namespace: text,
    JobID: text,
    TaskGroupName: text,
    AllocID: text,
    AllocName: text,
    VolumeID: text,
    VolumeName: text,
    NodeName: text,
    ...indexes,
  })
  .meta({ id: "HostVolumeClaim" });

export type VolumeStub = z.infer<typeof volumeStubSchema>;
export type VolumeReply = z.infer<typeof volumeSchema>;
export type VolumeWritten = z.infer<typeof volumeWrittenSchema>;
export type VolumeClaimReply = z.infer<typeof volumeClaimSchema>;
