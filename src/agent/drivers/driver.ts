import type { Readable, Writable } from "node:stream";
import type { Task, TaskGroup } from "../../model/job/job.ts";
import type { TaskEvent } from "../../model/protocol/report.ts";
import type { Assignment } from "../../model/replies/agent.ts";
import type { AgentConfig } from "../config.ts";
import type { TaskDevices } from "../devices/node-devices.ts";
import type { AllocDir, TaskDir } from "../files/alloc-dir.ts";

export type EventDraft = Omit<TaskEvent, "atMs">;

/** Plain JSON by which a driver finds a task again after the agent restarts. */
export type SavedHandle = Readonly<Record<string, string | number | boolean | null>>;

export interface DriverFingerprint {
  readonly healthy: boolean;
  readonly description: string;
  /** Whole attribute names, such as `driver.docker.version`. */
  readonly attributes: Readonly<Record<string, string>>;
}

/** A driver that is switched on, and cannot work on this machine. */
export interface Undetected {
  readonly obstacle: string;
}

/** A task's folders as the task itself sees them. */
export interface TaskPaths {
  readonly alloc: string;
  readonly local: string;
  readonly secrets: string;
}

/** Where a task stands to the node: in its network, behind a bridge in it, or out of its reach. */
export type TaskNetwork = "node" | "bridge" | "elsewhere";

export interface AllocSpec {
  readonly assignment: Assignment;
  readonly group: TaskGroup;
  readonly dir: AllocDir;
  /** Fills in `${...}` from the group's environment and the node. */
  interpolate(text: string): string;
  /** The node's resolver, for a task whose job names no DNS server. Null leaves it with the machine's. */
  nameserver?(network: TaskNetwork): Promise<string | null>;
}

/** A `volume_mount`, resolved to one of the node's host volumes. */
export interface HostMount {
  readonly hostPath: string;
  readonly taskPath: string;
  readonly readOnly: boolean;
  readonly propagation: "private" | "host-to-task" | "bidirectional";
  readonly selinuxLabel: string;
}

export interface TaskSpec {
  readonly alloc: AllocSpec;
  readonly task: Task;
  readonly dir: TaskDir;
  /** `task.Config`, interpolated. */
  readonly config: unknown;
  readonly env: Readonly<Record<string, string>>;
  readonly mounts: readonly HostMount[];
  /** The group's own, if it has one. */
  readonly network: AllocNetwork | null;
  /** The hard limit: `memory_max` where the region allows it, else `memory`. Null for none. */
  readonly memoryLimitMb: number | null;
  /** Reserved core ids; empty if the task asked for `cpu`. */
  readonly cores: readonly number[];
  /** How much of the node's `cpu` one core stands for. */
  readonly mhzPerCore: number;
  readonly devices: TaskDevices;
  /** It is meant to finish, so its exit code says whether its work is done. */
  readonly finishes: boolean;
  emit(event: EventDraft): void;
}

export interface ExitResult {
  readonly exitCode: number;
  readonly signal: number;
  readonly oomKilled: boolean;
  /** Why the result is not the task's own, as after a reboot. */
  readonly error?: string;
}

/** Counters at one moment. Rates come from two samples. */
export interface TaskUsage {
  readonly userCpuMs: number;
  readonly systemCpuMs: number;
  readonly throttledPeriods?: number;
  readonly throttledMs?: number;
  readonly rssBytes: number;
  readonly cacheBytes?: number;
  readonly swapBytes?: number;
  readonly usageBytes?: number;
}

export interface ExecRequest {
  readonly command: readonly string[];
  readonly tty: boolean;
}

export interface ExecSession {
  readonly stdin: Writable;
  readonly stdout: Readable;
  /** Ends empty with a terminal. */
  readonly stderr: Readable;
  readonly exitCode: Promise<number>;
  resize(height: number, width: number): void;
  kill(): void;
}

