import * as z from "zod";
import { flag, list, text } from "./fields.ts";
import { nodeStatusSchema } from "./node.ts";

const deviceSchema = z.object({
  ID: text,
  Fault: text.describe("Empty while it is healthy."),
  Holder: z
    .object({ ID: text, Name: text, Namespace: text })
    .nullable()
    .describe("The allocation that has it. Its fields are empty if the token may not read it."),
});

export const deviceUseSchema = z
  .object({
    Model: text.describe("As VENDOR/TYPE/MODEL."),
    NodeID: text,
    NodeName: text,
    NodeStatus: nodeStatusSchema,
    Eligible: flag,
    Devices: list(deviceSchema),
  })
  .meta({ id: "DeviceUse" });

export type UsedDevice = z.infer<typeof deviceSchema>;
export type DeviceUse = z.infer<typeof deviceUseSchema>;
