import { toMs } from "../../model/job/duration.ts";
import { uptimeMs } from "../machine/clock.ts";
import { pause } from "../pause.ts";
import { isDead, lifecycleOf } from "./lifecycle.ts";
import type { AllocProgress } from "./progress.ts";
import type { TaskOwner } from "./task-record.ts";
import type { TaskRunner } from "./task-runner.ts";

/** The region gives an allocation's age and not a time, so the two clocks need not agree. */
export function noteAge(progress: AllocProgress, ageMs: number | undefined): void {
  if (ageMs === undefined) return;
  // Orders that were slow to come make it seem younger than it is.
  const createdMs = Math.min(uptimeMs() - ageMs, progress.created?.uptimeMs ?? Infinity);
  progress.created = { uptimeMs: createdMs, timeOfDayMs: Date.now() - (uptimeMs() - createdMs) };
}

/** Ends an allocation that outlasts its group's `max_run_duration`, with or without the control plane. */
export class TimeLimit {
  readonly #alloc: TaskOwner;
  readonly #tasks: readonly TaskRunner[];
  readonly #progress: AllocProgress;
  #timer: { readonly deadlineMs: number; readonly cancel: AbortController } | null = null;

  constructor(alloc: TaskOwner, tasks: readonly TaskRunner[], progress: AllocProgress) {
    this.#alloc = alloc;
    this.#tasks = tasks;
    this.#progress = progress;
  }

  /** Call after every change, once it is known which of the tasks run. */
  review(): void {
    const deadlineMs = this.#deadlineMs();
    if (deadlineMs > uptimeMs()) this.#wakeAt(deadlineMs);
    else if (this.#hasWorkLeft()) this.#alloc.timeOut();
  }

  /** A task that ended while no agent was watching may have taken too long all the same. */
  noteEndedAt(timeOfDayMs: number): void {
    if (this.#deadlineMs() < uptimeMs() - (Date.now() - timeOfDayMs)) this.#alloc.timeOut();
  }

  cancel(): void {
    this.#timer?.cancel.abort();
    this.#timer = null;
  }

  #deadlineMs(): number {
    const { created, timedOut } = this.#progress;
    const limitNs = this.#alloc.group.MaxRunDuration;
    return created && limitNs && !timedOut ? created.uptimeMs + toMs(limitNs) : Infinity;
  }

  #hasWorkLeft(): boolean {
    // Its result is about to be read, and may be that the work was done in time.
    if (this.#tasks.some(({ state, process }) => state.state === "running" && !process?.wasRunning)) return false;
    const hasPoststopLeft = this.#tasks.some((task) => lifecycleOf(task) === "poststop" && !isDead(task));
    return !this.#alloc.ending || (this.#progress.begun && hasPoststopLeft);
  }

  #wakeAt(deadlineMs: number): void {
    if (this.#timer?.deadlineMs === deadlineMs) return;
    this.cancel();
    if (deadlineMs === Infinity) return;
    const cancel = new AbortController();
    this.#timer = { deadlineMs, cancel };
    void pause(deadlineMs - uptimeMs(), cancel.signal).then(() => {
      if (cancel.signal.aborted) return;
      this.#timer = null;
      this.review();
    });
  }
}
