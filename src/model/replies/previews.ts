import * as z from "zod";
import { flag, list, map, number, text, textList } from "./fields.ts";
import { chosenNodesSchema } from "./node.ts";

// What the planner says about changes that have not been made.

const verdictKindSchema = z.enum(["keep", "in-place", "replace", "move", "place", "stop", "blocked"]);

/** What a whole change does to one allocation, or to a slot that has none yet. */
export const plannedVerdictSchema = z.object({
  AllocID: text.describe("Empty for a new slot."),
  Name: text,
  Group: text,
  Verdict: verdictKindSchema,
  From: text.describe("A node's name; empty if there is none."),
  To: text.describe("A node's name; empty if there is none."),
  Reason: text,
  DiskLeftBehind: flag,
});

const noteSchema = z
  .object({ AllocID: text, Namespace: text, JobID: text, Name: text, Node: text, Reason: text })
  .meta({ id: "AllocationNote" });

const moveSchema = noteSchema
  .omit({ Node: true })
  .extend({
    From: text,
    To: text,
    Surge: flag.describe("The successor is healthy before the old allocation stops."),
    DiskLeftBehind: flag,
    VolumesLeftBehind: textList.optional().describe("It writes to these, and will find others of the same names."),
  })
  .meta({ id: "Move" });

export const rebalancePreviewSchema = z.object({
  Moves: list(moveSchema),
  Stranded: list(noteSchema).describe("These should move and have no place to go."),
});

const drainPreviewSchema = rebalancePreviewSchema.extend({
  Waits: list(noteSchema).describe("These may end by themselves until the deadline."),
  Stops: list(noteSchema).describe(
    "These stop and are not replaced: system jobs, batch work under force, and what a move preempts.",
  ),
  Hidden: number.optional().describe("How many entries are left out, as the token may not read their namespaces."),
});

/** A dry run also gives its preview. */
export const drainedNodesSchema = z.union([chosenNodesSchema.extend(drainPreviewSchema.shape), chosenNodesSchema]);

const nodeReasonsSchema = z.object({
  ID: text,
  Name: text,
  Reasons: textList.describe("Empty if the node could take one more allocation of the group."),
  Allocations: number.describe("How many of the group's allocations it has now."),
});

export const explanationSchema = z.object({
  After: text.optional().describe("Why its after blocks have not let the job through, if they have not."),
  HiddenNodes: number.optional().describe("How many nodes are left out, as the token may not read them."),
  Groups: map(
    z.object({
      Unplaced: number,
      Cap: text.optional().describe("The quota or max_running that would hold one more allocation back."),
      Nodes: list(nodeReasonsSchema),
    }),
  ),
});

export const auditSchema = z.object({ Misplaced: list(noteSchema), Outdated: list(noteSchema) });

export type VerdictKind = z.infer<typeof verdictKindSchema>;
export type PlannedVerdict = z.infer<typeof plannedVerdictSchema>;
export type AllocationNote = z.infer<typeof noteSchema>;
export type Move = z.infer<typeof moveSchema>;
export type RebalancePreview = z.infer<typeof rebalancePreviewSchema>;
export type DrainPreview = z.infer<typeof drainPreviewSchema>;
export type NodeReasons = z.infer<typeof nodeReasonsSchema>;
export type Explanation = z.infer<typeof explanationSchema>;
export type Audit = z.infer<typeof auditSchema>;
