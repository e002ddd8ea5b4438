import * as z from "zod";
import { flag, list, number, text, textList } from "./fields.ts";

const healthSchema = z.object({
  Instances: number.describe("With those that discovery hides."),
  Healthy: number.describe("Those that pass all their checks, and are neither restarting nor unknown."),
  Unknown: number.describe("Those that a hold keeps listed while their nodes are silent."),
});

const upstreamSchema = z.object({
  Namespace: text,
  Name: text,
  Datacenter: text.describe("Empty for all."),
  LocalBindPort: number,
  Destination: healthSchema
    .extend({ Allowed: flag.describe("Whether the intentions let the call through.") })
    .nullable()
    .describe("It counts only the instances that have a sidecar. Null if the token may not read its namespace."),
});

export const serviceHealthSchema = healthSchema
  .extend({
    Namespace: text,
    Name: text,
    JobIDs: textList,
    SilentNodeIDs: textList.describe("The nodes of its unknown instances."),
    Upstreams: list(upstreamSchema).describe("As the current versions of its jobs have them."),
  })
  .meta({ id: "ServiceHealth" });

export type InstanceCounts = z.infer<typeof healthSchema>;
export type UpstreamHealth = z.infer<typeof upstreamSchema>;
export type ServiceHealth = z.infer<typeof serviceHealthSchema>;
