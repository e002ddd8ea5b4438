import type { MeasuredTask, TaskFigures } from "../../model/protocol/usage.ts";
import type { TaskProcess, TaskUsage } from "../drivers/driver.ts";
import { pause } from "../pause.ts";
import { cpuPercents } from "../relay/allocation-stats.ts";
import type { TaskHandle } from "../runner/handles.ts";

/** One engine that hangs must not hold up the figures of every other task, nor make them late. */
const PATIENCE_MS = 2000;

interface Reading {
  readonly process: TaskProcess;
  readonly usage: TaskUsage;
  readonly atMs: number;
}

/** Turns one task's counters into rates, and keeps its totals rising when its process is replaced. */
export class TaskMeter {
  readonly #task: TaskHandle;
  #last: Reading | null = null;
  #busyMs = 0;
  #oomKills = 0;
  #countedThroughMs = 0;

  constructor(task: TaskHandle) {
    this.#task = task;
  }

  get needsFirstReading(): boolean {
    return this.#task.process !== null && this.#task.process !== this.#last?.process;
  }

  startAfresh(): void {
    this.#last = null;
  }

  async read(): Promise<MeasuredTask> {
    const figures = await this.#figures();
    const { alloc, name, state: task } = this.#task;
    for (const { atMs, details } of task.events) {
      if (atMs > this.#countedThroughMs && details?.oom_killed === "true") this.#oomKills++;
    }
    this.#countedThroughMs = task.events.at(-1)?.atMs ?? 0;
    const ending = task.failed ? "failed" : "complete";
    const condition = task.state === "dead" ? ending : task.state;
    return { allocId: alloc.id, name, condition, restarts: task.restarts, oomKills: this.#oomKills, figures };
  }

  async #figures(): Promise<TaskFigures | undefined> {
    const before = this.#last;
    const after = await this.#takeReading();
    this.#last = after;
    if (!after || before?.process !== after.process) return undefined;
    const elapsedMs = Math.max(1, after.atMs - before.atMs);
    const shares = cpuPercents(before.usage, after.usage, elapsedMs);
    this.#busyMs += ((shares.userPercent + shares.systemPercent) / 100) * elapsedMs;
    const { userCpuMs: _user, systemCpuMs: _system, ...others } = after.usage;
    return { ...others, ...shares, busyMs: this.#busyMs };
  }

  async #takeReading(): Promise<Reading | null> {
    const { process } = this.#task;
    if (process === null) return null;
    const answered = new AbortController();
    const usage = await Promise.race([process.stats().catch(() => null), pause(PATIENCE_MS, answered.signal)]);
    answered.abort();
    return usage ? { process, usage, atMs: performance.now() } : null;
  }
}