/** One run of a task. */
export interface TaskProcess {
  /** The container's own address, for `address_mode = "driver"`. */
  readonly address: string | null;
  /** These three are how the node's resolver knows its queries. The pid is null if the agent cannot see it. */
  readonly pid: number | null;
  readonly ipv4Address?: string;
  readonly usesNodeNetwork?: boolean;
  /** Whether `address_mode = "auto"` means that address too. */
  readonly advertisesAddress?: boolean;
  /** Ports inside the container by label, where the driver's own options override the group's `to`. */
  readonly portMap?: Readonly<Record<string, number>>;
  /** Whether it ran at the moment when it was started or found again. */
  readonly wasRunning: boolean;
  /** If not, the time of day at which it had ended, where that is known. */
  readonly endedAtMs?: number;
  /** It was found ended as a shutdown ends things. For drivers whose runs leave a trace even then. */
  readonly wasCutOff?: boolean;
  /** Resolves, and never rejects, once the task has exited and its output is in the log files. */
  wait(): Promise<ExitResult>;
  /** Takes a name such as `SIGHUP`. */
  signal(name: string): Promise<void>;
  /** Sends the signal, or the driver's usual one for "", and kills the task if it outlasts the timeout. */
  stop(signalName: string, timeoutMs: number): Promise<void>;
  /** Removes what the run left behind. Called after `wait` has resolved and its result is saved. */
  destroy(): Promise<void>;
  stats(): Promise<TaskUsage>;
  exec(request: ExecRequest): Promise<ExecSession>;
}

/** The name of the interface inside a `bridge` network. */
export const GROUP_INTERFACE = "eth0";

/** The network namespace that the tasks of a `bridge` group share. */
export interface AllocNetwork {
  readonly address: string | null;
  readonly ipv6Address?: string;
  /** It is not behind a bridge in the node's network, as with a rootless engine. */
  readonly isElsewhere?: boolean;
  /** A file by which a process of this machine can join it. */
  namespacePath(spec: AllocSpec, signal: AbortSignal): Promise<string>;
}

export interface Driver {
  /** Null if the driver's engine is not on this machine. Called again from time to time. */
  fingerprint(): Promise<DriverFingerprint | Undetected | null>;
  paths(dir: TaskDir): TaskPaths;
  /** What a task takes from this machine. The job may refer to these, and override them. */
  inheritedEnv?(task: Task): Readonly<Record<string, string>>;
  /** Fetches what `start` will need, while a predecessor still runs. No hook has run. It fails as `start` does. */
  prepare?(spec: TaskSpec, signal: AbortSignal): Promise<void>;
  /** Whether a task would see what the agent has just mounted there. Without this method it would. */
  seesMount?(folder: string, allocId: string): Promise<boolean>;
  /** Runs before any of an allocation's tasks, and again after the agent restarts, so it must be idempotent. */
  setUpAlloc?(spec: AllocSpec, signal: AbortSignal): Promise<AllocNetwork | null>;
  /** Runs once all tasks have exited, even if `setUpAlloc` failed. */
  tearDownAlloc?(spec: AllocSpec): Promise<void>;
  /**
   * Calls `save` before the task begins to run, so that a crash of the agent leaves no orphan. A rejection counts
   * against the restart policy, but a `Refusal`, as for a bad option, fails the task at once.
   */
  start(spec: TaskSpec, save: (handle: SavedHandle) => void, signal: AbortSignal): Promise<TaskProcess>;
  /** Finds a run again, even one that has exited. Null if no trace is left; a rejection is tried again. */
  recover(spec: TaskSpec, handle: SavedHandle): Promise<TaskProcess | null>;
}

export interface DriverEntry {
  /** Whether it is looked for when the operator names no driver. */
  readonly onByDefault: boolean;
  /** Imports the driver's code only when it is enabled, which keeps the agent small. */
  load(config: AgentConfig): Promise<Driver>;
}
