import * as z from "zod";
import { flag, list, number, text, textList, timeText } from "./fields.ts";
import { nodeStatusSchema } from "./node.ts";

// A whole region in one reply. Like allocations are counted instead of listed, which keeps it small.

const shapeSchema = z
  .object({ Namespace: text, JobID: text, Group: text, CPU: number, MemoryMB: number })
  .describe("What one allocation of a group reserves. Work in a namespace that was not asked for has empty names.");

const stackStateSchema = z.enum(["running", "starting", "stopping", "misplaced", "unknown"]);

const stackSchema = z
  .tuple([number, stackStateSchema, number])
  .readonly()
  .describe("A node's allocations of one shape and state: the position in Shapes, the state, and how many.");

const mapNodeSchema = z.object({
  ID: text,
  Name: text,
  Pool: text,
  Datacenter: text,
  Status: nodeStatusSchema,
  Eligible: flag,
  WhyIneligible: text.optional(),
  Drain: z
    .object({
      WaitingFor: textList,
      StuckOn: text.describe("A cause that waiting does not cure, or empty."),
      Deadline: timeText.nullable(),
      WasIneligible: flag.describe("It is ineligible apart from this drain."),
    })
    .nullable(),
  CPU: number.describe("What allocations may use in all."),
  MemoryMB: number.describe("What allocations may use in all."),
  Stacks: list(stackSchema),
});

export const concernSchema = z.object({
  Kind: z.enum([
    "blocked",
    "held",
    "failed",
    "crashing",
    "unhealthy",
    "misplaced",
    "deployment-failing",
    "deployment-waiting",
  ]),
  Namespace: text,
  JobID: text,
  Count: number.describe("How many allocations it is about."),
  Reason: text,
});

export const clusterMapSchema = z.object({
  Nodes: list(mapNodeSchema),
  Shapes: list(shapeSchema),
  Concerns: list(concernSchema),
  Readable: z
    .enum(["all", "some", "none"])
    .describe("In how many of the namespaces asked for the token may read jobs."),
});

export type MapShape = z.infer<typeof shapeSchema>;
export type StackState = z.infer<typeof stackStateSchema>;
export type MapStack = z.infer<typeof stackSchema>;
export type MapNode = z.infer<typeof mapNodeSchema>;
export type JobConcern = z.infer<typeof concernSchema>;
export type ClusterMap = z.infer<typeof clusterMapSchema>;
