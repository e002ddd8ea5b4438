import type { ContainerConfig } from "../../../model/job/drivers/container.ts";
import { capabilityName, ORDINARY_CAPABILITIES } from "../../../model/job/drivers/linux-capabilities.ts";
import { Refusal } from "../../../model/refusal.ts";
import type { ContainerSettings } from "./settings.ts";

/** These write only the engine's own files. The others reach the host's journal, sockets or cloud identity. */
const OWN_LOG_DRIVERS = ["", "json-file", "k8s-file", "local", "none"];
/** Podman's user namespaces that are the container's alone. They may have options, after a colon. */
const OWN_USER_NAMESPACE = /^(auto|keep-id)(:|$)/;

export function requirePrivileged(settings: ContainerSettings, what: string): void {
  if (!settings.allowPrivileged) throw lacksConsent(what, "--docker-allow-privileged");
}

export function requireHostPaths(settings: ContainerSettings, what: string): void {
  if (!settings.allowHostPaths) throw lacksConsent(what, "--docker-allow-host-paths");
}

function lacksConsent(what: string, flag: string): Refusal {
  return new Refusal(403, `${what} is not allowed on this node: its agent must run with ${flag}`);
}

/** Refuses the options that reach into the machine. Mounts are judged in `mounts.ts`. */
export function checkConsent(config: ContainerConfig, settings: ContainerSettings, allocId: string): void {
  for (const what of privilegesOf(config, allocId)) requirePrivileged(settings, what);
  for (const what of hostPathsOf(config)) requireHostPaths(settings, what);

  const { runtime, logging, pids_limit } = config;
  if (runtime !== "" && !settings.allowedRuntimes.includes(runtime)) {
    throw lacksConsent(`the runtime "${runtime}"`, `--docker-allow-runtime ${runtime}`);
  }
  if (settings.pidsLimit > 0 && pids_limit > settings.pidsLimit) {
    throw new Refusal(403, `pids_limit ${pids_limit} is above this node's, which is ${settings.pidsLimit}`);
  }

  // A privileged container could do the rest anyway.
  if (settings.allowPrivileged) return;
  const lacking = config.cap_add.map(capabilityName).find((name) => !isAllowed(name, settings));
  if (lacking !== undefined) throw lacksConsent(`the capability ${lacking}`, `--docker-allow-cap ${lacking}`);
  if (config.archive !== "" && !settings.allowLoad) throw lacksConsent("loading an image", "--docker-allow-load");
  if (logging && ![...OWN_LOG_DRIVERS, ...settings.allowedLogDrivers].includes(logging.type)) {
    throw lacksConsent(`the logging driver "${logging.type}"`, `--docker-allow-log-driver ${logging.type}`);
  }
}

function* privilegesOf(config: ContainerConfig, allocId: string): Generator<string> {
  if (config.privileged) yield "privileged mode";
  // It could name the cores that other tasks have reserved.
  if (config.cpuset_cpus !== "") yield "cpuset_cpus";
  for (const option of config.security_opt) {
    if (!/^no-new-privileges([:=]true)?$/.test(option)) yield `security_opt "${option}"`;
  }
  for (const name of Object.keys(config.storage_opt)) {
    if (name !== "size") yield `storage_opt "${name}"`;
  }
  for (const option of ["network_mode", "ipc_mode", "pid_mode", "uts_mode", "userns_mode", "cgroupns"] as const) {
    const mode = config[option];
    const joinsSibling = mode.startsWith("container:") && mode.endsWith(`-${allocId}`);
    const isOwn = joinsSibling || (option === "userns_mode" && OWN_USER_NAMESPACE.test(mode));
    // A job may already listen on the host's ports, so the host's network is not kept from it.
    if ((mode === "host" && option !== "network_mode") || (mode.includes(":") && !isOwn)) yield `${option} "${mode}"`;
  }
}

function* hostPathsOf(config: ContainerConfig): Generator<string> {
  for (const { host_path } of config.devices) yield `the device "${host_path}"`;
  if (config.volume_driver !== "") yield `the volume driver "${config.volume_driver}"`;
  if (config.init_path !== "") yield `the init_path "${config.init_path}"`;
  // With it Podman writes the log to any file.
  if (Object.keys(config.logging?.config ?? {}).some((name) => /^\s*path\s*(=|$)/i.test(name))) yield "a log's path";
}

export function capabilities(config: ContainerConfig, settings: ContainerSettings): object {
  if (config.privileged) return { CapAdd: [], CapDrop: [] };
  const added = new Set(config.cap_add.map(capabilityName));
  const dropped = new Set(config.cap_drop.map(capabilityName));
  if (!added.has("ALL") && !dropped.has("ALL")) {
    for (const name of ["NET_RAW", ...ORDINARY_CAPABILITIES.filter((each) => !isAllowed(each, settings))]) {
      dropped.add(name);
    }
  }
  return { CapAdd: [...added], CapDrop: [...dropped].filter((name) => !added.has(name)) };
}

function isAllowed(capability: string, { allowedCapabilities }: ContainerSettings): boolean {
  return allowedCapabilities.map(capabilityName).some((name) => name === capability || name === "ALL");
}
