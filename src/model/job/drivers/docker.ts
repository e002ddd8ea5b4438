import { z } from "zod";
import { block, integer, oneOf, orNull } from "../blocks/fields.ts";
import { parseDuration } from "../duration.ts";
import {
  optionBlock,
  optionBlocks,
  optionFlag,
  optionMap,
  optionNumber,
  optionText,
  optionTextList,
  parseOptions,
} from "./options.ts";

const text = optionText.default("");
const bytes = optionNumber(integer(0, Number.MAX_SAFE_INTEGER)).default(0);

const authSchema = block({ username: text, password: text, email: text, server_address: text });

const volumeOptionsSchema = block({
  no_copy: optionFlag,
  labels: optionMap(optionText),
  driver_config: orNull(optionBlock(block({ name: text, options: optionMap(optionText) }))),
});

const mountSchema = block({
  type: oneOf("bind", "volume", "tmpfs").default("volume"),
  target: optionText,
  source: text,
  readonly: optionFlag,
  bind_options: orNull(optionBlock(block({ propagation: text }))),
  volume_options: orNull(optionBlock(volumeOptionsSchema)),
  tmpfs_options: orNull(optionBlock(block({ size: bytes, mode: optionNumber(integer(0)).default(0) }))),
});

const deviceSchema = block({
  host_path: optionText,
  container_path: text,
  cgroup_permissions: optionText.refine((set) => /^[rwm]+$/.test(set), "may hold only r, w and m").default("rwm"),
});

const ulimitSchema = optionText.refine((limit) => /^-?\d+(:-?\d+)?$/.test(limit), 'must be "limit" or "soft:hard"');

const timeoutSchema = optionText
  .transform(parseDuration)
  .pipe(z.number('must be a duration, such as "5m"').positive("must be longer than zero"));

/** The options that apply to a whole network namespace. */
const namingShape = {
  hostname: text,
  dns_servers: optionTextList,
  dns_search_domains: optionTextList,
  dns_options: optionTextList,
  extra_hosts: optionTextList,
};

export const dockerConfigSchema = block({
  image: optionText,
  force_pull: optionFlag,
  /** In nanoseconds, once read. */
  image_pull_timeout: timeoutSchema.prefault("5m"),
  auth: orNull(optionBlock(authSchema)),
  command: text,
  args: optionTextList,
  entrypoint: optionTextList,
  work_dir: text,
  init: optionFlag,
  interactive: optionFlag,
  runtime: text,
  labels: optionMap(optionText),

  network_mode: text,
  ports: optionTextList,
  port_map: optionMap(optionNumber(integer(1, 65_535))),
  network_aliases: optionTextList,
  ipv4_address: text,
  ...namingShape,

  volumes: optionTextList,
  mount: optionBlocks(mountSchema),
  mounts: optionBlocks(mountSchema),
  devices: optionBlocks(deviceSchema),
  shm_size: bytes,
  ulimit: optionMap(ulimitSchema),
  pids_limit: optionNumber(integer(0)).default(0),
  sysctl: optionMap(optionText),

  privileged: optionFlag,
  cap_add: optionTextList,
  cap_drop: optionTextList,
  group_add: optionTextList,
  readonly_rootfs: optionFlag,
  security_opt: optionTextList,
  ipc_mode: text,
  pid_mode: text,
  uts_mode: text,
  userns_mode: text,
}).transform(({ mount, mounts, ...config }) => ({ ...config, mounts: [...mount, ...mounts] }));

export type DockerMount = z.output<typeof mountSchema>;
export type DockerConfig = z.output<typeof dockerConfigSchema>;

/** Reads a task's interpolated `Config`, or throws a refusal that names each bad option. */
export function parseDockerConfig(config: unknown): DockerConfig {
  return parseOptions("docker", dockerConfigSchema, config);
}

export type DockerNaming = z.output<z.ZodObject<typeof namingShape>>;

/** Reads only the hostname and resolver options, which a group's network needs before its tasks start. */
export function parseDockerNaming(config: unknown): DockerNaming {
  return parseOptions("docker", z.object(namingShape), config);
}
