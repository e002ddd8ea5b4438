import * as z from "zod";
import { indexes, list, map, number, text } from "./fields.ts";

const amountsSchema = z.object({
  Cores: number,
  CPU: number,
  MemoryMB: number,
  MemoryMaxMB: number,
  SecretsMB: number,
  Devices: list(z.object({ Name: text, Count: number.describe("0 forbids any use.") })).nullable(),
});

const limitSchema = z
  .object({
    Region: text,
    RegionLimit: amountsSchema.extend({
      Storage: z.object({ VariablesMB: number, HostVolumesMB: number }),
      NodePools: list(amountsSchema.extend({ NodePool: text })).nullable(),
    }),
    Hash: text.describe("The key of its usage."),
  })
  .meta({ id: "QuotaLimit" });

export const quotaSchema = z
  .object({ Name: text, Description: text, Limits: list(limitSchema), ...indexes })
  .describe("A limit of 0 is none, and a negative one forbids any use.")
  .meta({ id: "Quota" });

export const quotaUsageSchema = z.object({ Name: text, Used: map(limitSchema), ...indexes }).meta({ id: "QuotaUsage" });

export type QuotaAmountsReply = z.infer<typeof amountsSchema>;
export type QuotaLimitReply = z.infer<typeof limitSchema>;
export type QuotaReply = z.infer<typeof quotaSchema>;
export type QuotaUsageReply = z.infer<typeof quotaUsageSchema>;
