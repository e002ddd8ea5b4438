import * as z from "zod";
import { block, boolean, duration, integer, listOf, mapOf, name, orNull, textMap } from "./fields.ts";
import { consulSchema } from "./identity.ts";
import { networkSchema } from "./network.ts";
import { affinitySchema, constraintSchema, spreadSchema } from "./placement.ts";
import {
  disconnectSchema,
  type MigrateStrategy,
  migrateSchema,
  type ReschedulePolicy,
  type RestartPolicy,
  rescheduleSchema,
  restartSchema,
  type UpdateStrategy,
  updateSchema,
} from "./policies.ts";
import { type Service, serviceSchema } from "./service.ts";
import { ephemeralDiskSchema, volumeRequestSchema } from "./storage.ts";
import { type Task, taskSchema } from "./task.ts";

const scalingSchema = block(
  {
    Min: integer(0).exactOptional(),
    Max: integer(0),
    Enabled: boolean.default(true),
    Policy: mapOf(z.unknown()),
  },
  { dropped: ["ID", "Namespace", "Type", "Target", "CreateIndex", "ModifyIndex"] },
);

export const groupSchema = block(
  {
    Name: name,
    Count: integer(0).exactOptional(),
    Meta: textMap,
    Constraints: listOf(constraintSchema),
    Affinities: listOf(affinitySchema),
    Spreads: listOf(spreadSchema),
    Update: orNull(updateSchema),
    Migrate: orNull(migrateSchema),
    ReschedulePolicy: orNull(rescheduleSchema),
    RestartPolicy: orNull(restartSchema),
    Disconnect: orNull(disconnectSchema),
    Scaling: orNull(scalingSchema),
    EphemeralDisk: ephemeralDiskSchema.prefault({}),
    Volumes: mapOf(volumeRequestSchema),
    Networks: listOf(networkSchema),
    Services: listOf(serviceSchema),
    ShutdownDelay: duration.default(0),
    MaxRunDuration: duration.exactOptional(),
    Consul: orNull(consulSchema),
    Tasks: listOf(taskSchema),
  },
  {
    refused: {
      MaxClientDisconnect: "is replaced by disconnect { lost_after }",
      StopAfterClientDisconnect: "is replaced by disconnect { stop_on_client_after }",
      PreventRescheduleOnLost: "is replaced by disconnect { replace = false }",
    },
  },
);

export type WrittenGroup = z.output<typeof groupSchema>;
export type Scaling = Required<z.output<typeof scalingSchema>>;

type Inherited =
  "Count" | "Update" | "Migrate" | "ReschedulePolicy" | "RestartPolicy" | "Scaling" | "Services" | "Tasks";

export interface TaskGroup extends Omit<WrittenGroup, Inherited> {
  Count: number;
  /** Has the job's merged in. Null for batch and sysbatch jobs. A `MaxParallel` of 0 means no deployments. */
  Update: UpdateStrategy | null;
  /** Null but for service jobs. */
  Migrate: MigrateStrategy | null;
  /** Null for system and sysbatch jobs. */
  ReschedulePolicy: ReschedulePolicy | null;
  RestartPolicy: RestartPolicy;
  Scaling: Scaling | null;
  Services: Service[];
  Tasks: Task[];
}
