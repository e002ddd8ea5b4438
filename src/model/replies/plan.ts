import * as z from "zod";
import { allocationStubSchema } from "./allocation.ts";
import { jobDiffSchema } from "./diff.ts";
import { list, map, number, text, timeText, unused } from "./fields.ts";
import { desiredUpdatesSchema, placementFailuresSchema } from "./placement.ts";
import { plannedVerdictSchema } from "./previews.ts";

export const planSchema = z
  .object({
    JobModifyIndex: number,
    CreatedEvals: unused,
    Diff: jobDiffSchema.nullable().describe("Only if the request asks for it."),
    Annotations: z.object({
      DesiredTGUpdates: map(desiredUpdatesSchema),
      PreemptedAllocs: list(allocationStubSchema).nullable(),
    }),
    FailedTGAllocs: placementFailuresSchema,
    NextPeriodicLaunch: timeText.nullable(),
    Warnings: text,
    Verdicts: list(plannedVerdictSchema),
    Index: number,
  })
  .meta({ id: "Plan" });

export type PlanReply = z.infer<typeof planSchema>;
