import * as z from "zod";
import { flag, indexes, number, text, textList, textMap, unused } from "./fields.ts";

const algorithmSchema = z.enum(["binpack", "spread"]);

export const nodePoolSchema = z
  .object({
    Name: text,
    Description: text,
    Meta: textMap.nullable(),
    NodeIdentityTTL: text,
    SchedulerConfiguration: z
      .object({ SchedulerAlgorithm: algorithmSchema.or(z.literal("")), MemoryOversubscriptionEnabled: flag.nullable() })
      .nullable()
      .describe("What is empty or null follows the region's configuration."),
    ...indexes,
  })
  .meta({ id: "NodePool" });

export const namespaceSchema = z
  .object({
    Name: text,
    Description: text,
    Meta: textMap.nullable(),
    Weight: number,
    Capabilities: z
      .object({ EnabledTaskDrivers: textList.nullable(), DisabledTaskDrivers: textList.nullable() })
      .nullable(),
    Quota: text,
    NodePoolConfiguration: unused,
    VaultConfiguration: unused,
    ConsulConfiguration: unused,
    ...indexes,
  })
  .meta({ id: "Namespace" });

const schedulerConfigSchema = z.object({
  SchedulerAlgorithm: algorithmSchema,
  PreemptionConfig: z.object({
    SystemSchedulerEnabled: flag,
    SysBatchSchedulerEnabled: flag,
    BatchSchedulerEnabled: flag,
    ServiceSchedulerEnabled: flag,
  }),
  MemoryOversubscriptionEnabled: flag,
  RejectJobRegistration: flag,
  PauseEvalBroker: flag,
  ...indexes,
});

export const configReadSchema = z.object({
  SchedulerConfig: schedulerConfigSchema,
  Index: number,
  KnownLeader: flag,
  LastContact: number,
});

export const configWrittenSchema = z.object({ Updated: flag.describe("False if cas did not match."), Index: number });

export type NodePoolReply = z.infer<typeof nodePoolSchema>;
export type NamespaceReply = z.infer<typeof namespaceSchema>;
export type SchedulerConfigReply = z.infer<typeof schedulerConfigSchema>;
