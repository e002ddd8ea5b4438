import { statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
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
  /** It leads a session and a process group of its own. */
  readonly task: ProcessIdentity;
  /** A `NAME=value` that only this task's processes have. */
  readonly mark: string;
}

export function recordedExitCode(folder: string): number | null {
  const text = readText(join(folder, "exit"))?.trim();
  return text ? Number(text) : null;
}

export class RawExecProcess implements TaskProcess {
  readonly address = null;
  readonly wasRunning: boolean;
  readonly endedAtMs: number | undefined;
  readonly #run: Run;
  readonly #launch: () => Promise<Launch>;
  readonly #exit: Promise<ExitResult>;

  constructor(run: Run, launch: () => Promise<Launch>, wrapperExited: Promise<unknown>) {
    this.wasRunning = isAlive(run.task);
    this.endedAtMs = this.wasRunning
      ? undefined
      : statSync(join(run.folder, "exit"), { throwIfNoEntry: false })?.mtimeMs;
    this.#run = run;
    this.#launch = launch;
    this.#exit = wrapperExited.then(() => this.#conclude());
  }

  wait(): Promise<ExitResult> {
    return this.#exit;
  }

  async signal(name: string): Promise<void> {
    if (isAlive(this.#run.task)) sendSignal(this.#run.task.pid, name);
  }

  async stop(signalName: string, timeoutMs: number): Promise<void> {
    await this.signal(signalName || "SIGINT");
    const exited = new AbortController();
    void this.#exit.then(() => exited.abort());
    await pause(timeoutMs, exited.signal);
    this.#killGroup();
    await this.#exit;
  }

  destroy(): Promise<void> {
    return rm(this.#run.folder, { recursive: true, force: true });
  }

  async stats(): Promise<TaskUsage> {
    return sessionUsage(this.#run.task.pid);
  }

  async exec(request: ExecRequest): Promise<ExecSession> {
    return execInTask(await this.#launch(), request);
  }

  #killGroup(): void {
    if (isAlive(this.#run.task)) sendSignal(-this.#run.task.pid, "SIGKILL");
  }

  /** The wrapper ends the task's process group. This also ends those that left it, as daemons do. */
  async #sweep(): Promise<void> {
    this.#killGroup();
    for (let round = 0; round < SWEEP_ROUNDS; round++) {
      const left = processesMarked(this.#run.mark, this.#run.task);
      if (left.length === 0) return;
      for (const pid of left) sendSignal(pid, "SIGKILL");
      await pause(10);
    }
  }

  async #conclude(): Promise<ExitResult> {
    let exitCode: number | null = null;
    try {
      exitCode = recordedExitCode(this.#run.folder);
      await this.#sweep();
    } catch (error) {
      log(`cannot clean up after process ${this.#run.task.pid}`, error);
    }
    if (exitCode === null) {
      return { exitCode: -1, signal: 0, oomKilled: false, error: "the task's supervisor ended without an exit code" };
    }
    const signal = exitCode - SIGNAL_EXIT_BASE;
    return { exitCode, signal: signal > 0 && signal <= HIGHEST_SIGNAL ? signal : 0, oomKilled: false };
  }
}
