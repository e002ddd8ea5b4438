import * as z from "zod";
import {
  block,
  flag,
  integer,
  listOf,
  name,
  oneOf,
  orNull,
  requiredText,
  text,
  textList,
  textMap,
} from "./blocks/fields.ts";
import { groupSchema, type TaskGroup } from "./blocks/group.ts";
import { afterSchema, parameterizedSchema, periodicSchema } from "./blocks/launch.ts";
import { affinitySchema, constraintSchema, spreadSchema } from "./blocks/placement.ts";
import { migrateSchema, rescheduleSchema, updateSchema } from "./blocks/policies.ts";

export type { Artifact, ChangeScript, Template } from "./blocks/files.ts";
export type { Scaling, TaskGroup } from "./blocks/group.ts";
export type { WorkloadIdentity } from "./blocks/identity.ts";
export type { AfterCondition, ParameterizedConfig, PeriodicConfig } from "./blocks/launch.ts";
export type { DnsConfig, Network, Port } from "./blocks/network.ts";
export type { Affinity, Constraint, Spread, SpreadTarget } from "./blocks/placement.ts";
export type {
  DisconnectStrategy,
  MigrateStrategy,
  ReschedulePolicy,
  RestartPolicy,
  UpdateStrategy,
} from "./blocks/policies.ts";
export type { Secret } from "./blocks/secret.ts";
export type { CheckRestart, Service, ServiceCheck } from "./blocks/service.ts";
export type { EphemeralDisk, VolumeMount, VolumeRequest } from "./blocks/storage.ts";
export type { Action, DeviceRequest, Lifecycle, LogConfig, Resources, Task } from "./blocks/task.ts";

const uiSchema = block({ Description: text, Links: listOf(block({ Label: text, Url: text })) });

/** A job as it is submitted, in the shape of Nomad's JSON API. Durations are nanoseconds. */
export const jobSchema = block(
  {
    ID: name,
    Name: name.default(""),
    Namespace: requiredText.default("default"),
    Region: requiredText.default("global"),
    Type: oneOf("service", "batch", "system", "sysbatch").default("service"),
    Priority: integer(0, 100).default(0),
    AllAtOnce: flag,
    Datacenters: textList,
    NodePool: requiredText.default("default"),
    Constraints: listOf(constraintSchema),
    Affinities: listOf(affinitySchema),
    Spreads: listOf(spreadSchema),
    Meta: textMap,
    Update: orNull(updateSchema),
    Migrate: orNull(migrateSchema),
    Reschedule: orNull(rescheduleSchema),
    Periodic: orNull(periodicSchema),
    ParameterizedJob: orNull(parameterizedSchema),
    After: z.array(afterSchema, "must be a list").optional(),
    UI: orNull(uiSchema),
    TaskGroups: listOf(groupSchema),
    Stop: flag,
    ParentID: text,
    Dispatched: flag,
    DispatchIdempotencyToken: text,
    Payload: orNull(z.base64("must be base64")),
  },
  {
    dropped: [
      "Version",
      "VersionTag",
      "Author",
      "Status",
      "StatusDescription",
      "Outcome",
      "Stable",
      "SubmitTime",
      "CreateIndex",
      "ModifyIndex",
      "JobModifyIndex",
      "DispatchedKeys",
      "NomadTokenID",
      "ConsulToken",
      "VaultToken",
    ],
    refused: {
      Multiregion: "multiregion jobs are not supported; submit the job to each region",
      ConsulNamespace: "Consul namespaces are not supported",
      VaultNamespace: "Vault namespaces are not supported",
    },
  },
);

export type WrittenJob = z.output<typeof jobSchema>;
export type JobType = WrittenJob["Type"];

/**
 * A job's specification in canonical form: every default is filled in, and the job's `update`, `migrate` and
 * `reschedule` blocks are merged into its groups. It holds nothing that the server assigns, such as a version.
 */
export interface Job extends Omit<WrittenJob, "Update" | "Migrate" | "Reschedule" | "TaskGroups"> {
  TaskGroups: TaskGroup[];
  /** The keys of `Meta` that a dispatch gave. Their values are its own text, and are never interpolated. */
  DispatchedKeys?: string[];
}
