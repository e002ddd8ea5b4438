import type { Job } from "../../model/job/job.ts";
import type { Assignment } from "../../model/protocol/poll.ts";
import type { AllocationReport, TaskState } from "../../model/protocol/report.ts";
import type { SavedHandle } from "../drivers/driver.ts";
import type { RestartWindow } from "./restart-policy.ts";

// These are what the agent saves of an allocation, in `orders.json` and `progress.json`.

export interface Orders {
  readonly assignment: Assignment;
  readonly job: Job;
}

/** How far a task's stop has come. Each time is set as the wait for it begins. */
export interface StopProgress {
  signalAtMs?: number;
  killAtMs?: number;
}

export interface TaskProgress {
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
  stop?: StopProgress;
}

export interface AllocProgress {
  /** As last reported. */
  listing?: Listing;
  sequence: number;
  readonly tasks: TaskProgress[];
  prepared: boolean;
  diskReceived: boolean;
  diskTaken?: boolean;
  /** Some task has been let start, so `poststop` tasks must run. */
  begun: boolean;
  /** The agent's own reason to stop it, such as a lost connection. */
  abandoned: string | null;
  /** When the group's `shutdown_delay` ends, once it has begun. */
  stopAtMs?: number;
  finishedAtMs: number | null;
  health: AllocationReport["health"];
  upload: AllocationReport["upload"];
}

export function newTaskProgress(name: string): TaskProgress {
  const times = { startedAtMs: null, finishedAtMs: null, lastRestartAtMs: null };
  const state: TaskState = { state: "pending", failed: false, restarts: 0, ...times, events: [] };
  return { name, state, handle: null, launched: false, lost: false, window: null, notBeforeMs: 0, done: [] };
}

export function newAllocProgress(): AllocProgress {
  return {
    // Starting from the time keeps it rising even where an earlier agent's notes were lost.
    sequence: Date.now(),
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
