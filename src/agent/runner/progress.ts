import type { AllocationReport, Incident, TaskState } from "../../model/protocol/report.ts";
import type { SavedHandle } from "../drivers/driver.ts";
import { BOOT_ID } from "../machine/clock.ts";
import type { VariablesProgress } from "../secrets/concealed.ts";
import type { RestartRequest } from "./handles.ts";
import type { RestartWindow } from "./restart-policy.ts";

// These are what the agent saves of an allocation in `progress.json`. A time that is waited for is an `uptimeMs()`.
// Times of day are only for people to read, as that clock may be wrong.

/** How far a task's stop has come. Each time is set as the wait for it begins. */
export interface StopProgress {
  signalAtMs?: number;
  /** Saved before the signal goes out. Without it, an exit is the task's own doing. */
  killAtMs?: number;
}

export interface TaskProgress extends VariablesProgress {
  readonly name: string;
  readonly state: TaskState;
  /** Set from just before a run starts until its result is known. */
  handle: SavedHandle | null;
  /** It has started in this pass through the lifecycle, so the tasks that wait for it may start. */
  launched: boolean;
  /** The task died with its machine, and the region has not yet said that it is still wanted. */
  lost: boolean;
  window: RestartWindow | null;
  notBeforeMs: number;
  readonly done: string[];
  /** The steps that are done only for as long as `secrets` stays mounted. */
  doneInMemory?: string[];
  stop?: StopProgress;
  /** A deliberate restart, from when it is asked for until it is counted. */
  restart?: RestartRequest;
  /** When it first started in this pass or, until then, when it was let start. */
  sinceMs?: number;
}

export interface AllocProgress {
  /** As last reported. */
  listing?: Listing;
  sequence: number;
  /** The boot that the times belong to. Version 0.1.0 saved none. */
  bootId?: string;
  /** All its processes ended with the machine, and the group has yet to be set back to its beginning. */
  rebooted?: boolean;
  /** A restart of all tasks, finished ones too, is under way. */
  restartAll?: boolean;
  readonly tasks: TaskProgress[];
  /** The latest ones. */
  incidents?: Incident[];
  prepared: boolean;
  diskReceived: boolean;
  diskTaken?: boolean;
  /** Some task has been let start, so `poststop` tasks must run. */
  begun: boolean;
  /** The agent's own reason to stop it, such as a lost connection. */
  abandoned: string | null;
  /** When the region made it, by this machine's clocks. The time of day serves only after a reboot. */
  created?: { readonly uptimeMs: number; readonly timeOfDayMs: number };
  /** It is being ended, or was, for its group's `max_run_duration`. */
  timedOut?: boolean;
  /** When the group's `shutdown_delay` ends, once it has begun. */
  stopAtMs?: number;
  finishedAtMs: number | null;
  health: AllocationReport["health"];
  upload: AllocationReport["upload"];
}

export function newTaskProgress(name: string): TaskProgress {
  const times = { startedAtMs: null, finishedAtMs: null, lastRestartAtMs: null };
  const state: TaskState = { state: "pending", failed: false, restarts: 0, ...times, events: [] };
  const run = { handle: null, launched: false, lost: false, window: null, notBeforeMs: 0 };
  return { name, state, ...run, done: [], variablesSeen: 0 };
}

export function newAllocProgress(): AllocProgress {
  return {
    // Starting from the time keeps it rising even where an earlier agent's saved state was lost.
    sequence: Date.now(),
    bootId: BOOT_ID,
    tasks: [],
    prepared: false,
    diskReceived: false,
    begun: false,
    abandoned: null,
    finishedAtMs: null,
    health: null,
    upload: null,
  };
}

export type Listing = Pick<AllocationReport, "checks" | "services">;
export type IncidentDraft = Omit<Incident, "number" | "atMs">;
