import { resolve } from "node:path";
import type { AgentConfig, SandboxSettings, UserRules } from "../../agent/config.ts";
import { credentialFiles } from "../../agent/drivers/container/credential-files.ts";
import { capabilityName, ORDINARY_CAPABILITIES } from "../../model/job/drivers/linux-capabilities.ts";
import { filesAt } from "./config-paths.ts";
import type { AgentOptions, ProcessDriver } from "./options.ts";

const SYSTEM_FOLDERS = [
  "/bin",
  "/etc",
  "/lib",
  "/lib32",
  "/lib64",
  "/sbin",
  "/usr",
  "/run/resolvconf",
  "/run/systemd/resolve",
];
const CNI_FOLDERS = ["/opt/cni/bin", "/usr/lib/cni", "/usr/libexec/cni"];
const CGROUP_PARENT = "drover.slice";
/** The range after Nomad's, so that both can run on one machine. */
const BRIDGE_SUBNET = "172.26.80.0/20";

function userRulesOf(options: AgentOptions, driver: ProcessDriver): UserRules {
  const { deniedUsers = ["root"], userCheckedDrivers = ["exec", "java"] } = options;
  const { deniedUids = [], deniedGids = [] } = options.processPlugins?.[driver] ?? {};
  return { deniedNames: userCheckedDrivers.includes(driver) ? deniedUsers : [], deniedUids, deniedGids };
}

function hiddenPathsOf({ dataDir, hostVolumesDir, config = [], docker, podman }: AgentOptions): string[] {
  // A file in a folder of settings may be a link to somewhere else.
  const configPaths = config.flatMap((path) => [path, ...filesAt(path)]);
  // Podman's include Docker's.
  const logins = [docker?.authFile, podman?.authFile, ...Object.values(credentialFiles("podman")).flat()];
  const paths = [dataDir, hostVolumesDir, ...logins, ...configPaths];
  return paths.flatMap((path) => (path ? [resolve(path)] : []));
}

function sandboxSettingsOf(options: AgentOptions, driver: "exec" | "java"): SandboxSettings {
  const plugin = options.processPlugins?.[driver] ?? {};
  return {
    cgroupParent: options.cgroupParent ?? CGROUP_PARENT,
    users: userRulesOf(options, driver),
    defaultPidMode: plugin.defaultPidMode ?? "private",
    defaultIpcMode: plugin.defaultIpcMode ?? "private",
    allowsHostModes: plugin.allowsHostModes ?? false,
    allowedCapabilities: plugin.allowedCapabilities?.map(capabilityName) ?? ORDINARY_CAPABILITIES,
    shownPaths: options.chrootEnv ?? Object.fromEntries(SYSTEM_FOLDERS.map((path) => [path, path])),
    hiddenPaths: hiddenPathsOf(options),
    bridge: {
      name: options.bridgeName ?? "drover",
      subnet: options.bridgeSubnet ?? BRIDGE_SUBNET,
      pluginFolders: options.cniPath?.split(":") ?? CNI_FOLDERS,
    },
  };
}

/** The settings of the drivers whose tasks are processes of the node, with Nomad's defaults. */
export function processSettingsOf(options: AgentOptions): Pick<AgentConfig, "rawExec" | "exec" | "java"> {
  return {
    rawExec: {
      cgroupParent: options.cgroupParent ?? CGROUP_PARENT,
      users: userRulesOf(options, "raw_exec"),
      deniedVariables: options.processPlugins?.raw_exec?.deniedVariables ?? [],
    },
    exec: sandboxSettingsOf(options, "exec"),
    java: sandboxSettingsOf(options, "java"),
  };
}
