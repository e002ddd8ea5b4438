import { SECOND_NS } from "../../../model/job/duration.ts";
import { ValueError } from "../../error.ts";
import {
  type BlockSchema,
  duration,
  flag,
  freeform,
  integer,
  listOf,
  many,
  one,
  text,
  textMap,
  texts,
  withoutEmpty,
} from "../schema.ts";
import { CONSUL, IDENTITY, SECRET, VAULT } from "./credentials.ts";
import { AFFINITY, CONSTRAINT } from "./placement.ts";
import { RESTART } from "./policies.ts";
import { LOGS, RESOURCES, VOLUME_MOUNT } from "./resources.ts";
import { SERVICE } from "./service.ts";

const ARTIFACT: BlockSchema = {
  fields: {
    source: text("GetterSource"),
    destination: text("RelativeDest"),
    mode: text("GetterMode"),
    options: textMap("GetterOptions"),
    headers: textMap("GetterHeaders"),
    insecure: flag("GetterInsecure"),
    chown: flag(),
  },
};

const CHANGE_SCRIPT: BlockSchema = {
  fields: { command: text(), args: texts(), timeout: duration(), fail_on_error: flag() },
  finish: (script) => ({ Args: [], Timeout: 5 * SECOND_NS, FailOnError: false, ...script }),
};

const TEMPLATE: BlockSchema = {
  fields: {
    source: text("SourcePath"),
    destination: text("DestPath"),
    data: text("EmbeddedTmpl"),
    change_mode: text(),
    change_signal: text(),
    change_script: one(CHANGE_SCRIPT),
    once: flag(),
    splay: duration(),
    perms: text(),
    uid: integer(),
    gid: integer(),
    left_delimiter: text("LeftDelim"),
    right_delimiter: text("RightDelim"),
    env: flag("Envvars"),
    vault_grace: duration(),
    wait: one({ fields: { min: duration(), max: duration() } }),
    error_on_missing_key: flag("ErrMissingKey"),
  },
  finish: (template) => ({
    ChangeMode: "restart",
    Splay: 5 * SECOND_NS,
    Perms: "0644",
    ErrMissingKey: false,
    ...template,
  }),
};

const CSI_PLUGIN: BlockSchema = {
  fields: {
    id: text("ID"),
    type: text(),
    mount_dir: text(),
    stage_publish_base_dir: text(),
    health_timeout: duration(),
  },
};

const RESOURCE_SCALING: BlockSchema = {
  label: "Resource",
  fields: { min: integer(), max: integer(), enabled: flag(), policy: freeform() },
  finish: ({ Resource, ...scaling }) => {
    if (Resource !== "cpu" && Resource !== "mem") throw new ValueError('A task scales either "cpu" or "mem".');
    return { ...scaling, Type: `vertical_${Resource}` };
  },
};

export const TASK: BlockSchema = {
  label: "Name",
  fields: {
    driver: text(),
    user: text(),
    kind: text(),
    leader: flag(),
    kill_timeout: duration(),
    kill_signal: text(),
    shutdown_delay: duration(),
    config: freeform(),
    env: textMap(),
    meta: textMap(),
    lifecycle: one({ fields: { hook: text(), sidecar: flag() } }),
    constraint: many(CONSTRAINT, "Constraints"),
    affinity: many(AFFINITY, "Affinities"),
    resources: one(RESOURCES),
    restart: one(RESTART, "RestartPolicy"),
    logs: one(LOGS, "LogConfig"),
    service: many(SERVICE, "Services"),
    artifact: many(ARTIFACT, "Artifacts"),
    template: many(TEMPLATE, "Templates"),
    volume_mount: many(VOLUME_MOUNT, "VolumeMounts"),
    dispatch_payload: one({ fields: { file: text() } }),
    csi_plugin: one(CSI_PLUGIN, "CSIPluginConfig"),
    scaling: many(RESOURCE_SCALING, "ScalingPolicies"),
    action: many({ label: "Name", fields: { command: text(), args: texts() } }, "Actions"),
    schedule: one({ fields: { cron: one({ fields: { start: text(), end: text(), timezone: text() } }) } }),
    identity: many(IDENTITY, "Identities"),
    secret: many(SECRET, "Secrets"),
    vault: one(VAULT),
    consul: one(CONSUL),
  },
  finish: (task) => {
    const identities = listOf(task.Identities);
    const Identity = identities.find(({ Name }) => !Name || Name === "default");
    return withoutEmpty({ ...task, Identity, Identities: identities.filter((identity) => identity !== Identity) });
  },
};
