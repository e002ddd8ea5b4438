// The plugins `raw_exec`, `exec` and `java`, and the settings of `client` that concern them.
import { isAbsolute, resolve } from "node:path";
import ipaddr from "ipaddr.js";
import type { IdRange, NamespaceMode } from "../../../agent/config.ts";
import { HclError, quote, ValueError } from "../../../hcl/error.ts";
import { asBool, asString, mismatch, type Value } from "../../../hcl/values/value.ts";
import { isCapability } from "../../../model/job/drivers/linux-capabilities.ts";
import type { ProcessDriver, ProcessPlugin } from "../options.ts";
import { type Convert, each, option, read, type Setting, type Settings, unused, using } from "../settings.ts";
import { asNames } from "../values.ts";
import { driverSwitch } from "./driver-switch.ts";

function pluginOption<Key extends keyof ProcessPlugin>(
  driver: ProcessDriver,
  key: Key,
  convert: Convert<ProcessPlugin[Key]>,
): Setting {
  return using(convert, (value, options) => {
    const plugins = options.processPlugins;
    options.processPlugins = { ...plugins, [driver]: { ...plugins?.[driver], [key]: value } };
  });
}

function asIdRanges(value: Value): IdRange[] {
  return asNames(typeof value === "number" ? `${value}` : value).map((range) => {
    const [, first, last = first] = /^(\d+)(?:\s*-\s*(\d+))?$/.exec(range) ?? [];
    if (first === undefined || Number(first) > Number(last)) throw mismatch('ids such as "0,10-15"', value);
    return { first: Number(first), last: Number(last) };
  });
}

function asMode(value: Value): NamespaceMode {
  if (value === "private" || value === "host") return value;
  throw mismatch('"private" or "host"', value);
}

function asCapabilities(value: Value): string[] {
  const names = asNames(value);
  const unknown = names.find((name) => !isCapability(name));
  if (unknown !== undefined) throw new ValueError(`${quote(unknown)} is not a Linux capability.`);
  return names;
}

/** As in Nomad, an empty text leaves the default. */
function textLike(isValid: (text: string) => boolean, example: string): Convert<string | undefined> {
  return (value) => {
    const text = asString(value);
    if (text !== "" && !isValid(text)) throw mismatch(example, value);
    return text || undefined;
  };
}

const noPivotRoot: Setting = (written, reading) => {
  if (read(written, asBool)) unused("Bubblewrap always pivots the root.")(written, reading);
};

function deniedIds(driver: ProcessDriver): Settings {
  return {
    denied_host_uids: pluginOption(driver, "deniedUids", asIdRanges),
    denied_host_gids: pluginOption(driver, "deniedGids", asIdRanges),
  };
}

export function sandboxPlugin(driver: "exec" | "java"): Settings {
  return {
    default_pid_mode: pluginOption(driver, "defaultPidMode", asMode),
    default_ipc_mode: pluginOption(driver, "defaultIpcMode", asMode),
    allow_host_modes: pluginOption(driver, "allowsHostModes", asBool),
    allow_caps: pluginOption(driver, "allowedCapabilities", asCapabilities),
    no_pivot_root: noPivotRoot,
    ...deniedIds(driver),
  };
}

export const RAW_EXEC: Settings = {
  enabled: driverSwitch("raw_exec"),
  denied_envvars: pluginOption("raw_exec", "deniedVariables", asNames),
  ...deniedIds("raw_exec"),
};

const shownPath: Setting = (written, { options }) => {
  const target = resolve("/", read(written, asString));
  if (!isAbsolute(written.name)) throw new HclError(written.at, `${written.path} must name an absolute path.`);
  if (/^\/($|(alloc|local|secrets|proc|dev|sys)(\/|$))/.test(target)) {
    throw new HclError(written.at, `${written.path} cannot be shown at ${target}, which the sandbox needs.`);
  }
  options.chrootEnv = { ...options.chrootEnv, [written.name]: target };
};

const asCgroupPath = textLike((path) => /^\/?\w[\w.-]*(\/\w[\w.-]*)*$/.test(path), 'a cgroup such as "drover.slice"');

export const PROCESS_CLIENT: Settings = {
  chroot_env: each(shownPath),
  cgroup_parent: option("cgroupParent", (value) => asCgroupPath(value)?.replace(/^\//, "")),
  cni_path: option(
    "cniPath",
    textLike((paths) => paths.split(":").every(isAbsolute), "absolute paths"),
  ),
  bridge_network_name: option(
    "bridgeName",
    textLike((name) => /^\w[\w.-]{0,14}$/.test(name), "an interface's name"),
  ),
  bridge_network_subnet: option(
    "bridgeSubnet",
    textLike((range) => ipaddr.IPv4.isValidCIDR(range), 'a range such as "172.26.80.0/20"'),
  ),
};
