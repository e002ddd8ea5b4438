import * as z from "zod";
import { countMap, durationNs, list, map, number, text, textList, unused } from "./fields.ts";

// How placing a group went, as evaluations, plans and allocations tell it.

/** Counts are of nodes. */
export const placementMetricsSchema = z.object({
  NodePool: text,
  NodesEvaluated: number,
  NodesInPool: number,
  NodesAvailable: countMap.nullable(),
  NodesFiltered: number,
  ClassFiltered: unused,
  ConstraintFiltered: countMap.nullable(),
  NodesExhausted: number,
  ClassExhausted: unused,
  DimensionExhausted: countMap.nullable(),
  QuotaExhausted: textList.nullable(),
  ResourcesExhausted: map(z.object({ CPU: number, Cores: number, MemoryMB: number })).nullable(),
  Scores: unused,
  ScoreMetaData: list(z.object({ NodeID: text, NormScore: number, Scores: countMap })).nullable(),
  AllocationTime: durationNs,
  CoalescedFailures: number.describe("One less than the number of allocations that found no place."),
});

const failureSchema = placementMetricsSchema.extend({ Summary: text }).meta({ id: "PlacementFailure" });

/** By group. */
export const placementFailuresSchema = map(failureSchema).nullable();

export const desiredUpdatesSchema = z
  .object({
    Ignore: number,
    Place: number,
    Migrate: number,
    Stop: number,
    InPlaceUpdate: number,
    DestructiveUpdate: number,
    Canary: number,
    Preemptions: number,
    Disconnect: number,
    Reconnect: number,
    RescheduleNow: number,
    RescheduleLater: number,
  })
  .meta({ id: "DesiredUpdates" });

export type PlacementMetricsReply = z.infer<typeof placementMetricsSchema>;
export type PlacementFailureReply = z.infer<typeof failureSchema>;
export type PlacementFailures = z.infer<typeof placementFailuresSchema>;
export type DesiredUpdates = z.infer<typeof desiredUpdatesSchema>;
