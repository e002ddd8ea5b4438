import type { AgentConfig } from "../../agent/config.ts";
import { type ContainerSettings, DEFAULT_CONTAINER_SETTINGS } from "../../agent/drivers/container/settings.ts";
import type { AgentOptions } from "./options.ts";

/** The flags are the node's consent for both drivers. Those that name things add to what a plugin's block allows. */
function withFlags(fromFiles: Partial<ContainerSettings> | undefined, flags: AgentOptions): ContainerSettings {
  const settings = { ...DEFAULT_CONTAINER_SETTINGS, ...fromFiles };
  return {
    ...settings,
    allowPrivileged: flags.dockerAllowPrivileged ?? settings.allowPrivileged,
    allowHostPaths: flags.dockerAllowHostPaths ?? settings.allowHostPaths,
    allowLoad: flags.dockerAllowLoad ?? settings.allowLoad,
    allowedCapabilities: [...settings.allowedCapabilities, ...(flags.dockerAllowCap ?? [])],
    allowedRuntimes: [...settings.allowedRuntimes, ...(flags.dockerAllowRuntime ?? [])],
    allowedLogDrivers: [...settings.allowedLogDrivers, ...(flags.dockerAllowLogDriver ?? [])],
  };
}

export function containerSettingsOf(options: AgentOptions): Pick<AgentConfig, "docker" | "podman"> {
  const { DOCKER_HOST, CONTAINER_HOST } = process.env;
  const docker = withFlags(options.docker, options);
  const podman = withFlags(options.podman, options);
  return {
    docker: { ...docker, host: docker.host || DOCKER_HOST || null },
    podman: { ...podman, host: podman.host || CONTAINER_HOST || null },
  };
}
