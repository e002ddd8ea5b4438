import * as z from "zod";
import { block, integer, listOf, oneOf, orNull } from "../blocks/fields.ts";
import { parseDuration } from "../duration.ts";
import {
  optionBlock,
  optionFlag,
  optionMap,
  optionNumber,
  optionText,
  optionTextList,
  parseOptions,
} from "./options.ts";

// The docker and podman drivers name their options differently. Each is translated into one `ContainerConfig`.

export const optionalText = optionText.default("");
export const optionalBytes = optionNumber(integer(0, Number.MAX_SAFE_INTEGER)).default(0);
export const macAddress = optionText
  .refine((text) => /^[\da-f]{2}([:-][\da-f]{2}){5}$/i.test(text), 'must be an address such as "02:68:b3:29:da:98"')
  .default("");

const volumeOptionsSchema = block({
  no_copy: optionFlag,
  labels: optionMap(optionText),
  driver_config: orNull(optionBlock(block({ name: optionalText, options: optionMap(optionText) }))),
});

export const mountSchema = block({
  type: oneOf("bind", "volume", "tmpfs").default("volume"),
  target: optionText,
  source: optionalText,
  readonly: optionFlag,
  bind_options: orNull(optionBlock(block({ propagation: optionalText }))),
  volume_options: orNull(optionBlock(volumeOptionsSchema)),
  tmpfs_options: orNull(optionBlock(block({ size: optionalBytes, mode: optionNumber(integer(0)).default(0) }))),
});

const ulimitSchema = optionText.refine((limit) => /^-?\d+(:-?\d+)?$/.test(limit), 'must be "limit" or "soft:hard"');

const timeoutSchema = optionText
  .transform(parseDuration)
  .pipe(z.number('must be a duration, such as "5m"').positive("must be longer than zero"));

const securityOptionSchema = optionText.refine(
  (option) => !option.startsWith("credentialspec"),
  "credentialspec applies only on Windows, and Drover's agent runs on Linux",
);

const cfsPeriodSchema = integer(0, 1_000_000).refine((us) => us === 0 || us >= 1000, "must be at least 1000");

/** The options that apply to a whole network namespace. */
export const namingShape = {
  hostname: optionalText,
  dns_servers: optionTextList,
  dns_search_domains: optionTextList,
  dns_options: optionTextList,
  extra_hosts: optionTextList,
};

/** The options that have the same name and meaning in both drivers. */
export const sharedShape = {
  image: optionText,
  force_pull: optionFlag,
  /** In nanoseconds, once read. Null for the node's. */
  image_pull_timeout: orNull(timeoutSchema),
  auth_soft_fail: optionFlag,
  command: optionalText,
  args: optionTextList,
  init: optionFlag,
  tty: optionFlag,
  labels: optionMap(optionText),

  network_mode: optionalText,
  ports: optionTextList,
  port_map: optionMap(optionNumber(integer(1, 65_535))),
  ipv4_address: optionalText,
  ipv6_address: optionalText,
  hostname: namingShape.hostname,
  extra_hosts: namingShape.extra_hosts,

  volumes: optionTextList,
  ulimit: optionMap(ulimitSchema),
  pids_limit: optionNumber(integer(0)).default(0),
  sysctl: optionMap(optionText),
  oom_score_adj: optionNumber(integer(0, 1000)).default(0),
  cpu_hard_limit: optionFlag,
  /** In microseconds. */
  cpu_cfs_period: optionNumber(cfsPeriodSchema).default(0),

  privileged: optionFlag,
  cap_add: optionTextList,
  cap_drop: optionTextList,
  readonly_rootfs: optionFlag,
  security_opt: listOf(securityOptionSchema),
  ipc_mode: optionalText,
};

export type ContainerMount = z.output<typeof mountSchema>;
export type ContainerNaming = z.output<z.ZodObject<typeof namingShape>>;

export interface RegistryLogin {
  readonly username: string;
  readonly password: string;
  readonly email: string;
  readonly server_address: string;
}

export interface ContainerDevice {
  readonly host_path: string;
  readonly container_path: string;
  readonly cgroup_permissions: string;
}

export interface ContainerLogging {
  /** The engine's logging driver, or "" for the usual one. */
  readonly type: string;
  readonly config: Readonly<Record<string, string>>;
}

/** What the drivers name differently, or only one of them has. Names are the docker driver's, where it has one. */
export interface TranslatedOptions extends Omit<ContainerNaming, "hostname" | "extra_hosts"> {
  readonly auth: RegistryLogin | null;
  readonly tls_verify: boolean;
  /** A file that holds the image, from the task's folder. With one, `image` may be "" for whichever it holds. */
  readonly archive: string;
  readonly platform: { readonly os: string; readonly arch: string; readonly variant: string } | null;
  readonly entrypoint: readonly string[];
  readonly work_dir: string;
  readonly init_path: string;
  readonly interactive: boolean;
  readonly runtime: string;
  readonly disable_healthcheck: boolean;
  readonly container_exists_attempts: number;
  readonly logging: ContainerLogging | null;
  readonly network_aliases: readonly string[];
  readonly mac_address: string;
  readonly advertise_ipv6_address: boolean;
  readonly volume_driver: string;
  readonly mounts: readonly ContainerMount[];
  /** Each is `path` or `path:options`. */
  readonly tmpfs: readonly string[];
  readonly devices: readonly ContainerDevice[];
  readonly storage_opt: Readonly<Record<string, string>>;
  readonly shm_size: number;
  readonly cpuset_cpus: string;
  /** In MB. */
  readonly memory_hard_limit: number;
  /** In bytes, as is the next, which counts memory and swap together and is -1 for no limit. */
  readonly memory_reservation: number;
  readonly memory_swap: number;
  readonly memory_swappiness: number | null;
  readonly group_add: readonly string[];
  readonly cgroupns: string;
  readonly pid_mode: string;
  readonly uts_mode: string;
  readonly userns_mode: string;
}

export type ContainerConfig = z.output<z.ZodObject<typeof sharedShape>> & TranslatedOptions;

export const UNSET_OPTIONS: TranslatedOptions = {
  auth: null,
  tls_verify: true,
  archive: "",
  platform: null,
  entrypoint: [],
  work_dir: "",
  init_path: "",
  interactive: false,
  runtime: "",
  disable_healthcheck: false,
  container_exists_attempts: 0,
  logging: null,
  dns_servers: [],
  dns_search_domains: [],
  dns_options: [],
  network_aliases: [],
  mac_address: "",
  advertise_ipv6_address: false,
  volume_driver: "",
  mounts: [],
  tmpfs: [],
  devices: [],
  storage_opt: {},
  shm_size: 0,
  cpuset_cpus: "",
  memory_hard_limit: 0,
  memory_reservation: 0,
  memory_swap: 0,
  memory_swappiness: null,
  group_add: [],
  cgroupns: "",
  pid_mode: "",
  uts_mode: "",
  userns_mode: "",
};

/** Reads only the labels of the ports that a task publishes, which a group's network must leave to it. */
export function parsePortLabels(driver: string, config: unknown): string[] {
  const shape = z.object({ ports: sharedShape.ports, port_map: sharedShape.port_map });
  const { ports, port_map } = parseOptions(driver, shape, config);
  return [...ports, ...Object.keys(port_map)];
}

/** Reads only the hostname and resolver options, which a group's network needs before its tasks start. */
export function parseNaming(driver: string, config: unknown): ContainerNaming {
  return parseOptions(driver, z.object(namingShape), config);
}
