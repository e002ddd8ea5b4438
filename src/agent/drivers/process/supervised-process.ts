import { existsSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { TaskCgroup } from "../../cgroups/task-cgroup.ts";
import { readText } from "../../files/state-file.ts";
import { log } from "../../log.ts";
import { isAlive, type ProcessIdentity, processesMarked, sendSignal } from "../../machine/processes.ts";
import { pause } from "../../pause.ts";
import type { ExecRequest, ExecSession, ExitResult, TaskProcess, TaskUsage } from "../driver.ts";
import { execInTask } from "./exec.ts";
import type { Launch } from "./launch.ts";
import { sessionUsage } from "./stats.ts";

const SIGNAL_EXIT_BASE = 128;
const HIGHEST_SIGNAL = 64;
const SWEEP_ROUNDS = 50;

export interface Run {
  readonly folder: string;
  readonly wrapper: ProcessIdentity;
  /** Without a cgroup, it leads a session and a process group of its own. */
  readonly task: ProcessIdentity;
  /** Null where the node had none to give when the run began. */
  readonly cgroup: TaskCgroup | null;
  /** A `NAME=value` that only this task's processes have, by which they are found without a cgroup. */
  readonly mark: string;
}

export function recordedExitCode(folder: string): number | null {
  const text = readText(join(folder, "exit"))?.trim();
  return text ? Number(text) : null;
}

export class SupervisedProcess implements TaskProcess {
  readonly address = null;
  readonly pid: number;
  readonly wasRunning: boolean;
  readonly endedAtMs: number | undefined;
  readonly #run: Run;
  readonly #beside: (task: ProcessIdentity) => Promise<Launch>;
  readonly #exit: Promise<ExitResult>;
  #isToldToStop = false;
  #hasEnded = false;

  constructor(run: Run, beside: (task: ProcessIdentity) => Promise<Launch>, wrapperExited: Promise<unknown>) {
    this.pid = run.task.pid;
    this.wasRunning = isAlive(run.task);
    this.endedAtMs = this.wasRunning
      ? undefined
      : statSync(join(run.folder, "exit"), { throwIfNoEntry: false })?.mtimeMs;
    this.#run = run;
    this.#beside = beside;
    this.#exit = wrapperExited.then(() => this.#conclude());
  }

  wait(): Promise<ExitResult> {
    return this.#exit;
  }

  async signal(name: string): Promise<void> {
    if (isAlive(this.#run.task)) sendSignal(this.#run.task.pid, name);
  }

  async stop(signalName: string, timeoutMs: number): Promise<void> {
    this.#isToldToStop ||= isAlive(this.#run.task);
    await this.signal(signalName || "SIGINT");
    const exited = new AbortController();
    void this.#exit.then(() => exited.abort());
    await pause(timeoutMs, exited.signal);
    this.#kill();
    await this.#exit;
  }

  destroy(): Promise<void> {
    return rm(this.#run.folder, { recursive: true, force: true });
  }

  async stats(): Promise<TaskUsage> {
    return this.#run.cgroup?.usage() ?? sessionUsage(this.#run.task.pid);
  }

  async exec(request: ExecRequest): Promise<ExecSession> {
    return execInTask(await this.#beside(this.#run.task), this.#run.cgroup, request);
  }

  setCores(cores: readonly number[]): void {
    if (!this.#hasEnded) this.#run.cgroup?.setCores(cores);
  }

  #kill(): void {
    const { task, cgroup } = this.#run;
    if (!isAlive(task)) return;
    // A task that runs as root can leave its cgroup.
    sendSignal(task.pid, "SIGKILL");
    if (cgroup === null) sendSignal(-task.pid, "SIGKILL");
    else cgroup.kill();
  }

  /** The wrapper has ended the task's process group. This finds those that left it, as daemons do. */
  async #killMarked(): Promise<void> {
    for (let round = 0; round < SWEEP_ROUNDS; round++) {
      const left = processesMarked(this.#run.mark, this.#run.task);
      if (left.length === 0) return;
      for (const pid of left) sendSignal(pid, "SIGKILL");
      await pause(10);
    }
  }

  async #conclude(): Promise<ExitResult> {
    this.#hasEnded = true;
    let exitCode: number | null = null;
    try {
      exitCode = recordedExitCode(this.#run.folder);
      this.#kill();
      await (this.#run.cgroup?.remove() ?? this.#killMarked());
    } catch (error) {
      log(`cannot clean up after process ${this.#run.task.pid}`, error);
    }
    if (exitCode === null) {
      return { exitCode: -1, signal: 0, oomKilled: false, error: "the task's supervisor ended without an exit code" };
    }
    const signal = exitCode - SIGNAL_EXIT_BASE;
    // A task may outlive a child that was killed for memory, and end later for another reason.
    const oomKilled = exitCode !== 0 && !this.#isToldToStop && existsSync(join(this.#run.folder, "oom"));
    return { exitCode, signal: signal > 0 && signal <= HIGHEST_SIGNAL ? signal : 0, oomKilled };
  }
}
