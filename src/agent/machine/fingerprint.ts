import { statfsSync } from "node:fs";
import os from "node:os";
import { NOMAD_VERSION } from "../../model/nomad-version.ts";
import type { NodeFingerprint } from "../../model/protocol/registration.ts";
import { BYTES_PER_MB } from "../../model/units.ts";
import type { AgentConfig } from "../config.ts";
import type { Driver } from "../drivers/driver.ts";
import { readText } from "../files/state-file.ts";
import { log } from "../log.ts";
import { allowedCores } from "./cores.ts";

const UNKNOWN_CORE_MHZ = 1000;
const GO_ARCHITECTURES = new Map([
  ["x64", "amd64"],
  ["ia32", "386"],
  ["ppc64", "ppc64le"],
]);

/** The first address of the interface that has the default route, read from the kernel's table. */
function defaultAddress(): string {
  const routed = /^(\S+)\t00000000\t/m.exec(readText("/proc/net/route") ?? "")?.[1] ?? "";
  const interfaces = os.networkInterfaces();
  const candidates = [...(interfaces[routed] ?? []), ...Object.values(interfaces).flatMap((list) => list ?? [])];
  return candidates.find(({ family, internal }) => family === "IPv4" && !internal)?.address ?? "127.0.0.1";
}

/** The device of the deepest mount that holds the path. */
function deviceOf(path: string): string {
  const mounts = (readText("/proc/self/mounts") ?? "").split("\n").map((line) => line.split(" "));
  const holding = mounts.filter(([, point]) => point === "/" || (point && `${path}/`.startsWith(`${point}/`)));
  return holding.sort((a, b) => (a[1]?.length ?? 0) - (b[1]?.length ?? 0)).at(-1)?.[0] ?? "";
}

function coreMhz(): number {
  const topKhz = Number(readText("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq"));
  const currentMhz = Number(/^cpu MHz\s*:\s*(\S+)/m.exec(readText("/proc/cpuinfo") ?? "")?.[1]);
  return Math.floor(topKhz / 1000 || currentMhz || UNKNOWN_CORE_MHZ);
}

function systemAttributes(): Record<string, string> {
  const release = readText("/etc/os-release") ?? "";
  const field = (name: string): string => new RegExp(`^${name}="?([^"\n]*)`, "m").exec(release)?.[1] ?? "";
  return {
    "cpu.arch": GO_ARCHITECTURES.get(process.arch) ?? process.arch,
    "cpu.modelname": os.cpus()[0]?.model ?? "",
    "kernel.arch": os.machine(),
    "kernel.name": os.platform(),
    "kernel.version": os.release(),
    "os.name": field("ID") || os.platform(),
    "os.version": field("VERSION_ID"),
    "os.signals": Object.keys(os.constants.signals).join(","),
    "os.cgroups.version": readText("/sys/fs/cgroup/cgroup.controllers") === null ? "1" : "2",
    "unique.hostname": os.hostname(),
    "nomad.version": NOMAD_VERSION,
    "nomad.service_discovery": "true",
  };
}

function reservedOf({ reserved, withheldCores }: AgentConfig, mhzPerCore: number): NodeFingerprint["reserved"] {
  const cores = withheldCores.map((core) => allowedCores().indexOf(core));
  return cores.length === 0 ? reserved : { ...reserved, cpuMhz: reserved.cpuMhz + cores.length * mhzPerCore, cores };
}

/** Everything but the drivers. It reads local files only. */
export function fingerprintMachine(config: AgentConfig, id: string, droverVersion: string): NodeFingerprint {
  const cores = allowedCores().length;
  const frequencyMhz = coreMhz();
  const disk = statfsSync(config.dataDir);
  const memoryBytes = Math.min(os.totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
  const address = config.address ?? defaultAddress();
  const capacity = {
    cores,
    cpuMhz: config.cpuMhz ?? cores * frequencyMhz,
    memoryMb: config.memoryMb ?? Math.floor(memoryBytes / BYTES_PER_MB),
    // The disk's size, and not its free space, which the node's own allocations would eat into at each restart.
    diskMb: config.diskMb ?? Math.floor(((disk.blocks - disk.bfree + disk.bavail) * disk.bsize) / BYTES_PER_MB),
    ...(config.maxAllocations > 0 && { allocations: config.maxAllocations }),
  };
  const reserved = reservedOf(config, Math.floor(capacity.cpuMhz / cores));
  const attributes = {
    ...systemAttributes(),
    "drover.version": droverVersion,
    "cpu.frequency": `${frequencyMhz}`,
    "cpu.numcores": `${cores}`,
    "cpu.reservablecores": `${cores - config.withheldCores.length}`,
    "cpu.totalcompute": `${capacity.cpuMhz}`,
    "cpu.usablecompute": `${capacity.cpuMhz - reserved.cpuMhz}`,
    "memory.totalbytes": `${capacity.memoryMb * BYTES_PER_MB}`,
    // As the catalogue and DNS know the node. Jobs constrain on these, and build names from them.
    "consul.datacenter": config.datacenter,
    "unique.consul.name": config.name,
    "unique.network.ip-address": address,
    "unique.storage.volume": deviceOf(config.dataDir),
    "unique.storage.bytestotal": `${disk.blocks * disk.bsize}`,
    "unique.storage.bytesfree": `${disk.bavail * disk.bsize}`,
  };
  const { name, datacenter, pool, nodeClass, meta, hostNetworks, hostVolumes } = config;
  const configured = { name, datacenter, pool, nodeClass, staticMeta: meta, reserved, hostNetworks, hostVolumes };
  return { id, ...configured, address, attributes, capacity, drivers: {}, dynamicPorts: config.dynamicPorts };
}

export async function withDrivers(
  machine: NodeFingerprint,
  drivers: ReadonlyMap<string, Driver>,
): Promise<NodeFingerprint> {
  const undetectedDrivers: Record<string, string> = {};
  const fingerprint = { ...structuredClone(machine), undetectedDrivers };
  for (const [name, driver] of drivers) {
    const found = await driver.fingerprint().catch((error) => log(`cannot detect the ${name} driver`, error));
    if (!found) continue;
    if ("obstacle" in found) {
      undetectedDrivers[name] = found.obstacle.slice(0, 1024);
      continue;
    }
    fingerprint.drivers[name] = { healthy: found.healthy, description: found.description.slice(0, 1024) };
    Object.assign(fingerprint.attributes, { [`driver.${name}`]: "1" }, found.attributes);
  }
  return fingerprint;
}
