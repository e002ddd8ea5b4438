import { type BlockSchema, flag, integer, listOf, many, one, text, textMap, texts, withoutEmpty } from "../schema.ts";
import { AFFINITY, CONSTRAINT } from "./placement.ts";

const PORT: BlockSchema = {
  label: "Label",
  fields: { static: integer("Value"), to: integer(), host_network: text(), ignore_collision: flag() },
};

export const NETWORK: BlockSchema = {
  fields: {
    mode: text(),
    device: text(),
    cidr: text("CIDR"),
    ip: text("IP"),
    mbits: integer("MBits"),
    hostname: text(),
    dns: one({ fields: { servers: texts(), searches: texts(), options: texts() } }, "DNS"),
    cni: one({ fields: { args: textMap() } }, "CNI"),
    port: many(PORT, "Ports"),
  },
  finish: ({ Ports, ...network }) =>
    withoutEmpty({
      ...network,
      ReservedPorts: listOf(Ports).filter((port) => port.Value),
      DynamicPorts: listOf(Ports).filter((port) => !port.Value),
    }),
};

const DEVICE: BlockSchema = {
  label: "Name",
  fields: { count: integer(), constraint: many(CONSTRAINT, "Constraints"), affinity: many(AFFINITY, "Affinities") },
};

export const RESOURCES: BlockSchema = {
  fields: {
    cpu: integer("CPU"),
    cores: integer(),
    memory: integer("MemoryMB"),
    memory_max: integer("MemoryMaxMB"),
    disk: integer("DiskMB"),
    secrets: integer("SecretsMB"),
    iops: integer("IOPS"),
    network: many(NETWORK, "Networks"),
    device: many(DEVICE, "Devices"),
    numa: one({ fields: { affinity: text(), devices: texts() } }, "NUMA"),
  },
};

export const VOLUME: BlockSchema = {
  label: "Name",
  fields: {
    type: text(),
    source: text(),
    read_only: flag(),
    sticky: flag(),
    access_mode: text(),
    attachment_mode: text(),
    per_alloc: flag(),
    mount_options: one({ fields: { fs_type: text("FSType"), mount_flags: texts() } }),
  },
};

export const VOLUME_MOUNT: BlockSchema = {
  fields: {
    volume: text(),
    destination: text(),
    read_only: flag(),
    propagation_mode: text(),
    selinux_label: text("SELinuxLabel"),
  },
};

export const LOGS: BlockSchema = {
  fields: { max_files: integer(), max_file_size: integer("MaxFileSizeMB"), enabled: flag(), disabled: flag() },
};
