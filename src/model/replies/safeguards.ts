import * as z from "zod";
import { durationNs, flag, list, number, text, timeText } from "./fields.ts";

// Holds and kept disks.

const holdSchema = z.object({
  Datacenter: text.describe("Empty for the whole region."),
  StartedAt: timeText,
  EndsAt: timeText.nullable().describe("Null while every node is silent, when the hold's clock stands still."),
  Remaining: durationNs,
  Nodes: number.describe("How many nodes are under it."),
});

export const holdsSchema = z.object({
  Duration: durationNs.describe("How many nanoseconds a new hold lasts."),
  IsDefault: flag,
  Holds: list(holdSchema),
});

export const holdsEndedSchema = z.object({ Ended: number });

export const keptDiskSchema = z.object({
  ID: text.describe("The allocation whose folder has it."),
  Namespace: text,
  JobID: text,
  Name: text,
  NodeID: text,
  NodeName: text,
  SizeBytes: number.nullable().describe("Null until its node has been heard from again."),
  ExpiresAt: timeText.nullable().describe("Null while its slot or a successor waits for it, or its node is silent."),
});

export type HoldStatus = z.infer<typeof holdSchema>;
export type HoldsStatus = z.infer<typeof holdsSchema>;
export type KeptDisk = z.infer<typeof keptDiskSchema>;
