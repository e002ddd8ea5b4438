import type { ArtifactLimits } from "../../agent/artifact/limits.ts";
import type { IdRange, NamespaceMode } from "../../agent/config.ts";
import type { Transport } from "../../agent/control/link.ts";
import type { DeclaredDevices } from "../../agent/devices/settings.ts";
import type { ContainerSettings } from "../../agent/drivers/container/settings.ts";

export type ProcessDriver = "raw_exec" | "exec" | "java";

export interface ProcessPlugin {
  deniedUids?: IdRange[];
  deniedGids?: IdRange[];
  deniedVariables?: string[];
  defaultPidMode?: NamespaceMode;
  defaultIpcMode?: NamespaceMode;
  allowsHostModes?: boolean;
  allowedCapabilities?: string[];
}

/** What the flags and the configuration files say. Those that have a flag bear its name. */
export interface AgentOptions {
  server?: string;
  region?: string;
  joinToken?: string;
  transport: Transport;
  dataDir: string;
  name: string;
  datacenter: string;
  nodePool: string;
  nodeClass?: string;
  address?: string;
  cpu?: number;
  memory?: number;
  disk?: number;
  meta?: Record<string, string>;
  driver?: string[];
  reservedCpu: number;
  reservedMemory: number;
  reservedDisk: number;
  reservedPorts?: number[];
  hostVolume?: Record<string, string>;
  hostVolumesDir?: string;
  hostVolumePluginDir?: string;
  nodeMaxAllocs?: number;
  hostNetwork?: Record<string, string>;
  dockerAllowPrivileged?: boolean;
  dockerAllowHostPaths?: boolean;
  dockerAllowLoad?: boolean;
  dockerAllowCap?: string[];
  dockerAllowRuntime?: string[];
  dockerAllowLogDriver?: string[];
  consulApi?: boolean;
  consulApiPort?: number;
  consulApiNamespace?: string[];
  consulApiAddress?: string[];
  consulApiDatacenter?: string;
  keepAllocations: number;
  drainOnShutdown?: number;
  ephemeral?: boolean;
  logJson?: boolean;
  config?: string[];

  /** The only drivers that may be on. Unlike `driver`, it turns none on. */
  allowedDrivers?: string[];
  deniedDrivers?: string[];
  driverSwitches?: Record<string, boolean>;
  docker?: Partial<ContainerSettings>;
  podman?: Partial<ContainerSettings>;
  /** By the name of the host network that reserves them. */
  networkReservedPorts?: Record<string, number[]>;
  reservedCores?: number[];
  reservableCores?: number[];
  declaredDevices?: DeclaredDevices[];
  nvidiaEnabled?: boolean;
  ignoredGpuIds?: string[];
  gpuFingerprintPeriod?: number;
  minDynamicPort?: number;
  maxDynamicPort?: number;
  gcDiskPercent?: number;
  gcInodePercent?: number;
  drainForce?: boolean;
  drainIgnoresSystemJobs?: boolean;
  maxKillTimeout?: number;
  commonPluginDir?: string;
  secretPluginEnv?: string[];
  artifactLimits?: Partial<ArtifactLimits>;
  artifactTimeoutsMs?: ArtifactLimits["timeoutMs"];
  disableRemoteExec?: boolean;
  disableTaskDns?: boolean;
  dnsListen?: { host: string; port: number };
  dnsNamespace?: string;
  requiresTls?: boolean;
  processPlugins?: Partial<Record<ProcessDriver, ProcessPlugin>>;
  deniedUsers?: string[];
  /** The drivers to which `deniedUsers` applies. */
  userCheckedDrivers?: string[];
  chrootEnv?: Record<string, string>;
  cgroupParent?: string;
  cniPath?: string;
  bridgeName?: string;
  bridgeSubnet?: string;
}
