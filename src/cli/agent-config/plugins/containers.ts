// The plugins `docker` and `nomad-driver-podman`.
import { resolve } from "node:path";
import type { ContainerSettings } from "../../../agent/drivers/container/settings.ts";
import { HclError } from "../../../hcl/error.ts";
import { asBool, asString, mismatch, type Value } from "../../../hcl/values/value.ts";
import { toMs } from "../../../model/job/duration.ts";
import type { AgentOptions } from "../options.ts";
import {
  allUnused,
  block,
  type Convert,
  each,
  fieldsOf,
  read,
  restriction,
  type Setting,
  type Settings,
  unused,
  using,
} from "../settings.ts";
import { asAmount, asDurationNs, asNames } from "../values.ts";

type Plugin = "docker" | "podman";

const asMs = (value: Value): number => toMs(asDurationNs(value));
const asTextOrNull = (value: Value): string | null => asString(value) || null;

function asTimeoutMs(value: Value): number {
  if (asMs(value) <= 0) throw mismatch("a duration longer than zero", value);
  return asMs(value);
}

function asHelper(value: Value): string | null {
  if (asString(value).includes("/")) throw mismatch('a name such as "ecr-login", without a path', value);
  return asTextOrNull(value);
}

function asSelinuxLabel(value: Value): string {
  if (!/^[zZ]?$/.test(asString(value))) throw mismatch('"z" or "Z"', value);
  return asString(value);
}

/** The podman driver's documentation writes its sockets with two slashes, as in `unix://run/podman/podman.sock`. */
function asSocket(value: Value): string | null {
  const written = asString(value);
  if (written === "" || /^(?!unix:)\w+:\/\//.test(written)) return written || null;
  return `unix://${resolve("/", written.replace(/^unix:/, ""))}`;
}

function change(options: Partial<AgentOptions>, plugin: Plugin, changes: Partial<ContainerSettings>): void {
  options[plugin] = { ...options[plugin], ...changes };
}

function set<Key extends keyof ContainerSettings>(
  plugin: Plugin,
  key: Key,
  convert: Convert<ContainerSettings[Key]>,
): Setting {
  return using(convert, (value, options) => change(options, plugin, { [key]: value }));
}

function logging(plugin: Plugin, typeName: string, configName: string): Setting {
  return (written, reading) => {
    const config: Record<string, string> = {};
    const entry: Setting = (option) => {
      config[option.name] = read(option, asString);
    };
    const type = fieldsOf(written, reading, { [typeName]: asString }, { [configName]: each(entry) })[typeName] ?? "";
    change(reading.options, plugin, { logging: { type: type === "nomad" ? "" : type, config } });
  };
}

const socket: Setting = (written, reading) => {
  const { name, socket_path: host } = fieldsOf(written, reading, { name: asString, socket_path: asSocket });
  if (!host) throw new HclError(written.at, `${written.path} needs a socket_path.`);
  change(reading.options, "podman", { sockets: { ...reading.options.podman?.sockets, [name || "default"]: host } });
};

/** Nomad's podman plugin lacks some of these. They mean the same for it as for docker. */
function settingsOf(plugin: Plugin): Settings {
  return {
    allow_privileged: set(plugin, "allowPrivileged", asBool),
    allow_caps: set(plugin, "allowedCapabilities", asNames),
    allow_load: set(plugin, "allowLoad", asBool),
    allow_log_drivers: set(plugin, "allowedLogDrivers", asNames),
    volumes: block({
      enabled: set(plugin, "allowHostPaths", asBool),
      selinuxlabel: set(plugin, "selinuxLabel", asSelinuxLabel),
    }),
    auth: block({ config: set(plugin, "authFile", asTextOrNull), helper: set(plugin, "authHelper", asHelper) }),
    gc: block({
      image: set(plugin, "removesImages", asBool),
      image_delay: set(plugin, "imageDelayMs", asMs),
      container: unused("A container is always removed once its output is in the task's logs."),
      dangling_containers: unused("The agent always removes its own containers of unknown allocations, and no others."),
    }),
    image_pull_timeout: set(plugin, "pullTimeoutMs", asTimeoutMs),
    extra_labels: set(plugin, "extraLabels", asNames),
    disable_log_collection: set(plugin, "collectsLogs", (value) => !asBool(value)),
    pids_limit: set(plugin, "pidsLimit", asAmount),
  };
}

const engineTls = restriction("Drover does not speak TLS to the engine.");

export const DOCKER: Settings = {
  ...settingsOf("docker"),
  endpoint: set("docker", "host", asTextOrNull),
  allow_runtimes: set("docker", "allowedRuntimes", asNames),
  nvidia_runtime: set("docker", "nvidiaRuntime", (value) => asString(value) || "nvidia"),
  logging: logging("docker", "type", "config"),
  tls: block({ cert: engineTls, key: engineTls, ca: engineTls }),
  pull_activity_timeout: unused("A pull ends at image_pull_timeout."),
  ...allUnused(["infra_image", "infra_image_pull_timeout"], "The agent builds the image of a group's network itself."),
};

export const PODMAN: Settings = {
  ...settingsOf("podman"),
  socket_path: set("podman", "host", asSocket),
  socket,
  logging: logging("podman", "driver", "options"),
  recover_stopped: unused("A container that has stopped is replaced."),
  client_http_timeout: unused("A pull ends at image_pull_timeout, and any other call after 2 minutes."),
};

/** The older names of the docker plugin's settings, in `client.options`. */
export const DOCKER_OPTIONS: Settings = {
  "docker.endpoint": set("docker", "host", asTextOrNull),
  "docker.privileged.enabled": set("docker", "allowPrivileged", asBool),
  "docker.volumes.enabled": set("docker", "allowHostPaths", asBool),
  "docker.volumes.selinuxlabel": set("docker", "selinuxLabel", asSelinuxLabel),
  "docker.caps.allowlist": set("docker", "allowedCapabilities", asNames),
  "docker.caps.whitelist": set("docker", "allowedCapabilities", asNames),
  "docker.auth.config": set("docker", "authFile", asTextOrNull),
  "docker.auth.helper": set("docker", "authHelper", asHelper),
  "docker.cleanup.image": set("docker", "removesImages", asBool),
  "docker.cleanup.image.delay": set("docker", "imageDelayMs", asMs),
};
