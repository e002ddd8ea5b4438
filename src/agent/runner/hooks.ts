import type { CheckResult, ServiceInstance } from "../../model/protocol/report.ts";
import type { EventDraft } from "../drivers/driver.ts";
import type { AllocHandle, TaskHandle } from "./handles.ts";

/** Allocations are healthy by `checks` once every check in `healthiness` mode has the status `success`. */
interface Reporting {
  /** List a check from the moment it is registered, as `pending`. */
  checks?(): readonly CheckResult[];
  services?(): readonly ServiceInstance[];
}

/** Work around one task. Each step runs in the order of `wiring.ts`. */
export interface TaskHooks extends Reporting {
  /**
   * Runs before every start, restarts too, and may wait until the signal aborts. A rejection counts against the
   * restart policy, but a `Refusal` fails the task at once.
   */
  beforeStart?(signal: AbortSignal): Promise<void>;
  /** The event for a rejection of `beforeStart`, if it has one of its own. */
  describeFailure?: (message: string) => EventDraft;
  /** Runs instead of `beforeStart` when a restarted agent finds the task running. It is not waited for. */
  recovered?(signal: AbortSignal): Promise<void>;
  /** `task.process` is set. Also runs after a recovery. */
  afterStart?(): void;
  /** The process is about to be ended: `shutdown_delay` comes next. */
  beforeStop?(): void;
  /** The process has exited, for whatever reason. */
  afterExit?(): void;
  /** The assignment has a new revision, and perhaps a new job version. */
  updated?(): void;
  /** The task will not run again. */
  close?(): void;
}

export interface AllocHooks extends Reporting {
  /** The folder and network are ready, and tasks are about to start. Also runs after a recovery. */
  beforeTasks?(): void;
  /** The allocation is about to be stopped: the group's `shutdown_delay` comes next. */
  beforeStop?(): void;
  /** Follows `beforeStop`, and the delay waits for it. It must end by itself, and soon if `hurry` aborts. */
  drain?(hurry: AbortSignal): Promise<void>;
  updated?(): void;
  /** The allocation's report may have changed. */
  changed?(): void;
  /** Every task is dead. */
  close?(): void;
}

/** Gives null where there is nothing to do. It may be async, so as to import its code only when a job needs it. */
export type TaskHookFactory = (task: TaskHandle) => TaskHooks | null | Promise<TaskHooks | null>;
export type AllocHookFactory = (alloc: AllocHandle) => AllocHooks | null | Promise<AllocHooks | null>;
/** Undoes what outlives an agent, before the network goes. Unless it `isFinal`, the next agent will carry on. */
export type AllocCleanup = (alloc: AllocHandle, isFinal: boolean) => Promise<void>;
