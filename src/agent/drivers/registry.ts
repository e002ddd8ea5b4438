import { DRIVER_NAMES, type DriverName, isDriverName } from "../../model/job/drivers/capabilities.ts";
import type { AgentConfig } from "../config.ts";
import type { Driver, DriverEntry } from "./driver.ts";

const DRIVERS: Record<DriverName, DriverEntry> = {
  docker: {
    onByDefault: true,
    load: async (config) => (await import("./docker/docker-driver.ts")).createDockerDriver(config),
  },
  raw_exec: { onByDefault: false, load: async () => (await import("./raw-exec/driver.ts")).rawExec },
};

export async function loadDrivers(config: AgentConfig): Promise<Map<string, Driver>> {
  const unknown = config.drivers.find((name) => !isDriverName(name));
  if (unknown !== undefined) {
    throw new Error(`there is no driver "${unknown}"; the drivers are ${DRIVER_NAMES.join(" and ")}`);
  }
  const drivers = new Map<string, Driver>();
  for (const name of DRIVER_NAMES) {
    const { onByDefault, load } = DRIVERS[name];
    const enabled = config.drivers.length === 0 ? onByDefault : config.drivers.includes(name);
    if (enabled) drivers.set(name, await load(config));
  }
  return drivers;
}
