import type { DockerConfig } from "../../../model/job/drivers/docker.ts";
import { Refusal } from "../../../model/refusal.ts";
import type { DockerSettings } from "../../config.ts";

/** Docker's defaults without NET_RAW, which lets a container forge its neighbours' packets. */
export const ORDINARY_CAPABILITIES = [
  "AUDIT_WRITE",
  "CHOWN",
  "DAC_OVERRIDE",
  "FOWNER",
  "FSETID",
  "KILL",
  "MKNOD",
  "NET_BIND_SERVICE",
  "SETFCAP",
  "SETGID",
  "SETPCAP",
  "SETUID",
  "SYS_CHROOT",
];

export function requirePrivileged(settings: DockerSettings, what: string): void {
  if (!settings.allowPrivileged) throw lacksConsent(what, "--docker-allow-privileged");
}

export function requireHostPaths(settings: DockerSettings, what: string): void {
  if (!settings.allowHostPaths) throw lacksConsent(what, "--docker-allow-host-paths");
}

function lacksConsent(what: string, flag: string): Refusal {
  return new Refusal(403, `${what} is not allowed on this node: its agent must run with ${flag}`);
}

/** Refuses the options that would give a task the run of the machine. Mounts are judged in `mounts.ts`. */
export function checkConsent(config: DockerConfig, settings: DockerSettings, allocId: string): void {
  if (config.privileged) requirePrivileged(settings, "privileged mode");
  for (const { host_path } of config.devices) requireHostPaths(settings, `the device "${host_path}"`);
  for (const option of config.security_opt.filter((each) => !/^no-new-privileges([:=]true)?$/.test(each))) {
    requirePrivileged(settings, `security_opt "${option}"`);
  }

  for (const option of ["network_mode", "ipc_mode", "pid_mode", "uts_mode", "userns_mode"] as const) {
    const mode = config[option];
    const joinsSibling = mode.startsWith("container:") && mode.endsWith(`-${allocId}`);
    // A job may already listen on the host's ports, so the host's network is not kept from it.
    const leavesAllocation = (mode === "host" && option !== "network_mode") || (mode.includes(":") && !joinsSibling);
    if (leavesAllocation) requirePrivileged(settings, `${option} "${mode}"`);
  }

  const allowed = new Set([...ORDINARY_CAPABILITIES, ...settings.allowedCapabilities.map(capabilityName)]);
  const lacking = config.cap_add.map(capabilityName).find((name) => !allowed.has(name));
  if (lacking !== undefined && !allowed.has("ALL") && !settings.allowPrivileged) {
    throw lacksConsent(`the capability ${lacking}`, `--docker-allow-cap ${lacking}`);
  }
}

export function capabilities(config: DockerConfig): { CapAdd: string[]; CapDrop: string[] } {
  if (config.privileged) return { CapAdd: [], CapDrop: [] };
  const added = new Set(config.cap_add.map(capabilityName));
  const dropped = new Set(config.cap_drop.map(capabilityName));
  if (!added.has("ALL") && !dropped.has("ALL")) dropped.add("NET_RAW");
  return { CapAdd: [...added], CapDrop: [...dropped].filter((name) => !added.has(name)) };
}

export function capabilityName(written: string): string {
  return written.toUpperCase().replace(/^CAP_/, "");
}
