import * as z from "zod";
import { allocatedResourcesSchema, resourcesSchema } from "./allocation-resources.ts";
import {
  durationNs,
  flag,
  indexes,
  list,
  map,
  number,
  text,
  textList,
  textMap,
  timeNs,
  times,
  timeText,
  unused,
} from "./fields.ts";
import { jobTypeSchema, jobVersionSchema } from "./job.ts";
import { placementMetricsSchema } from "./placement.ts";

export const clientStatusSchema = z.enum(["pending", "running", "complete", "failed", "lost", "unknown"]);

/** Copies of entries in an event's `Details`, which scripts read from fields of their own. */
const eventReasonsSchema = z.object({
  RestartReason: text,
  SetupError: text,
  DriverError: text,
  DownloadError: text,
  KillReason: text,
  FailedSibling: text,
});

const taskEventSchema = eventReasonsSchema.partial().extend({
  Type: text,
  Time: timeNs,
  DisplayMessage: text,
  Message: text,
  Details: textMap,
  FailsTask: flag,
  ExitCode: number,
  Signal: number,
});

const taskStateSchema = z
  .object({
    State: z.enum(["pending", "running", "dead"]),
    Failed: flag,
    Restarts: number,
    LastRestart: timeText.nullable(),
    StartedAt: timeText.nullable(),
    FinishedAt: timeText.nullable(),
    Events: list(taskEventSchema),
  })
  .meta({ id: "TaskState" });

const rescheduleEventSchema = z.object({
  RescheduleTime: timeNs,
  PrevAllocID: text,
  PrevNodeID: text,
  Delay: durationNs,
});

export const allocationStubSchema = z
  .object({
    ID: text,
    EvalID: text,
    Name: text,
    Namespace: text,
    NodeID: text,
    NodeName: text,
    JobID: text,
    JobType: jobTypeSchema,
    JobVersion: number,
    TaskGroup: text,
    DesiredStatus: z.enum(["run", "stop", "evict"]),
    DesiredDescription: text,
    DesiredTransition: z.object({
      Migrate: flag.nullable(),
      Reschedule: unused,
      ForceReschedule: flag.nullable(),
      NoShutdownDelay: flag.nullable(),
    }),
    ClientStatus: clientStatusSchema,
    ClientDescription: text,
    TaskStates: map(taskStateSchema).nullable(),
    DeploymentID: text,
    DeploymentStatus: z
      .object({ Healthy: flag.nullable(), Timestamp: timeText.nullable(), Canary: flag, ModifyIndex: number })
      .nullable(),
    FollowupEvalID: text,
    PreviousAllocation: text,
    NextAllocation: text,
    RescheduleTracker: z.object({ Events: list(rescheduleEventSchema), LastReschedule: text }).nullable(),
    PreemptedAllocations: textList.nullable(),
    PreemptedByAllocation: text,
    ...indexes,
    ...times,
    AllocatedResources: allocatedResourcesSchema.optional().describe("In a list, only with resources=true."),
    // Nomad has none of the fields below.
    Misplaced: text.describe("Why its node no longer fits it; empty if it does."),
    Outdated: flag.describe("It is active, and not of its job's current version."),
    PlaceReason: text,
    RescheduleAt: timeText.nullable(),
  })
  .meta({ id: "AllocationStub" });

export const allocationSchema = allocationStubSchema
  .extend({
    ...resourcesSchema.shape,
    Job: jobVersionSchema.nullable().describe("Null in an event, and once its version has been collected."),
    Metrics: placementMetricsSchema,
    NetworkStatus: z.object({ InterfaceName: text, Address: text, AddressIPv6: text, DNS: unused }),
    AllocModifyIndex: number,
  })
  .meta({ id: "Allocation" });

export const allocationStoppedSchema = z.object({ EvalID: text, Index: number });

export type EventReason = keyof z.infer<typeof eventReasonsSchema>;
export type TaskEventReply = z.infer<typeof taskEventSchema>;
export type TaskStateReply = z.infer<typeof taskStateSchema>;
export type RescheduleEvent = z.infer<typeof rescheduleEventSchema>;
export type AllocationStub = z.infer<typeof allocationStubSchema>;
export type AllocationReply = z.infer<typeof allocationSchema>;
