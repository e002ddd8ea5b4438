import type { DrainSpec } from "../model/node.ts";
import type { NodeFingerprint } from "../model/protocol/registration.ts";
import type { ArtifactLimits } from "./artifact/limits.ts";
import type { Transport } from "./control/link.ts";
import type { DeviceSettings } from "./devices/settings.ts";
import type { DnsSettings } from "./dns/settings.ts";
import type { ContainerSettings } from "./drivers/container/settings.ts";

export interface IdRange {
  readonly first: number;
  readonly last: number;
}

/** Whom a driver's tasks may not run as. */
export interface UserRules {
  readonly deniedNames: readonly string[];
  readonly deniedUids: readonly IdRange[];
  readonly deniedGids: readonly IdRange[];
}

interface ProcessSettings {
  /** The cgroup in which tasks get theirs, relative to the root. */
  readonly cgroupParent: string;
  readonly users: UserRules;
}

export interface RawExecSettings extends ProcessSettings {
  /** Patterns for those of the agent's variables that tasks would otherwise get. */
  readonly deniedVariables: readonly string[];
}

export type NamespaceMode = "private" | "host";

/** For the groups that have a network of their own, and no container. */
export interface BridgeSettings {
  readonly name: string;
  readonly subnet: string;
  readonly pluginFolders: readonly string[];
}

/** For `exec` and `java`. */
export interface SandboxSettings extends ProcessSettings {
  readonly defaultPidMode: NamespaceMode;
  readonly defaultIpcMode: NamespaceMode;
  /** Whether a job may ask for `host` where the default is `private`. */
  readonly allowsHostModes: boolean;
  /** In capitals and without `CAP_`, or `ALL`. */
  readonly allowedCapabilities: readonly string[];
  /** Where each of these paths of the machine is shown. */
  readonly shownPaths: Readonly<Record<string, string>>;
  /** The agent's own files and other tasks' volumes, which are covered wherever they would be seen. */
  readonly hiddenPaths: readonly string[];
  readonly bridge: BridgeSettings;
}

/** Which drivers are on, where none is named. */
export interface DriverRules {
  /** Empty allows all. */
  readonly allowed: readonly string[];
  readonly denied: readonly string[];
  /** In place of a driver's own default. */
  readonly switches: Readonly<Record<string, boolean>>;
}

export type ShutdownDrain = Pick<DrainSpec, "deadlineMs" | "ignoreSystemJobs">;

/** For the read side of Consul's HTTP API. */
export interface ConsulApiSettings {
  readonly port: number;
  /** Whose services it shows. */
  readonly namespaces: readonly string[];
  /** Where it listens beside the loopback. */
  readonly addresses: readonly string[];
  /** A name for the whole region, as job files give Consul's own datacenter. */
  readonly datacenter: string | undefined;
}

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
  readonly reserved: Omit<NodeFingerprint["reserved"], "cores">;
  /** The machine's own ids of the cores that no task runs on. */
  readonly withheldCores: readonly number[];
  readonly devices: DeviceSettings;
  readonly dns: DnsSettings;
  readonly dynamicPorts: NodeFingerprint["dynamicPorts"];
  readonly hostNetworks: NodeFingerprint["hostNetworks"];
  readonly hostVolumes: NodeFingerprint["hostVolumes"];
  readonly docker: ContainerSettings;
  readonly podman: ContainerSettings;
  readonly rawExec: RawExecSettings;
  readonly exec: SandboxSettings;
  readonly java: SandboxSettings;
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
  /** It shortens a longer `kill_timeout`. Null for no limit. */
  readonly maxKillTimeoutNs: number | null;
  /** Null if the node does not serve it. */
  readonly consulApi: ConsulApiSettings | null;
  readonly allowsRemoteExec: boolean;
  /** Secret plugins are in its `secrets`. Null for `common_plugins` in the data directory. */
  readonly commonPluginDir: string | null;
  /** All that a `secret` block's `env` may name. Null for whatever a job is admitted with. */
  readonly secretPluginVariables: readonly string[] | null;
  readonly artifactLimits: ArtifactLimits;
}
