import { block, integer, oneOf, orNull } from "../blocks/fields.ts";
import {
  type ContainerConfig,
  macAddress,
  mountSchema,
  namingShape,
  optionalBytes,
  optionalText,
  sharedShape,
  UNSET_OPTIONS,
} from "./container.ts";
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

const authSchema = block({
  username: optionalText,
  password: optionalText,
  email: optionalText,
  server_address: optionalText,
});

const deviceSchema = block({
  host_path: optionText,
  container_path: optionalText,
  cgroup_permissions: optionText.refine((set) => /^[rwm]+$/.test(set), "may hold only r, w and m").default("rwm"),
});

/** `driver` is another name for `type`. */
const loggingSchema = block({ type: optionalText, driver: optionalText, config: optionMap(optionText) });

const cpusetSchema = optionText.refine((set) => /^\d+(-\d+)?(,\d+(-\d+)?)*$/.test(set), 'must be such as "0-2,5"');

const optionsSchema = block(
  {
    ...sharedShape,
    ...namingShape,
    auth: orNull(optionBlock(authSchema)),
    load: optionalText,
    entrypoint: optionTextList,
    work_dir: optionalText,
    interactive: optionFlag,
    runtime: optionalText,
    healthchecks: orNull(optionBlock(block({ disable: optionFlag }))),
    container_exists_attempts: optionNumber(integer(0)).default(0),
    logging: orNull(optionBlock(loggingSchema)),

    network_aliases: optionTextList,
    mac_address: macAddress,
    advertise_ipv6_address: optionFlag,

    volume_driver: optionalText,
    mount: optionBlocks(mountSchema),
    mounts: optionBlocks(mountSchema),
    devices: optionBlocks(deviceSchema),
    storage_opt: optionMap(optionText),
    shm_size: optionalBytes,
    cpuset_cpus: cpusetSchema.default(""),
    memory_hard_limit: optionNumber(integer(0)).default(0),

    group_add: optionTextList,
    cgroupns: oneOf("", "host", "private").default(""),
    pid_mode: optionalText,
    uts_mode: optionalText,
    userns_mode: optionalText,
  },
  { refused: { isolation: "applies only on Windows, and Drover's agent runs on Linux" } },
);

export const dockerConfigSchema = optionsSchema.transform(
  ({ mount, mounts, load, healthchecks, logging, ...same }): ContainerConfig => ({
    ...UNSET_OPTIONS,
    ...same,
    mounts: [...mount, ...mounts],
    archive: load && `local/${load}`,
    disable_healthcheck: healthchecks?.disable ?? false,
    logging: logging && { type: logging.type || logging.driver, config: logging.config },
  }),
);

/** Reads a task's interpolated `Config`, or throws a refusal that names each bad option. */
export function parseDockerConfig(config: unknown): ContainerConfig {
  return parseOptions("docker", dockerConfigSchema, config);
}
