import * as z from "zod";
import { AUTHOR_KINDS, ENTRY_TYPES } from "../history.ts";
import { durationNs, list, number, text, timeText } from "./fields.ts";

export const authorSchema = z
  .object({
    Kind: z.enum(AUTHOR_KINDS).describe("`anonymous` is anyone on a server without access control."),
    Name: text,
    ID: text.describe("A token's accessor, a task's allocation or a node's id. Otherwise empty."),
  })
  .meta({ id: "Author" });

const historyEntrySchema = z
  .object({
    ID: text,
    Time: timeText,
    Index: number,
    Type: z.enum(ENTRY_TYPES),
    Author: authorSchema,
    Message: text,
    Reason: text,
    Namespace: text,
    JobID: text,
    JobVersion: number.nullable(),
    AllocID: text,
    Task: text,
    NodeID: text,
    NodeName: text,
    Name: text.describe("Of the variable, policy or other record that it is about."),
    ExitCode: number.nullable(),
    Stderr: text.nullable().describe("The end of a failed task's stderr. Null if the token lacks read-logs."),
    NodeTime: timeText.nullable().describe("When it happened, by the clock of the node that reported it."),
    Count: number.describe("How many like events it stands for."),
  })
  .meta({ id: "HistoryEntry" });

export const historySchema = z.object({
  Entries: list(historyEntrySchema).describe("Newest first."),
  NextToken: text.describe("Empty at the end. A page that is short, or empty, may still have one."),
});

export const historyConfigSchema = z.object({
  Retention: durationNs,
  MaxSizeMB: number,
  SizeBytes: number,
  OldestTime: timeText.nullable().describe("The history is whole from this time on."),
});

export type AuthorReply = z.infer<typeof authorSchema>;
export type HistoryEntryReply = z.infer<typeof historyEntrySchema>;
export type HistoryReply = z.infer<typeof historySchema>;
export type HistoryConfig = z.infer<typeof historyConfigSchema>;
