import type { Task } from "../../model/job/job.ts";
import { MAX_TASK_EVENTS, type TaskState } from "../../model/protocol/report.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Driver, EventDraft, SavedHandle, TaskPaths, TaskProcess } from "../drivers/driver.ts";
import { interpolate } from "../environment/interpolate.ts";
import { lookupIn, taskVariables, type Variables } from "../environment/variables.ts";
import { type TaskDir, taskDir } from "../files/alloc-dir.ts";
import { log, messageOf } from "../log.ts";
import { signalNamed } from "../machine/processes.ts";
import { backoffMs, pause, untilAborted } from "../pause.ts";
import { stopGently } from "./gentle-stop.ts";
import type { AllocHandle, RestartRequest, TaskHandle } from "./handles.ts";
import { createHooks, tellHooks } from "./hook-calls.ts";
import type { TaskHookFactory, TaskHooks } from "./hooks.ts";
import { isSidecar, phaseOf } from "./lifecycle.ts";
import type { TaskProgress } from "./progress.ts";
import { decideRestart } from "./restart-policy.ts";
import { stamped, taskEvent } from "./task-events.ts";
import { coresOf, hostPathOf, taskSpecOf } from "./task-spec.ts";

export interface TaskOwner extends AllocHandle {
  /** Writes the allocation's progress to disk before it returns. */
  save(): void;
  /** Aborted once shutdown delays are to be skipped, even one that has begun. */
  readonly hurry: AbortSignal;
}

/** How one run came to its end. A `fatal` one would only fail again. */
type Outcome = "succeeded" | "failed" | "fatal" | "interrupted";

/** Why a run is cut short: for good, to wait for its turn in the lifecycle again, or to start again by itself. */
type Interruption = "end" | "rewind" | RestartRequest;

/** Runs one task, again and again as its restart policy says, from `begin` until it is dead or rewound. */
export class TaskRunner implements TaskHandle {
  readonly name: string;
  readonly alloc: TaskOwner;
  readonly dir: TaskDir;
  readonly #progress: TaskProgress;
  readonly #driver: Driver | undefined;
  readonly #addedEnv = new Map<string, Readonly<Record<string, string>>>();
  #hooks: readonly TaskHooks[] = [];
  #process: TaskProcess | null = null;
  #exited: TaskProcess | null = null;
  #cleanup = Promise.resolve();
  #loop: Promise<void> | null = null;
  #attempt: Promise<Outcome> | null = null;
  #attemptControl = new AbortController();
  #interruption: Interruption | null = null;

  constructor(alloc: TaskOwner, progress: TaskProgress, drivers: ReadonlyMap<string, Driver>) {
    this.name = progress.name;
    this.alloc = alloc;
    this.dir = taskDir(alloc.dir, progress.name);
    this.#progress = progress;
    this.#driver = drivers.get(this.task.Driver);
  }

  get task(): Task {
    const task = this.alloc.group.Tasks.find(({ Name }) => Name === this.name);
    if (task === undefined) throw new Error(`allocation ${this.alloc.id} has no task "${this.name}"`);
    return task;
  }

  get state(): TaskState {
    return this.#progress.state;
  }

  get launched(): boolean {
    return this.#progress.launched;
  }

  get lost(): boolean {
    return this.#progress.lost;
  }

  get process(): TaskProcess | null {
    return this.#process;
  }

  get hooks(): readonly TaskHooks[] {
    return this.#hooks;
  }

  /** It runs, and nobody has asked it to stop or restart. */
  get steady(): boolean {
    return this.state.state === "running" && this.#interruption === null;
  }

  /** It has exited, and waits for its restart policy's delay to pass. */
  get resting(): boolean {
    return this.#loop !== null && this.#process === null && this.#progress.notBeforeMs > Date.now();
  }

