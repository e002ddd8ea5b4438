import type { DrainSpec } from "../model/node.ts";
import type { NodeFingerprint } from "../model/protocol/registration.ts";
import type { Transport } from "./control/link.ts";
import type { DeviceSettings } from "./devices/settings.ts";
import type { ContainerSettings } from "./drivers/container/settings.ts";

/** Which drivers are on, where none is named. */
export interface DriverRules {
  /** Empty allows all. */
  readonly allowed: readonly string[];
  readonly denied: readonly string[];
  /** In place of a driver's own default. */
  readonly switches: Readonly<Record<string, boolean>>;
}

export type ShutdownDrain = Pick<DrainSpec, "deadlineMs" | "ignoreSystemJobs">;

/** What the operator chose for this node. A null means "as detected". */
export interface AgentConfig {
  readonly server: string;
  readonly region: string | null;
  readonly joinToken: string | null;
  readonly transport: Transport;
  /** An absolute path. */
  readonly dataDir: string;
  readonly name: string;
  readonly datacenter: string;
  readonly pool: string;
  readonly nodeClass: string;
  readonly address: string | null;
  readonly cpuMhz: number | null;
  readonly memoryMb: number | null;
  readonly diskMb: number | null;
  readonly meta: Readonly<Record<string, string>>;
  /** The drivers that were named. With none, those that are on by default are detected. */
  readonly drivers: readonly string[];
  readonly driverRules: DriverRules;
  readonly reserved: NodeFingerprint["reserved"];
  readonly devices: DeviceSettings;
  readonly dynamicPorts: NodeFingerprint["dynamicPorts"];
  readonly hostNetworks: NodeFingerprint["hostNetworks"];
  readonly hostVolumes: NodeFingerprint["hostVolumes"];
  readonly docker: ContainerSettings;
  readonly podman: ContainerSettings;
  /** These two are absolute paths, for dynamic host volumes. */
  readonly hostVolumesDir: string;
  readonly hostVolumePluginDir: string;
  /** 0 is no limit. */
  readonly maxAllocations: number;
  /** How many finished allocations keep their folders, and so their logs. */
  readonly keptAllocations: number;
  /** Their folders go once more of the disk than this is in use. */
  readonly fullDiskPercent: { readonly bytes: number; readonly inodes: number };
  /** The drain that SIGTERM starts, or null to leave the tasks running. */
  readonly drainOnShutdown: ShutdownDrain | null;
  readonly allowsRemoteExec: boolean;
}
