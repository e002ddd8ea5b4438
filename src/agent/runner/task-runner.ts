import { messageOf } from "../../model/error-message.ts";
import { Refusal } from "../../model/refusal.ts";
import type { EventDraft, ExitResult, SavedHandle, TaskProcess } from "../drivers/driver.ts";
import { log } from "../log.ts";
import { uptimeMs } from "../machine/clock.ts";
import { signalNamed } from "../machine/processes.ts";
import { pause, untilAborted } from "../pause.ts";
import type { SecretValues } from "../secrets/values.ts";
import { stopGently } from "./gentle-stop.ts";
import type { RestartRequest, TaskHandle } from "./handles.ts";
import { createHooks, tellHooks } from "./hook-calls.ts";
import type { TaskHookFactory, TaskHooks } from "./hooks.ts";
import { failureOf } from "./incidents.ts";
import { isDead, isMeantToLast, lifecycleOf } from "./lifecycle.ts";
import { decideRestart } from "./restart-policy.ts";
import { taskEvent } from "./task-events.ts";
import { TaskRecord } from "./task-record.ts";
import { taskSpecOf } from "./task-spec.ts";

/** Codes above it are those of a process that a signal ended. */
const HIGHEST_OWN_EXIT_CODE = 128;

/** How one run came to its end. A `fatal` one would only fail again. */
type RunOutcome = "succeeded" | "failed" | "fatal" | "interrupted";

/** Why no run is to follow: the task ends for good, or waits for its turn in the lifecycle again. */
type Interruption = "for good" | "for now";

/** Runs one task, again and again as its restart policy says, from `begin` until it is dead or stopped for now. */
export class TaskRunner extends TaskRecord implements TaskHandle {
  #hooks: readonly TaskHooks[] = [];
  #process: TaskProcess | null = null;
  #exited: TaskProcess | null = null;
  /** The event that the last run, or the attempt at one, ended with. */
  #lastEnd: EventDraft | null = null;
  #cleanup = Promise.resolve();
  #loop: Promise<void> | null = null;
  #attempt: Promise<RunOutcome> | null = null;
  #attemptControl = new AbortController();
  #interruption: Interruption | null = null;

  get process(): TaskProcess | null {
    return this.#process;
  }

  get hooks(): readonly TaskHooks[] {
    return this.#hooks;
  }

  /** It runs, and nobody has asked it to stop or restart. */
  get steady(): boolean {
    return this.state.state === "running" && !this.#isInterrupted;
  }

  /** An agent has told its present run to stop. */
  get signalled(): boolean {
    return this.progress.stop?.killAtMs !== undefined;
  }

