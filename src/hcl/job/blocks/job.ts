import { ValueError } from "../../error.ts";
import type { Budget } from "../../evaluation/budget.ts";
import {
  type BlockSchema,
  byLabel,
  type Decoded,
  duration,
  flag,
  freeform,
  integer,
  listOf,
  many,
  one,
  requiredInteger,
  text,
  textMap,
  texts,
  withoutEmpty,
} from "../schema.ts";
import { CONSUL, SECRET, VAULT } from "./credentials.ts";
import { AFFINITY, CONSTRAINT, SPREAD } from "./placement.ts";
import { DISCONNECT, MIGRATE, RESCHEDULE, RESTART, UPDATE } from "./policies.ts";
import { NETWORK, VOLUME } from "./resources.ts";
import { SERVICE } from "./service.ts";
import { TASK } from "./task.ts";

const JOB_OR_GROUP_FIELDS = {
  meta: textMap(),
  constraint: many(CONSTRAINT, "Constraints"),
  affinity: many(AFFINITY, "Affinities"),
  spread: many(SPREAD, "Spreads"),
  update: one(UPDATE),
  migrate: one(MIGRATE),
  vault: one(VAULT),
  secret: many(SECRET, "Secrets"),
  task: many(TASK, "Tasks"),
};

const GROUP_SCALING: BlockSchema = {
  fields: { min: integer(), max: requiredInteger(), enabled: flag(), type: text(), policy: freeform() },
  finish: ({ Type = "horizontal", ...scaling }) => {
    if (Type !== "horizontal") throw new ValueError('The type of a group\'s scaling is "horizontal".');
    return { ...scaling, Type };
  },
};

const GROUP: BlockSchema = {
  label: "Name",
  fields: {
    ...JOB_OR_GROUP_FIELDS,
    count: integer(),
    shutdown_delay: duration(),
    max_run_duration: duration(),
    stop_after_client_disconnect: duration(),
    max_client_disconnect: duration(),
    prevent_reschedule_on_lost: flag(),
    disconnect: one(DISCONNECT),
    restart: one(RESTART, "RestartPolicy"),
    reschedule: one(RESCHEDULE, "ReschedulePolicy"),
    ephemeral_disk: one({ fields: { sticky: flag(), migrate: flag(), size: integer("SizeMB") } }),
    network: many(NETWORK, "Networks"),
    service: many(SERVICE, "Services"),
    volume: byLabel(VOLUME, "Volumes"),
    scaling: one(GROUP_SCALING),
    consul: one(CONSUL),
  },
  finish: ({ Vault, Secrets, ...group }, budget) => handDown(group, Vault, Secrets, budget),
};

const PERIODIC: BlockSchema = {
  fields: { enabled: flag(), cron: text("Spec"), crons: texts("Specs"), prohibit_overlap: flag(), time_zone: text() },
  finish: (periodic) => ("Spec" in periodic || "Specs" in periodic ? { ...periodic, SpecType: "cron" } : periodic),
};

const PARAMETERIZED: BlockSchema = {
  fields: { payload: text(), meta_required: texts(), meta_optional: texts(), max_running: integer() },
};

const REGION: BlockSchema = {
  label: "Name",
  fields: { count: integer(), datacenters: texts(), node_pool: text(), meta: textMap() },
};

const MULTIREGION: BlockSchema = {
  fields: {
    strategy: one({ fields: { max_parallel: integer(), on_failure: text() } }),
    region: many(REGION, "Regions"),
  },
};

const UI: BlockSchema = {
  fields: { description: text(), link: many({ fields: { label: text(), url: text("URL") } }, "Links") },
};

export const JOB: BlockSchema = {
  label: "Label",
  fields: {
    ...JOB_OR_GROUP_FIELDS,
    id: text("ID"),
    name: text(),
    region: text(),
    namespace: text(),
    type: text(),
    priority: integer(),
    all_at_once: flag(),
    datacenters: texts(),
    node_pool: text(),
    reschedule: one(RESCHEDULE),
    periodic: one(PERIODIC),
    parameterized: one(PARAMETERIZED, "ParameterizedJob"),
    after: many({ fields: { job: text(), outcome: text() } }, "After"),
    multiregion: one(MULTIREGION),
    ui: one(UI, "UI"),
    group: many(GROUP, "TaskGroups"),
  },
  finish: ({ Label, Vault, Secrets, Tasks, TaskGroups, ...job }, budget) => {
    const groupsOfOneTask = listOf(Tasks).map((task) => ({ Name: task.Name, Tasks: [task] }));
    const groups = [...groupsOfOneTask, ...listOf(TaskGroups)].map((group) => handDown(group, Vault, Secrets, budget));
    return { ID: Label, Name: Label, ...job, ...withoutEmpty({ TaskGroups: groups }) };
  },
};

/** In the API only tasks have `vault` and `secret`; on a job or a group they stand for each of its tasks. */
function handDown(group: Decoded, vault: unknown, secrets: unknown, budget: Budget): Decoded {
  if (!vault && !secrets) return group;
  budget.countOutput(Math.max(1, listOf(group.Tasks).length) * JSON.stringify([vault, secrets]).length);
  const tasks = listOf(group.Tasks).map((task) =>
    withoutEmpty({ ...task, Vault: task.Vault ?? vault, Secrets: [...listOf(task.Secrets), ...listOf(secrets)] }),
  );
  return withoutEmpty({ ...group, Tasks: tasks });
}
