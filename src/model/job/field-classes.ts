import type { Job, Resources, Task, TaskGroup } from "./job.ts";
import { sidecarSetup } from "./sidecars.ts";

/**
 * What a change to a field means for an allocation that is already running.
 * - restart: its tasks saw the old value when they started, so it is replaced.
 * - live: it is updated in place.
 * - placement: it is updated in place if its node still fits, and moves otherwise.
 */
export type FieldClass = "restart" | "live" | "placement";

/** A block has one class, or a class for each of its fields where they differ. */
type Classes<Block> = {
  readonly [Field in keyof Block]-?: Block[Field] extends readonly unknown[]
    ? FieldClass
    : FieldClass | (Block[Field] extends object ? Classes<Block[Field]> : never);
};

const RESOURCES = {
  CPU: "restart",
  Cores: "restart",
  MemoryMB: "restart",
  MemoryMaxMB: "restart",
  SecretsMB: "restart",
  DiskMB: "live",
  IOPS: "live",
  Networks: "restart",
  Devices: "restart",
} as const satisfies Classes<Resources>;

const TASK: Classes<Task> = {
  Name: "restart",
  Driver: "restart",
  User: "restart",
  Config: "restart",
  Env: "restart",
  Meta: "restart",
  Constraints: "placement",
  Affinities: "placement",
  Resources: RESOURCES,
  RestartPolicy: "live",
  Lifecycle: "restart",
  Leader: "live",
  KillTimeout: "live",
  KillSignal: "live",
  ShutdownDelay: "live",
  LogConfig: { MaxFiles: "live", MaxFileSizeMB: "live", Disabled: "restart" },
  Services: "live",
  Templates: "restart",
  Artifacts: "restart",
  VolumeMounts: "restart",
  DispatchPayload: "restart",
  Identity: "restart",
  Identities: "restart",
  Vault: "restart",
  Secrets: "restart",
  Actions: "live",
  Consul: "live",
};

const GROUP: Classes<Omit<TaskGroup, "Tasks">> = {
  Name: "restart",
  Count: "live",
  Meta: "restart",
  Constraints: "placement",
  Affinities: "placement",
  Spreads: "placement",
  Update: "live",
  Migrate: "live",
  ReschedulePolicy: "live",
  RestartPolicy: "live",
  Disconnect: "live",
  Scaling: "live",
  MaxRunDuration: "live",
  EphemeralDisk: "restart",
  Volumes: "restart",
  Networks: "restart",
  Services: "live",
  ShutdownDelay: "live",
  Consul: "live",
};

const JOB: Classes<Omit<Job, "TaskGroups">> = {
  ID: "restart",
  Name: "restart",
  Namespace: "restart",
  Region: "live",
  Type: "restart",
  Priority: "live",
  AllAtOnce: "live",
  Datacenters: "placement",
  NodePool: "placement",
  Constraints: "placement",
  Affinities: "placement",
  Spreads: "placement",
  Meta: "restart",
  Periodic: "live",
  ParameterizedJob: "live",
  After: "live",
  UI: "live",
  Stop: "live",
  ParentID: "restart",
  Dispatched: "live",
  DispatchIdempotencyToken: "live",
  DispatchedKeys: "restart",
  Payload: "restart",
};

/** A job's groups and a group's tasks are matched by name, and compared under their own tables. */
export const FIELD_CLASSES = { job: JOB, group: GROUP, task: TASK };

export interface ClassTable {
  readonly [field: string]: FieldClass | ClassTable;
}

/** Why a group's allocations cannot be updated in place from one version to another, or null if they can. */
export function restartReason(from: Job, to: Job, groupName: string): string | null {
  if (from === to) return null;
  const before = from.TaskGroups.find((group) => group.Name === groupName);
  const after = to.TaskGroups.find((group) => group.Name === groupName);
  if (!before || !after) return `group "${groupName}" ${before ? "removed" : "added"}`;

  const removed = before.Tasks.find((old) => !after.Tasks.some((task) => task.Name === old.Name));
  if (removed) return `task "${removed.Name}" removed`;

  // Tasks see only the merged Meta, so a key that moves between levels, or changes under an override, restarts nothing.
  const jobField = firstRestartField(JOB, { ...from, Meta: null }, { ...to, Meta: null });
  if (jobField) return `job: ${jobField} changed`;
  const groupField = firstRestartField(GROUP, { ...before, Meta: null }, { ...after, Meta: null });
  if (groupField) return `group "${groupName}": ${groupField} changed`;
  // The rest of a service is live.
  if (!sameValue(sidecarSetup(before), sidecarSetup(after))) return `group "${groupName}": Connect changed`;

  for (const task of after.Tasks) {
    const old = before.Tasks.find(({ Name }) => Name === task.Name);
    if (!old) return `task "${task.Name}" added`;
    const taskField = firstRestartField(TASK, withMergedMeta(from, before, old), withMergedMeta(to, after, task));
    if (taskField) return `task "${task.Name}": ${taskField} changed`;
  }
  return null;
}

/** Whether submitting `b` over `a` changes nothing. The order of a map's keys never matters. */
export function sameSpec(a: Job, b: Job): boolean {
  return sameValue(a, b);
}

function withMergedMeta(job: Job, group: TaskGroup, task: Task): Task {
  return { ...task, Meta: { ...job.Meta, ...group.Meta, ...task.Meta } };
}

function firstRestartField(classes: ClassTable, before: object, after: object): string | null {
  for (const [field, fieldClass] of Object.entries(classes)) {
    const [old, current] = [Reflect.get(before, field), Reflect.get(after, field)];
    if (typeof fieldClass === "object") {
      const part = firstRestartField(fieldClass, old, current);
      if (part) return `${field}.${part}`;
    } else if (fieldClass === "restart" && !sameValue(old, current)) {
      return field;
    }
  }
  return null;
}

export function sameValue(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return false;
  const keys = Object.keys(a);
  if (Array.isArray(a) !== Array.isArray(b) || keys.length !== Object.keys(b).length) return false;
  return keys.every((key) => Object.hasOwn(b, key) && sameValue(Reflect.get(a, key), Reflect.get(b, key)));
}