  get #isInterrupted(): boolean {
    return this.#interruption !== null || this.restarting;
  }

  /** It has exited, and waits for its restart policy's delay to pass. */
  get waitsToRestart(): boolean {
    return this.#loop !== null && this.#process === null && this.progress.notBeforeMs > uptimeMs();
  }

  async restart(request: RestartRequest): Promise<void> {
    if (request.failure || !this.waitsToRestart) this.#runningProcess();
    if (!this.#isInterrupted) {
      this.announceRestart(request);
      this.#attemptControl.abort();
    }
    await this.#attempt;
  }

  /** From now until the restart is counted the task is `restarting`, and the next agent would carry on with that. */
  announceRestart(request: RestartRequest): void {
    this.emit(taskEvent.restartSignaled(request.reason));
    if (this.#loop !== null && this.#interruption !== "for good") this.progress.restart = request;
  }

  async signal(name: string, reason: string): Promise<void> {
    const signal = signalNamed(name);
    const process = this.#runningProcess();
    this.emit(taskEvent.signaling(signal, reason));
    await process.signal(signal);
  }

  /** The values of a task that was found running may come late, and its services then take them up. */
  override setSecrets(values: SecretValues): void {
    super.setSecrets(values);
    if (this.#process !== null) tellHooks(this.#hooks, (hooks) => hooks.updated?.());
  }

  fail(reason: string): void {
    void this.end(taskEvent.failing(reason));
  }

  async loadHooks(factories: readonly TaskHookFactory[]): Promise<void> {
    await this.concealed.restore();
    if (!isDead(this)) this.#hooks = await createHooks(factories, this);
  }

  /** Takes over the run that an earlier agent started, with any restart that it had begun. */
  adopt(process: TaskProcess): void {
    this.#process = process;
    this.#loop = this.#supervise();
  }

  /** Settles a run from before a reboot. Its result counts only if the task came to its end by itself. */
  async endWithReboot(process: TaskProcess): Promise<void> {
    const result = await process.wait();
    const wasKilled = result.error !== undefined || result.exitCode > HIGHEST_OWN_EXIT_CODE;
    if (wasKilled || isMeantToLast(this, this.alloc.job) || this.signalled) {
      this.#exited = process;
      this.lose("The task ended with its machine, as in a reboot");
    } else {
      this.#noteStart();
      this.#continues(this.#noteExit(process, result));
    }
    await this.#cleanUp();
  }

  /** The run that an earlier agent started has no result. */
  lose(message: string): void {
    this.progress.handle = null;
    this.startOver();
    this.emit(taskEvent.lost(message));
    this.alloc.noteIncident({ kind: "failure", task: this.name, reason: message });
  }

  /** Has a task with no process wait for its turn in the lifecycle, and for nothing else. */
  startOver(): void {
    const fresh = { notBeforeMs: 0, sinceMs: undefined, stop: undefined, restart: undefined };
    // A `poststop` task runs whether or not the region still wants the allocation.
    Object.assign(this.progress, { launched: false, lost: lifecycleOf(this) !== "poststop", ...fresh });
    this.state.state = "pending";
  }

  begin(): void {
    if (this.#loop !== null || isDead(this)) return;
    this.progress.lost = false;
    this.#loop = this.#supervise();
  }

  /** Resolves once the task is dead, and its driver has cleaned up. */
  async end(cause: EventDraft | null): Promise<void> {
    if (!isDead(this) && this.#interruption !== "for good") {
      if (cause?.failsTask) {
        this.state.failed = true;
        this.alloc.noteIncident(failureOf(this, cause));
      }
      if (this.progress.stop === undefined || this.restarting) this.#announceEnd(cause);
      this.progress.restart = undefined;
      this.#interrupt("for good");
      if (this.#loop === null) this.#die();
    }
    await this.#loop;
    await this.#cleanup;
  }

  /** Stops the task, if it runs, and leaves it pending until `begin` is called again. */
  async stopForNow(): Promise<void> {
    if (this.#loop !== null) this.#interrupt("for now");
    await this.#loop;
    await this.#cleanup;
  }

  /** Makes a task that has finished well pending again, for another pass through the lifecycle. */
  async revive(factories: readonly TaskHookFactory[]): Promise<void> {
    if (!isDead(this) || this.state.failed) return;
    Object.assign(this.state, { state: "pending", finishedAtMs: null });
    Object.assign(this.progress, { launched: false, stop: undefined });
    this.#interruption = null;
    await this.loadHooks(factories);
  }

  countRestart(reason: string, delayMs: number): void {
    const asked = this.progress.restart;
    if (asked?.failure === false) {
      this.alloc.noteIncident({ kind: "restart", task: this.name, reason: this.forHistory(asked.reason) });
    }
    this.state.restarts += 1;
    this.state.lastRestartAtMs = Date.now();
    this.progress.notBeforeMs = uptimeMs() + delayMs;
    this.progress.restart = undefined;
    this.emit(taskEvent.restarting(reason, delayMs));
  }

  #announceEnd(cause: EventDraft | null): void {
    if (cause) this.emit(cause);
    if (this.#loop !== null && cause?.type !== "Killing") this.emit(taskEvent.killing(this.killTimeoutNs));
  }

  #runningProcess(): TaskProcess {
    if (this.#process === null) throw new Refusal(409, `task "${this.name}" is not running`);
    return this.#process;
  }

  #interrupt(interruption: Interruption): void {
    if (this.#interruption !== "for good") this.#interruption = interruption;
    this.#attemptControl.abort();
  }

  async #supervise(): Promise<void> {
    this.progress.sinceMs ??= uptimeMs();
    for (let again = true; again; ) {
      this.#attemptControl = new AbortController();
      if (this.#isInterrupted) this.#attemptControl.abort();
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
      log(`cannot clean up after task ${this.name} of ${this.alloc.id}`, this.withoutSecrets(messageOf(error)));
    }
  }

  async #runOnce(signal: AbortSignal): Promise<RunOutcome> {
    if (this.#process !== null) {
      for (const hooks of this.#hooks) {
        hooks.recovered?.(signal).catch((error) => signal.aborted || log("a hook failed to recover", error));
      }
      return this.#watch(this.#process, signal);
    }
    await this.#cleanup;
    await pause(this.progress.notBeforeMs - uptimeMs(), signal);
    let describe = taskEvent.setupFailure;
    try {
      if (!signal.aborted) await untilAborted(this.alloc.prepareFolders(), signal);
      for (const hooks of this.#hooks) {
        describe = hooks.describeFailure ?? taskEvent.hookFailure;
        if (!signal.aborted) await untilAborted(hooks.beforeStart?.(signal), signal);
      }
      signal.throwIfAborted();
      describe = taskEvent.driverFailure;
      this.#process = await this.enabledDriver().start(taskSpecOf(this), (handle) => this.#keep(handle), signal);
    } catch (error) {
      this.progress.handle = null;
      if (signal.aborted) return "interrupted";
      this.#lastEnd = describe(messageOf(error));
      this.emit(this.#lastEnd);
      return error instanceof Refusal ? "fatal" : "failed";
    }
    return this.#watch(this.#process, signal);
  }

  #keep(handle: SavedHandle): void {
    this.progress.handle = handle;
    this.alloc.save();
  }

  async #watch(process: TaskProcess, signal: AbortSignal): Promise<RunOutcome> {
    this.#noteStart();
    tellHooks(this.#hooks, (hooks) => hooks.afterStart?.());
    await untilAborted(process.wait(), signal);
    if (signal.aborted) await this.#stop(process);
    return this.#noteExit(process, await process.wait());
  }

  #noteStart(): void {
    if (this.state.state === "running") return;
    Object.assign(this.state, { state: "running", startedAtMs: Date.now() });
    if (!this.launched) Object.assign(this.progress, { launched: true, sinceMs: uptimeMs() });
    this.progress.window ??= { startMs: uptimeMs(), failures: 0 };
    this.emit(taskEvent.started);
  }

  #noteExit(process: TaskProcess, result: ExitResult): RunOutcome {
    this.#process = null;
    this.progress.handle = null;
    tellHooks(this.#hooks, (hooks) => hooks.afterExit?.());
    this.#lastEnd = taskEvent.terminated(result);
    this.emit(this.#lastEnd);
    this.#exited = process;
    return result.exitCode === 0 && !result.oomKilled && result.error === undefined ? "succeeded" : "failed";
  }

  async #stop(process: TaskProcess): Promise<void> {
    tellHooks(this.#hooks, (hooks) => hooks.beforeStop?.());
    // An allocation that stops has waited out its group's delay already, once for all its tasks.
    const delayNs = this.task.ShutdownDelay + (this.restarting ? this.alloc.group.ShutdownDelay : 0);
    // The next agent would not carry on with its own shutdown, so that alone is not saved.
    if (this.#interruption === "for good" || this.restarting) this.progress.stop ??= {};
    await stopGently(this, process, { delayNs, progress: this.progress.stop ?? {} });
  }

  /** Settles what follows a run, and says whether that is another run. */
  #continues(outcome: RunOutcome): boolean {
    const interruption = this.#interruption;
    if (interruption === "for good") {
      this.emit(taskEvent.killed);
      return this.#die();
    }
    const isFinished = outcome === "succeeded" && !this.signalled && !isMeantToLast(this, this.alloc.job);
    this.#interruption = null;
    this.progress.stop = undefined;
    this.state.state = "pending";
    if (interruption === "for now") {
      this.progress.launched = false;
      return false;
    }
    if (isFinished) return this.#die();
    if (this.progress.restart?.failure === false) {
      this.countRestart("", 0);
      return true;
    }
    if (outcome === "fatal") return this.#giveUp("Error was unrecoverable");

    const nowMs = uptimeMs();
    const earlier = this.progress.window ?? { startMs: nowMs, failures: 0 };
    const { window, delayMs, reason } = decideRestart(this.task.RestartPolicy, earlier, nowMs, Math.random());
    this.progress.window = window;
    if (delayMs === null) return this.#giveUp(reason);
    this.#noteFailure(taskEvent.restarting(reason, delayMs).message);
    this.countRestart(reason, delayMs);
    return true;
  }

  #noteFailure(consequence: string): void {
    if (this.#lastEnd)
      this.alloc.noteIncident(failureOf(this, this.#lastEnd, this.progress.restart?.reason, consequence));
  }

  #giveUp(reason: string): false {
    this.state.failed = true;
    this.#noteFailure(reason);
    this.emit(taskEvent.notRestarting(reason));
    return this.#die();
  }

  #die(): false {
    Object.assign(this.state, { state: "dead", finishedAtMs: Date.now() });
    this.progress.restart = undefined;
    tellHooks(this.#hooks, (hooks) => hooks.close?.());
    this.#hooks = [];
    this.alloc.changed();
    return false;
  }
}
