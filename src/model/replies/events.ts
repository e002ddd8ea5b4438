import * as z from "zod";
import { allocationSchema } from "./allocation.ts";
import { nodePoolSchema } from "./configuration.ts";
import { deploymentSchema } from "./deployment.ts";
import { evaluationSchema } from "./evaluation.ts";
import { emptySchema, list, number, text, textList } from "./fields.ts";
import { jobStubSchema, jobVersionSchema } from "./job.ts";
import { nodeSchema } from "./node.ts";
import { serviceSchema } from "./service.ts";
import { volumeSchema } from "./volume.ts";

/** An event without its payload: enough to tell whether a subscriber wants it. */
const headSchema = z.object({
  Topic: z.enum(["Job", "Allocation", "Deployment", "Evaluation", "Node", "NodePool", "Service", "HostVolume"]),
  Type: text,
  Key: text,
  Namespace: text,
  FilterKeys: textList.nullable(),
});

/** It has the one field that the event's topic names. */
const payloadSchema = z
  .object({
    Job: jobVersionSchema.or(jobStubSchema).describe("A stub once its version has been collected."),
    Deleted: z.literal(true).describe("The job has been purged or collected."),
    Allocation: allocationSchema,
    Deployment: deploymentSchema,
    Evaluation: evaluationSchema,
    Node: nodeSchema,
    NodePool: nodePoolSchema,
    Service: serviceSchema,
    Volume: volumeSchema,
  })
  .partial();

export const eventLineSchema = z.union([
  z.object({ Index: number, Events: list(headSchema.extend({ Index: number, Payload: payloadSchema.optional() })) }),
  z.object({ Missed: z.object({ From: number, Through: number }) }),
  emptySchema.describe("A heartbeat."),
]);

export type EventHead = z.infer<typeof headSchema>;
export type EventPayload = z.infer<typeof payloadSchema>;
export type EventLine = z.infer<typeof eventLineSchema>;
