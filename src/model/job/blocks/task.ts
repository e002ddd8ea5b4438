import * as z from "zod";
import { SECOND_NS } from "../duration.ts";
import { NO_CSI } from "../volume-requests.ts";
import {
  block,
  boolean,
  duration,
  flag,
  integer,
  listOf,
  mapOf,
  name,
  oneOf,
  orNull,
  requiredText,
  text,
  textList,
  textMap,
} from "./fields.ts";
import { artifactSchema, templateSchema } from "./files.ts";
import { consulSchema, identitySchema, vaultSchema } from "./identity.ts";
import { networkSchema } from "./network.ts";
import { affinitySchema, constraintSchema } from "./placement.ts";
import { type RestartPolicy, restartSchema } from "./policies.ts";
import { secretSchema } from "./secret.ts";
import { type Service, serviceSchema } from "./service.ts";
import { volumeMountSchema } from "./storage.ts";

const DEFAULT_CPU_MHZ = 100;

const deviceSchema = block({
  Name: requiredText,
  Count: integer(0).default(1),
  Constraints: listOf(constraintSchema),
  Affinities: listOf(affinitySchema),
});

const resourcesSchema = block(
  {
    CPU: integer(0).exactOptional(),
    Cores: integer(0).default(0),
    MemoryMB: integer(10).default(300),
    /** 0 means the same as MemoryMB, and -1 no limit. */
    MemoryMaxMB: integer(-1).default(0),
    SecretsMB: integer(0).default(0),
    DiskMB: integer(0).default(0),
    IOPS: integer(0).default(0),
    Networks: listOf(networkSchema),
    Devices: listOf(deviceSchema),
  },
  { refused: { NUMA: "NUMA placement is not supported" } },
).transform(({ CPU, ...rest }) => ({ CPU: CPU ?? (rest.Cores > 0 ? 0 : DEFAULT_CPU_MHZ), ...rest }));

const logConfigSchema = block({
  MaxFiles: integer(1).default(10),
  MaxFileSizeMB: integer(1).default(10),
  Disabled: flag,
  Enabled: boolean.default(true),
}).transform(({ Enabled, ...logs }) => ({ ...logs, Disabled: logs.Disabled || !Enabled }));

const lifecycleSchema = block({ Hook: oneOf("prestart", "poststart", "poststop"), Sidecar: flag });

const actionSchema = block({ Name: requiredText, Command: requiredText, Args: textList });

export const taskSchema = block(
  {
    Name: name,
    Driver: requiredText,
    User: text,
    /** As written, before interpolation. `drivers/` reads it into a driver's own type. */
    Config: mapOf(z.unknown()),
    Env: textMap,
    Meta: textMap,
    Constraints: listOf(constraintSchema),
    Affinities: listOf(affinitySchema),
    Resources: resourcesSchema.prefault({}),
    RestartPolicy: orNull(restartSchema),
    Lifecycle: orNull(lifecycleSchema),
    Leader: flag,
    KillTimeout: duration.default(5 * SECOND_NS),
    KillSignal: requiredText.toUpperCase().default(""),
    ShutdownDelay: duration.default(0),
    LogConfig: logConfigSchema.prefault({}),
    Services: listOf(serviceSchema),
    Templates: listOf(templateSchema),
    Artifacts: listOf(artifactSchema),
    VolumeMounts: listOf(volumeMountSchema),
    DispatchPayload: orNull(block({ File: text })),
    Identity: orNull(identitySchema),
    Identities: listOf(identitySchema),
    Vault: orNull(vaultSchema),
    Consul: orNull(consulSchema),
    Secrets: z.array(secretSchema, "must be a list").optional(),
    Actions: z.array(actionSchema, "must be a list").optional(),
  },
  {
    refused: {
      CSIPluginConfig: `csi_plugin: ${NO_CSI}`,
      Kind: "a task cannot be a sidecar or a gateway; give the group's service a sidecar_service",
      ScalingPolicies: "scaling of a task's resources is not supported",
      Schedule: "task schedules are not supported; use a periodic job",
    },
  },
);

export type Action = z.output<typeof actionSchema>;
export type DeviceRequest = z.output<typeof deviceSchema>;
export type Resources = z.output<typeof resourcesSchema>;
export type LogConfig = z.output<typeof logConfigSchema>;
export type Lifecycle = z.output<typeof lifecycleSchema>;
export type WrittenTask = z.output<typeof taskSchema>;

export interface Task extends Omit<WrittenTask, "RestartPolicy" | "Services"> {
  /** Has the group's merged in. */
  RestartPolicy: RestartPolicy;
  Services: Service[];
}
