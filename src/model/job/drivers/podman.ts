import * as z from "zod";
import { block, integer, listOf, orNull } from "../blocks/fields.ts";
import {
  type ContainerConfig,
  type ContainerDevice,
  macAddress,
  optionalText,
  sharedShape,
  UNSET_OPTIONS,
} from "./container.ts";
import {
  optionBlock,
  optionBoolean,
  optionMap,
  optionNumber,
  optionText,
  optionTextList,
  parseOptions,
} from "./options.ts";

const SIZE = /^(?<count>\d+)(?<unit>[bkmg]?)$/i;
const SIZE_MESSAGE = 'must be a size, such as "100m"';
const DEVICE = /^(?<host>\/[^:]+)(?::(?<inside>\/[^:]+))?(?::(?<permissions>[rwm]+))?$/;
const ARCHIVE = /^(?:oci|docker)-archive:(?<path>[^:]+)(?::(?<name>.+))?$/;

function bytesOf(size: string): number {
  const { count, unit } = SIZE.exec(size)?.groups ?? {};
  return Number(count) * 1024 ** "bkmg".indexOf(unit?.toLowerCase() || "b");
}

function deviceOf(written: string): ContainerDevice {
  const { host = "", inside = "", permissions = "rwm" } = DEVICE.exec(written)?.groups ?? {};
  return { host_path: host, container_path: inside, cgroup_permissions: permissions };
}

function imageOf(written: string): Pick<ContainerConfig, "image" | "archive"> {
  const { path, name = "" } = ARCHIVE.exec(written)?.groups ?? {};
  return path ? { image: name, archive: path } : { image: written.replace(/^docker:\/\//, ""), archive: "" };
}

const isIpv6 = (address: string): boolean => address.includes(":");

const sizeSchema = optionText.transform(bytesOf).pipe(z.number(SIZE_MESSAGE));
const swapSchema = optionText.transform((size) => (size === "-1" ? -1 : bytesOf(size))).pipe(z.number(SIZE_MESSAGE));

const deviceSchema = optionText
  .refine((written) => DEVICE.test(written), "must be of the form HOST[:CONTAINER][:PERMISSIONS]")
  .transform(deviceOf);

const authSchema = block({
  username: optionalText,
  password: optionalText,
  tls_verify: optionBoolean.default(true),
});

const optionsSchema = block({
  ...sharedShape,
  auth: orNull(optionBlock(authSchema)),
  os: optionalText,
  arch: optionalText,
  variant: optionalText,
  /** Which of the node's Podman services runs the task. The agent reads it before any other option. */
  socket: optionalText,
  entrypoint: z.preprocess((value) => (typeof value === "string" ? [value] : value), optionTextList),
  working_dir: optionalText,
  init_path: optionalText,
  logging: orNull(optionBlock(block({ driver: optionalText, options: optionMap(optionText) }))),

  static_ips: optionTextList,
  static_mac: macAddress,

  tmpfs: optionTextList,
  devices: listOf(deviceSchema),
  shm_size: sizeSchema.default(0),
  memory_reservation: sizeSchema.default(0),
  memory_swap: swapSchema.default(0),
  memory_swappiness: orNull(optionNumber(integer(0, 100))),

  userns: optionalText,
  apparmor_profile: optionalText,
  selinux_opts: optionTextList,
});

type PodmanOptions = z.output<typeof optionsSchema>;

function addressesOf({ ipv4_address, ipv6_address, static_ips }: PodmanOptions): [string[], string[]] {
  const ipv4 = new Set([ipv4_address, ...static_ips.filter((address) => !isIpv6(address))]);
  const ipv6 = new Set([ipv6_address, ...static_ips.filter(isIpv6)]);
  return [[...ipv4].filter(Boolean), [...ipv6].filter(Boolean)];
}

function translate(options: PodmanOptions): ContainerConfig {
  const { auth, os, arch, variant, logging, apparmor_profile, selinux_opts } = options;
  const [[ipv4_address = ""], [ipv6_address = ""]] = addressesOf(options);
  const apparmor = apparmor_profile === "" ? [] : [`apparmor=${apparmor_profile}`];
  return {
    ...UNSET_OPTIONS,
    ...options,
    ...imageOf(options.image),
    auth: auth && { username: auth.username, password: auth.password, email: "", server_address: "" },
    tls_verify: auth?.tls_verify ?? true,
    platform: os || arch || variant ? { os, arch, variant } : null,
    work_dir: options.working_dir,
    logging: logging && { type: logging.driver === "nomad" ? "" : logging.driver, config: logging.options },
    ipv4_address,
    ipv6_address,
    mac_address: options.static_mac,
    userns_mode: options.userns,
    security_opt: [...options.security_opt, ...apparmor, ...selinux_opts.map((option) => `label=${option}`)],
  };
}

export const podmanConfigSchema = optionsSchema.transform((options, context) => {
  if (addressesOf(options).some((family) => family.length > 1)) {
    const message = "may give a container one IPv4 and one IPv6 address";
    context.addIssue({ code: "custom", path: ["static_ips"], message });
  }
  return translate(options);
});

/** Reads a task's interpolated `Config`, or throws a refusal that names each bad option. */
export function parsePodmanConfig(config: unknown): ContainerConfig {
  return parseOptions("podman", podmanConfigSchema, config);
}
