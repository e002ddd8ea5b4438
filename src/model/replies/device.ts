import * as z from "zod";
import { flag, list, map, number, text, textList, timeText } from "./fields.ts";

const kind = { Vendor: text, Type: text, Name: text.describe("The model.") };

const attributeSchema = z.object({
  Int: number.optional(),
  Float: number.optional(),
  Bool: flag.optional(),
  String: text.optional(),
  Unit: text,
});

const instanceSchema = z.object({
  ID: text,
  Healthy: flag,
  HealthDescription: text,
  Locality: z.object({ PciBusID: text }).nullable(),
});

export const nodeDevicesSchema = z
  .object({ ...kind, Attributes: map(attributeSchema), Instances: list(instanceSchema) })
  .meta({ id: "NodeDevices" });

export const heldDevicesSchema = z.object({ ...kind, DeviceIDs: textList });

const statValueSchema = z.object({
  IntNumeratorVal: number.optional(),
  IntDenominatorVal: number.optional(),
  Unit: text,
  Desc: text,
});

const instanceStatsSchema = z.object({
  Summary: statValueSchema.nullable(),
  Stats: z.object({ Attributes: map(statValueSchema) }),
  Timestamp: timeText,
});

export const deviceStatsSchema = z
  .object({ ...kind, InstanceStats: map(instanceStatsSchema) })
  .meta({ id: "DeviceStats" });

export type DeviceAttributeReply = z.infer<typeof attributeSchema>;
export type NodeDevicesReply = z.infer<typeof nodeDevicesSchema>;
export type HeldDevicesReply = z.infer<typeof heldDevicesSchema>;
export type StatValue = z.infer<typeof statValueSchema>;
export type InstanceStats = z.infer<typeof instanceStatsSchema>;
export type DeviceStats = z.infer<typeof deviceStatsSchema>;