  env(): Record<string, string> {
    return Object.fromEntries(this.#variables());
  }

  setEnv(source: string, variables: Readonly<Record<string, string>>): void {
    this.#addedEnv.set(source, variables);
  }

  interpolate(text: string): string {
    return text.includes("${") ? interpolate(text, lookupIn(this.alloc.node, this.#variables())) : text;
  }

  hostPath(path: string): string {
    return hostPathOf(this, this.#paths(), path);
  }

  emit(event: EventDraft): void {
    this.state.events = [...this.state.events, stamped(event)].slice(-MAX_TASK_EVENTS);
    this.alloc.changed();
  }

  isDone(step: string): boolean {
    return this.#progress.done.includes(step);
  }

  markDone(step: string): void {
    if (!this.isDone(step)) this.#progress.done.push(step);
    this.alloc.changed();
  }

  async restart(request: RestartRequest): Promise<void> {
    if (request.failure || !this.resting) this.#runningProcess();
    if (this.#interruption === null) {
      this.emit(taskEvent.restartSignaled(request.reason));
      this.#interrupt(request);
    }
    await this.#attempt;
  }

  async signal(name: string, reason: string): Promise<void> {
    const signal = signalNamed(name);
    const process = this.#runningProcess();
    this.emit(taskEvent.signaling(signal, reason));
    await process.signal(signal);
  }

  fail(reason: string): void {
    void this.end(taskEvent.failing(reason));
  }

  async loadHooks(factories: readonly TaskHookFactory[]): Promise<void> {
    if (this.state.state !== "dead") this.#hooks = await createHooks(factories, this);
  }

  /** Takes over the run that an earlier agent started, if there is one. */
  async recover(): Promise<void> {
    const { handle } = this.#progress;
    if (handle === null) return;
    const process = await this.#findAgain(handle);
    if (process !== null) {
      this.#process = process;
      this.#loop = this.#supervise();
      return;
    }
    Object.assign(this.#progress, { handle: null, launched: false, lost: true });
    this.state.state = "pending";
    this.emit(taskEvent.lost("The task ended without a trace while the agent was away, as in a reboot"));
  }

  begin(): void {
    if (this.#loop !== null || this.state.state === "dead") return;
    this.#progress.lost = false;
    this.#loop = this.#supervise();
  }

  /** Resolves once the task is dead, and its driver has cleaned up. */
  async end(cause: EventDraft | null): Promise<void> {
    if (this.state.state !== "dead" && this.#interruption !== "end") {
      if (cause?.failsTask) this.state.failed = true;
      if (this.#progress.stop === undefined) this.#announceEnd(cause);
      this.#interrupt("end");
      if (this.#loop === null) this.#die();
    }
    await this.#loop;
    await this.#cleanup;
  }

  /** Stops the task, if it runs, and leaves it pending until `begin` is called again. */
  async rewind(): Promise<void> {
    if (this.#loop !== null) this.#interrupt("rewind");
    await this.#loop;
    await this.#cleanup;
  }

  /** Makes a task that has finished well pending again, for another pass through the lifecycle. */
  async revive(factories: readonly TaskHookFactory[]): Promise<void> {
    if (this.state.state !== "dead" || this.state.failed) return;
    Object.assign(this.state, { state: "pending", finishedAtMs: null });
    Object.assign(this.#progress, { launched: false, stop: undefined });
    this.#interruption = null;
    await this.loadHooks(factories);
  }

  countRestart(reason: string, delayMs: number): void {
    this.state.restarts += 1;
    this.state.lastRestartAtMs = Date.now();
    this.#progress.notBeforeMs = Date.now() + delayMs;
    this.emit(taskEvent.restarting(reason, delayMs));
  }

  #announceEnd(cause: EventDraft | null): void {
    if (cause) this.emit(cause);
    if (this.#loop !== null && cause?.type !== "Killing") this.emit(taskEvent.killing(this.task.KillTimeout));
  }

  #paths(): TaskPaths {
    const { dir } = this;
    return this.#driver?.paths(dir) ?? { alloc: dir.alloc.shared, local: dir.local, secrets: dir.secrets };
  }

  #variables(): Variables {
    const added = [...this.#addedEnv.values()].flatMap((variables) => Object.entries(variables));
    const { task } = this;
    const inherited = this.#driver?.inheritedEnv?.(task) ?? {};
    return taskVariables(this.alloc, { task, paths: this.#paths(), cores: coresOf(this), inherited, added });
  }

  #enabledDriver(): Driver {
    if (this.#driver === undefined) throw new Refusal(400, `driver "${this.task.Driver}" is not enabled on this node`);
    return this.#driver;
  }

  #runningProcess(): TaskProcess {
    if (this.#process === null) throw new Refusal(409, `task "${this.name}" is not running`);
    return this.#process;
  }

  #interrupt(interruption: Interruption): void {
    if (this.#interruption !== "end") this.#interruption = interruption;
    this.#attemptControl.abort();
  }

  /** A task that may still run is never given up on, as the region would hand its ports to another. */
  async #findAgain(handle: SavedHandle): Promise<TaskProcess | null> {
    for (let failures = 0; ; failures++) {
      try {
        return await this.#enabledDriver().recover(taskSpecOf(this), handle);
      } catch (error) {
        if (failures === 0) this.emit(taskEvent.lost(`Cannot reach the task yet: ${messageOf(error)}`));
        await pause(backoffMs(failures, 10_000));
      }
    }
  }

  async #supervise(): Promise<void> {
    for (let again = true; again; ) {
      this.#attemptControl = new AbortController();
      this.#attempt = this.#runOnce(this.#attemptControl.signal);
      again = this.#continues(await this.#attempt);
      if (!again) this.#loop = null;
      this.#cleanup = this.#cleanUp();
    }
  }

  /** The run's traces go only once what follows from it is on disk, or a crash could repeat a finished task. */
  async #cleanUp(): Promise<void> {
    const process = this.#exited;
    this.#exited = null;
    this.alloc.changed();
    try {
      this.alloc.save();
      await process?.destroy();
    } catch (error) {
      log(`cannot clean up after task ${this.name} of ${this.alloc.id}`, error);
    }
  }

  async #runOnce(signal: AbortSignal): Promise<Outcome> {
    if (this.#process !== null) {
      for (const hooks of this.#hooks) {
        hooks.recovered?.(signal).catch((error) => signal.aborted || log("a hook failed to recover", error));
      }
      return this.#watch(this.#process, signal);
    }
    await this.#cleanup;
    await pause(this.#progress.notBeforeMs - Date.now(), signal);
    let describe = taskEvent.hookFailure;
    try {
      for (const hooks of this.#hooks) {
        describe = hooks.describeFailure ?? taskEvent.hookFailure;
        if (!signal.aborted) await untilAborted(hooks.beforeStart?.(signal), signal);
      }
      signal.throwIfAborted();
      describe = taskEvent.driverFailure;
      this.#process = await this.#enabledDriver().start(taskSpecOf(this), (handle) => this.#keep(handle), signal);
    } catch (error) {
      this.#progress.handle = null;
      if (signal.aborted) return "interrupted";
      this.emit(describe(messageOf(error)));
      return error instanceof Refusal ? "fatal" : "failed";
    }
    return this.#watch(this.#process, signal);
  }

  #keep(handle: SavedHandle): void {
    this.#progress.handle = handle;
    this.alloc.save();
  }

  async #watch(process: TaskProcess, signal: AbortSignal): Promise<Outcome> {
    if (this.state.state !== "running") {
      Object.assign(this.state, { state: "running", startedAtMs: Date.now() });
      this.#progress.launched = true;
      this.#progress.window ??= { startMs: Date.now(), failures: 0 };
      this.emit(taskEvent.started);
    }
    tellHooks(this.#hooks, (hooks) => hooks.afterStart?.());
    await untilAborted(process.wait(), signal);
    if (signal.aborted) await this.#stop(process);

    const result = await process.wait();
    this.#process = null;
    this.#progress.handle = null;
    tellHooks(this.#hooks, (hooks) => hooks.afterExit?.());
    this.emit(taskEvent.terminated(result));
    this.#exited = process;
    return result.exitCode === 0 && !result.oomKilled && result.error === undefined ? "succeeded" : "failed";
  }

  async #stop(process: TaskProcess): Promise<void> {
    tellHooks(this.#hooks, (hooks) => hooks.beforeStop?.());
    // The next agent would not know of a restart, so only a stop for good is saved.
    if (this.#interruption === "end") this.#progress.stop ??= {};
    await stopGently(this, process, this.#progress.stop ?? {}, this.alloc.hurry);
  }

  /** Settles what follows a run, and says whether that is another run. */
  #continues(outcome: Outcome): boolean {
    const interruption = this.#interruption;
    if (interruption === "end") {
      this.emit(taskEvent.killed);
      return this.#die();
    }
    this.#interruption = null;
    this.state.state = "pending";
    if (interruption === "rewind") {
      this.#progress.launched = false;
      return false;
    }
    if (interruption?.failure === false) {
      this.countRestart("", 0);
      return true;
    }
    if (outcome === "fatal") return this.#giveUp("Error was unrecoverable");
    if (outcome === "succeeded" && interruption === null && !this.#isMeantToLast()) return this.#die();

    const nowMs = Date.now();
    const earlier = this.#progress.window ?? { startMs: nowMs, failures: 0 };
    const { window, delayMs, reason } = decideRestart(this.task.RestartPolicy, earlier, nowMs, Math.random());
    this.#progress.window = window;
    if (delayMs === null) return this.#giveUp(reason);
    this.countRestart(reason, delayMs);
    return true;
  }

  #isMeantToLast(): boolean {
    return isSidecar(this) || (phaseOf(this) === "main" && ["service", "system"].includes(this.alloc.job.Type));
  }

  #giveUp(reason: string): false {
    this.state.failed = true;
    this.emit(taskEvent.notRestarting(reason));
    return this.#die();
  }

  #die(): false {
    Object.assign(this.state, { state: "dead", finishedAtMs: Date.now() });
    tellHooks(this.#hooks, (hooks) => hooks.close?.());
    this.#hooks = [];
    this.alloc.changed();
    return false;
  }
}
