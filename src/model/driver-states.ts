import type { NodeStub } from "./replies/node.ts";

/** A node's drivers in one line each, with what keeps any from being simply healthy. */
export function describeDrivers(drivers: NodeStub["Drivers"]): string[] {
  return Object.entries(drivers).map(([name, { Detected, Healthy, HealthDescription }]) => {
    if (!Detected) return `${name} (undetected: ${HealthDescription})`;
    if (!Healthy) return `${name} (unhealthy)`;
    return HealthDescription === "Healthy" ? name : `${name} (${HealthDescription})`;
  });
}
