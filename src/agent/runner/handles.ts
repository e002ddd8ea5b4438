import type { Job, Task, TaskGroup } from "../../model/job/job.ts";
import type { NodeFingerprint } from "../../model/protocol/registration.ts";
import type { AllocationReport, TaskState } from "../../model/protocol/report.ts";
import type { Assignment } from "../../model/replies/agent.ts";
import type { AgentConfig } from "../config.ts";
import type { ControlClient } from "../control/client.ts";
import type { Watches } from "../control/watches.ts";
import type { NodeDevices } from "../devices/node-devices.ts";
import type { Discovery } from "../discovery/discovery.ts";
import type { NodeDns } from "../dns/node-dns.ts";
import type { AllocNetwork, EventDraft, TaskProcess } from "../drivers/driver.ts";
import type { Lookup } from "../environment/interpolate.ts";
import type { AllocDir, TaskDir } from "../files/alloc-dir.ts";
import type { ConcealedValues } from "../secrets/concealed.ts";
import type { SecretValues } from "../secrets/values.ts";
import type { VolumeKeeper } from "../volumes/volume-keeper.ts";

/** What all allocations of a node share. */
export interface NodeHandle {
  readonly config: AgentConfig;
  readonly client: ControlClient;
  readonly watches: Watches;
  readonly discovery: Discovery;
  readonly dns: NodeDns;
  readonly volumes: Pick<VolumeKeeper, "find" | "requireUsable">;
  readonly fingerprint: NodeFingerprint;
  readonly devices: NodeDevices;
  readonly region: string;
  /** Static and dynamic metadata together. */
  readonly meta: Readonly<Record<string, string>>;
  /** Finished allocations too, until their folders are collected. */
  allocation(id: string): AllocHandle | undefined;
  /** Whether the region's latest answer to this agent lists the allocation. */
  isAssigned(allocId: string): boolean;
  /** Removes the folders of one finished allocation, or of all. Refuses one that the region still needs. */
  collect(allocId?: string): Promise<void>;
}

export interface RestartRequest {
  /** The message of the `Restart Signaled` event. */
  readonly reason: string;
  /** Whether it counts against the restart policy, and waits out its delay. */
  readonly failure: boolean;
}

/** An allocation on this node. Its fields are live: an in-place update changes `assignment`, `job` and `group`. */
export interface AllocHandle {
  readonly id: string;
  readonly node: NodeHandle;
  readonly assignment: Assignment;
  readonly job: Job;
  readonly group: TaskGroup;
  readonly dir: AllocDir;
  readonly network: AllocNetwork | null;
  readonly tasks: ReadonlyMap<string, TaskHandle>;
  /** It is to stop, or its tasks have come to their end. */
  readonly ending: boolean;
  /** Fills in `${...}` from the group's environment and the node. */
  interpolate(text: string): string;
  report(): Omit<AllocationReport, "sequence">;
  /** Says that a hook's `checks` or `services` have changed, so that health is reviewed and a report is sent. */
  changed(): void;
  /** An agent that has just started may not know yet which of the tasks run. */
  tasksFound(): Promise<void>;
  /** Restarts the running tasks or, with `allTasks`, runs the whole lifecycle again, finished hooks included. */
  restart(request: RestartRequest, allTasks?: boolean): Promise<void>;
  /** Resolves when the group's budget lets this allocation restart; rejects if the signal aborts first. */
  awaitRestartTurn(signal: AbortSignal): Promise<void>;
}

export interface TaskHandle {
  readonly name: string;
  readonly alloc: AllocHandle;
  /** Live, and not interpolated. */
  readonly task: Task;
  readonly dir: TaskDir;
  readonly state: TaskState;
  /** Null unless it runs. */
  readonly process: TaskProcess | null;
  /** It was asked to restart, and the run that this ends is not over yet. */
  readonly restarting: boolean;
  /** What the task would be started with now. `NOMAD_TASK_DIR` and the like are as the task sees them. */
  env(): Record<string, string>;
  /** Replaces the variables that one source, such as "template", adds to later starts. They are not saved. */
  setEnv(source: string, variables: Readonly<Record<string, string>>): void;
  /** From now on `${secret...}` gives these, and no event or check result shows them. */
  setSecrets(values: SecretValues): void;
  /** The variables that its templates have read. Nothing that goes into the region's history shows them. */
  readonly concealed: ConcealedValues;
  /** Those, and what its `secret` blocks have given. */
  secretValues(): string[];
  /** What `${...}` would give now: the environment, the node and the secrets. */
  lookup(): Lookup;
  interpolate(text: string): string;
  /**
   * Turns a path from the job, such as `local/x` or `${NOMAD_ALLOC_DIR}/x`, into one on this machine, and refuses
   * one that leaves the allocation's folder. Links are not looked at: use it through `files/confine.ts`.
   */
  hostPath(path: string): string;
  emit(event: EventDraft): void;
  /**
   * Unlists the task's services and the group's, and waits out the `shutdown_delay` of both. Resolves once the process
   * has exited. Refuses if the task is not running.
   */
  restart(request: RestartRequest): Promise<void>;
  /** Takes `HUP` or `SIGHUP`, and emits a `Signaling` event. Refuses an unknown signal, or if it is not running. */
  signal(name: string, reason: string): Promise<void>;
  /** Ends the task as failed, with no restart. */
  fail(reason: string): void;
  /** Whether a step that is done once in an allocation's life, such as a download, is done. It is saved. */
  isDone(step: string): boolean;
  /** A step that wrote to `secrets` is due again once that has been emptied by a reboot. */
  markDone(step: string, writtenTo?: string): void;
}
