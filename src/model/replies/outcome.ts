import * as z from "zod";
import { OUTCOME_KINDS } from "../outcome.ts";
import { list, number, text } from "./fields.ts";

const exitCodeSchema = z.object({ Group: text, Task: text, Code: number, Count: number });

export const outcomeSchema = z
  .object({
    Kind: z.enum(OUTCOME_KINDS),
    ExitCodes: list(exitCodeSchema).describe("Of each allocation's last attempt, with those that are not 0 first."),
    Reason: text.describe("Why it ended so, where the exit codes cannot say."),
  })
  .meta({ id: "Outcome" });

export const outcomeCountsSchema = z.object({
  Succeeded: number,
  Failed: number,
  TimedOut: number,
  Stopped: number,
  Skipped: number,
});

export type OutcomeReply = z.infer<typeof outcomeSchema>;
export type OutcomeCountsReply = z.infer<typeof outcomeCountsSchema>;
