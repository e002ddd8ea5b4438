import { existsSync } from "node:fs";
import { NodeDevices } from "../../src/agent/devices/node-devices.ts";
import type { Driver } from "../../src/agent/drivers/driver.ts";
import type { AllocOwner, AllocRunner } from "../../src/agent/runner/alloc-runner.ts";

/** As much of an agent as one allocation needs. It has no region, and its tasks use the machine's resolvers. */
export function bareNode(dataDir: string, driver: Driver, allocation: () => AllocRunner, more = {}): AllocOwner {
  return {
    config: { dataDir },
    fingerprint: { id: "node", capacity: { cpuMhz: 1000, cores: 1 }, datacenter: "dc1" },
    region: "global",
    devices: new NodeDevices({ nvidia: null, declared: [] }, dataDir),
    dns: { noteTask: () => {}, forgetTask: () => {}, uses: () => false, obstacleFor: () => undefined },
    drivers: new Map([["raw_exec", driver]]),
    // An allocation saves its last change a moment later, which would bring back a folder that the test has removed.
    allocation: () => (existsSync(dataDir) ? allocation() : undefined),
    isAssigned: () => true,
    progressed: () => {},
    ...more,
  } as unknown as AllocOwner;
}
