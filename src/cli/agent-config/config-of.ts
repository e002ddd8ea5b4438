import { statSync } from "node:fs";
import { join, resolve } from "node:path";
import { ARTIFACT_LIMITS } from "../../agent/artifact/limits.ts";
import type { AgentConfig, ShutdownDrain } from "../../agent/config.ts";
import { allowedCores, coreList } from "../../agent/machine/cores.ts";
import { MINUTE_NS, toMs } from "../../model/job/duration.ts";
import { USUAL_DYNAMIC_PORTS } from "../../model/protocol/registration.ts";
import { Failure } from "../failure.ts";
import { findAddress } from "./addresses.ts";
import { consulApiOf } from "./consul-api.ts";
import { containerSettingsOf } from "./container-settings.ts";
import { dnsSettingsOf } from "./dns.ts";
import type { AgentOptions } from "./options.ts";
import { processSettingsOf } from "./process-settings.ts";

function addressOf(written: string): string {
  const found = findAddress(written);
  if (found === undefined) throw new Failure(`"${written}" is neither an IP address nor an interface that has one`);
  return found;
}

function hostVolumeOf(written: string): { path: string; readOnly: boolean } {
  const path = resolve(written.replace(/:r[ow]$/, ""));
  if (!statSync(path, { throwIfNoEntry: false })) throw new Failure(`the host volume ${path} does not exist`);
  return { path, readOnly: written.endsWith(":ro") };
}

function mapValues<Value>(record: Record<string, string> = {}, read: (text: string) => Value): Record<string, Value> {
  return Object.fromEntries(Object.entries(record).map(([name, text]) => [name, read(text)]));
}

function serverOf({ server, requiresTls }: AgentOptions): string {
  if (server === undefined) {
    throw new Failure("Give the control plane's URL, with --server or as client.servers in a file of --config.");
  }
  const { protocol, hostname } = new URL(server);
  const isLocal = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
  if (requiresTls && protocol !== "https:" && !isLocal) {
    throw new Failure(`The configuration sets tls.rpc, but ${server} is not encrypted. Give an https URL.`);
  }
  return server;
}

function reservedPortsOf(options: AgentOptions): number[] {
  const { reservedPorts = [], networkReservedPorts = {} } = options;
  const consulApi = consulApiOf(options);
  const own = consulApi === null ? [] : [consulApi.port];
  return [...new Set([...reservedPorts, ...Object.values(networkReservedPorts).flat(), ...own])];
}

function withheldCoresOf({ reservedCores = [], reservableCores }: AgentOptions): number[] {
  const all = allowedCores();
  const withheld = all.filter((core) => reservedCores.includes(core) || reservableCores?.includes(core) === false);
  if (withheld.length < all.length) return withheld;
  throw new Failure(`reserved.cores and reservable_cores leave tasks none of the agent's cores, ${coreList(all)}.`);
}

function deviceSettingsOf(options: AgentOptions): AgentConfig["devices"] {
  const { nvidiaEnabled = true, ignoredGpuIds = [], gpuFingerprintPeriod = MINUTE_NS, declaredDevices = [] } = options;
  const nvidia = { ignoredIds: ignoredGpuIds, fingerprintEveryMs: toMs(gpuFingerprintPeriod) };
  return { nvidia: nvidiaEnabled ? nvidia : null, declared: declaredDevices };
}

function dynamicPortsOf(options: AgentOptions): AgentConfig["dynamicPorts"] {
  const usual = USUAL_DYNAMIC_PORTS;
  const { minDynamicPort: first = usual.first, maxDynamicPort: last = usual.last } = options;
  if (first > last) throw new Failure(`min_dynamic_port, ${first}, is above max_dynamic_port, ${last}.`);
  return first === usual.first && last === usual.last ? undefined : { first, last };
}

function shutdownDrainOf(options: AgentOptions): ShutdownDrain | null {
  if (options.drainOnShutdown === undefined) return null;
  const deadlineMs = options.drainForce ? -1 : toMs(options.drainOnShutdown);
  return { deadlineMs, ignoreSystemJobs: options.drainIgnoresSystemJobs ?? false };
}

export function configOf(options: AgentOptions): AgentConfig {
  return {
    server: serverOf(options),
    region: options.region ?? null,
    joinToken: options.joinToken || null,
    transport: options.transport,
    dataDir: resolve(options.dataDir),
    name: options.name,
    datacenter: options.datacenter,
    pool: options.nodePool,
    nodeClass: options.nodeClass ?? "",
    address: options.address === undefined ? null : addressOf(options.address),
    cpuMhz: options.cpu ?? null,
    memoryMb: options.memory ?? null,
    diskMb: options.disk ?? null,
    meta: options.meta ?? {},
    drivers: options.driver ?? [],
    driverRules: {
      allowed: options.allowedDrivers ?? [],
      denied: options.deniedDrivers ?? [],
      switches: options.driverSwitches ?? {},
    },
    reserved: {
      cpuMhz: options.reservedCpu,
      memoryMb: options.reservedMemory,
      diskMb: options.reservedDisk,
      ports: reservedPortsOf(options),
    },
    withheldCores: withheldCoresOf(options),
    devices: deviceSettingsOf(options),
    dns: dnsSettingsOf(options),
    dynamicPorts: dynamicPortsOf(options),
    hostNetworks: mapValues(options.hostNetwork, addressOf),
    hostVolumes: mapValues(options.hostVolume, hostVolumeOf),
    hostVolumesDir: resolve(options.hostVolumesDir || join(options.dataDir, "host_volumes")),
    hostVolumePluginDir: resolve(options.hostVolumePluginDir || join(options.dataDir, "host_volume_plugins")),
    maxAllocations: options.nodeMaxAllocs ?? 0,
    ...containerSettingsOf(options),
    ...processSettingsOf(options),
    keptAllocations: options.keepAllocations,
    fullDiskPercent: { bytes: options.gcDiskPercent ?? 100, inodes: options.gcInodePercent ?? 100 },
    drainOnShutdown: shutdownDrainOf(options),
    artifactLimits: {
      ...ARTIFACT_LIMITS,
      ...options.artifactLimits,
      timeoutMs: { ...ARTIFACT_LIMITS.timeoutMs, ...options.artifactTimeoutsMs },
    },
    commonPluginDir: options.commonPluginDir ? resolve(options.commonPluginDir) : null,
    secretPluginVariables: options.secretPluginEnv ?? null,
    maxKillTimeoutNs: options.maxKillTimeout ?? null,
    consulApi: consulApiOf(options),
    allowsRemoteExec: !options.disableRemoteExec,
  };
}
