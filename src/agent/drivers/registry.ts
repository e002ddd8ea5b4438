import type { AgentConfig } from "../config.ts";
import type { Driver, DriverEntry } from "./driver.ts";

const DRIVERS = new Map<string, DriverEntry>([
  [
    "docker",
    {
      onByDefault: true,
      load: async (config) => (await import("./docker/docker-driver.ts")).createDockerDriver(config),
    },
  ],
  ["raw_exec", { onByDefault: false, load: async () => (await import("./raw-exec/driver.ts")).rawExec }],
]);

export async function loadDrivers(config: AgentConfig): Promise<Map<string, Driver>> {
  const unknown = config.drivers.find((name) => !DRIVERS.has(name));
  if (unknown !== undefined) {
    throw new Error(`there is no driver "${unknown}"; the drivers are ${[...DRIVERS.keys()].join(" and ")}`);
  }
  const drivers = new Map<string, Driver>();
  for (const [name, entry] of DRIVERS) {
    const enabled = config.drivers.length === 0 ? entry.onByDefault : config.drivers.includes(name);
    if (enabled) drivers.set(name, await entry.load(config));
  }
  return drivers;
}
