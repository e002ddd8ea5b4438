import { DRIVER_NAMES, type DriverName, isDriverName } from "../../model/job/drivers/capabilities.ts";
import type { AgentConfig } from "../config.ts";
import type { Driver, DriverEntry } from "./driver.ts";

const DRIVERS: Record<DriverName, DriverEntry> = {
  docker: {
    onByDefault: true,
    load: async (config) => (await import("./container/docker-driver.ts")).createDockerDriver(config),
  },
  podman: {
    onByDefault: true,
    load: async (config) => (await import("./container/podman-driver.ts")).createPodmanDriver(config),
  },
  raw_exec: {
    onByDefault: false,
    load: async (config) => (await import("./raw-exec/driver.ts")).createRawExecDriver(config.rawExec),
  },
  exec: {
    onByDefault: true,
    load: async (config) => (await import("./sandbox/driver.ts")).createSandboxDriver("exec", config.exec),
  },
  java: {
    onByDefault: true,
    load: async (config) => (await import("./sandbox/driver.ts")).createSandboxDriver("java", config.java),
  },
};

function isEnabled(name: DriverName, { drivers, driverRules }: AgentConfig): boolean {
  if (drivers.length > 0) return drivers.includes(name);
  const { allowed, denied, switches } = driverRules;
  if (denied.includes(name) || (allowed.length > 0 && !allowed.includes(name))) return false;
  return switches[name] ?? DRIVERS[name].onByDefault;
}

export async function loadDrivers(config: AgentConfig): Promise<Map<string, Driver>> {
  const unknown = config.drivers.find((name) => !isDriverName(name));
  if (unknown !== undefined) {
    throw new Error(`there is no driver "${unknown}"; the drivers are ${DRIVER_NAMES.join(", ")}`);
  }
  const drivers = new Map<string, Driver>();
  for (const name of DRIVER_NAMES) {
    if (isEnabled(name, config)) drivers.set(name, await DRIVERS[name].load(config));
  }
  return drivers;
}
