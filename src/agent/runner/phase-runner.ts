import { messageOf } from "../../model/error-message.ts";
import { Refusal } from "../../model/refusal.ts";
import { receiveDisk } from "../disk/receive.ts";
import { sendDisk } from "../disk/send.ts";
import type { AllocNetwork, Driver, EventDraft } from "../drivers/driver.ts";
import { buildAllocDir } from "../files/alloc-dir.ts";
import { log } from "../log.ts";
import { pause, untilAborted } from "../pause.ts";
import { ALLOC_CLEANUPS, ALLOC_HOOKS, TASK_HOOKS } from "../wiring.ts";
import { endOverduePoststop, stopTasks } from "./ending.ts";
import type { RestartRequest } from "./handles.ts";
import type { HealthTracker } from "./health.ts";
import { createHooks, tellHooks } from "./hook-calls.ts";
import type { AllocHooks } from "./hooks.ts";
import { causeToEnd, isDead, lifecycleOf, mayStart } from "./lifecycle.ts";
import { setUpNetwork, tearDownNetwork } from "./network.ts";
import { hasRecovered, type Phase, transition } from "./phase.ts";
import { prepareTask } from "./preparation.ts";
import type { PrivateFolders } from "./private-folders.ts";
import type { AllocProgress } from "./progress.ts";
import { recoverTasks } from "./recovery.ts";
import { restartAllTasks } from "./restart-all.ts";
import { taskEvent } from "./task-events.ts";
import type { TaskOwner } from "./task-record.ts";
import type { TaskRunner } from "./task-runner.ts";
import { TimeLimit } from "./time-limit.ts";

/** How long a halt or a request waits for the tasks of an earlier agent to be found. Their engine may be down. */
const LONGEST_SEARCH_MS = 10_000;

interface AllocParts {
  readonly tasks: readonly TaskRunner[];
  readonly progress: AllocProgress;
  readonly folders: PrivateFolders;
  readonly health: HealthTracker;
  /** Aborted once the allocation is to stop. */
  readonly stop: AbortSignal;
}

function setupFailure(error: unknown): EventDraft {
  return { ...taskEvent.setupFailure(messageOf(error)), failsTask: true };
}

/** Does the work of each of an allocation's phases, and moves it from one to the next. */
export class PhaseRunner {
  readonly #alloc: TaskOwner;
  readonly #tasks: readonly TaskRunner[];
  readonly #progress: AllocProgress;
  readonly #folders: PrivateFolders;
  readonly #health: HealthTracker;
  readonly #stop: AbortSignal;
  readonly #timeLimit: TimeLimit;
  #phase: Phase;
  #network: AllocNetwork | null = null;
  #hooks: readonly AllocHooks[] = [];
  #recovery: Promise<EventDraft | null> | null = null;
  #wake = (): void => {};
  #noteRecovered = (): void => {};
  readonly #recovered = new Promise<void>((resolve) => {
    this.#noteRecovered = resolve;
  });

  constructor(alloc: TaskOwner, { tasks, progress, folders, health, stop }: AllocParts) {
    this.#alloc = alloc;
    this.#tasks = tasks;
    this.#progress = progress;
    this.#folders = folders;
    this.#health = health;
    this.#stop = stop;
    this.#timeLimit = new TimeLimit(alloc, tasks, progress);
    this.#phase = { name: progress.finishedAtMs === null ? "waiting" : "finished" };
  }

  get phase(): Phase {
    return this.#phase;
  }

  get network(): AllocNetwork | null {
    return this.#network;
  }

  get hooks(): readonly AllocHooks[] {
    return this.#hooks;
  }

  /** Resolves when the allocation has finished or is halted. */
  async run(): Promise<void> {
    if (this.#phase.name === "waiting" && this.#progress.begun) {
      await this.#folders.close().catch((error) => log(`cannot close ${this.#alloc.id}`, error));
    }
    for (let step = this.#step(); step !== null; step = this.#step()) await step;
  }

  /** The orders are new, and not yet saved. */
  ordersChanged(): void {
    if (this.#phase.name === "pulling" && this.#alloc.assignment.action === "run") this.#phase.retries.abort();
    this.#wake();
  }

  /** Something has changed, and is saved. */
  progressSaved(): void {
    tellHooks(this.#hooks, (hooks) => hooks.changed?.());
    this.#uploadIfAsked();
    this.#watchTime();
    this.#wake();
  }

  async tasksFound(): Promise<void> {
    if (!this.#progress.begun || hasRecovered(this.#phase)) return;
    await untilAborted(this.#recovered, AbortSignal.timeout(LONGEST_SEARCH_MS));
  }

  /** Resolves once every task has stopped, and may start again. */
  async restartAll(request: RestartRequest): Promise<void> {
    if (this.#phase.name === "restarting") return this.#phase.done;
    // The whole lifecycle is still to come.
    if (!this.#progress.begun) return;
    if (this.#phase.name !== "running") throw new Refusal(409, "no task is running");
    for (const task of this.#tasks) if (task.launched) task.announceRestart(request);
    return this.#beginRestart();
  }

  cancelUpload(): void {
    if (this.#phase.name === "uploading") this.#phase.upload.abort();
  }

  /** Ends every process, and leaves the allocation to the next agent as a reboot would. */
  async halt(): Promise<void> {
    const hadRecovered = hasRecovered(this.#phase);
    if (this.#progress.finishedAtMs === null) this.#enter({ name: "halted", hadRecovered });
    this.#wake();
    if (!hadRecovered) await untilAborted(this.#recoverOnce(), AbortSignal.timeout(LONGEST_SEARCH_MS));
    this.#progress.rebooted = true;
    await Promise.all(this.#tasks.map((task) => task.stopForNow()));
    if (this.#progress.finishedAtMs === null) await this.#closeHooksAndNetwork();
    await this.#folders.unmount();
  }

  #enter(next: Phase): void {
    this.#phase = transition(this.#phase, next);
    if (hasRecovered(this.#phase)) this.#noteRecovered();
  }

  /** A step enters another phase, or waits for a change and is taken again. Null if no step is left. */
  #step(): Promise<void> | null {
    this.#watchTime();
    const phase = this.#phase;
    switch (phase.name) {
      case "waiting":
        return this.#waitToRun();
      case "pulling":
        return this.#pull(phase.retries);
      case "setting up":
        return this.#setUp();
      case "recovering":
        return this.#recover(phase.failure);
      case "running":
        return this.#startTasks();
      case "restarting":
        return this.#waitForRestart();
      case "stopping":
        return this.#stopTasks(phase.failure);
      case "poststop":
        return this.#runPoststop();
      case "tearing down":
        return this.#tearDown();
      case "finished":
      case "uploading":
      case "halted":
        return null;
    }
  }

  /** Until the tasks of an earlier agent are found, nobody knows whether they were done in time. */
  #watchTime(): void {
    const isOver = this.#phase.name === "halted" || this.#progress.finishedAtMs !== null;
    if (isOver) this.#timeLimit.cancel();
    else if (!this.#progress.begun || hasRecovered(this.#phase)) this.#timeLimit.review();
  }

  #nextChange(): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }

  async #waitToRun(): Promise<void> {
    if (this.#alloc.assignment.action !== "prepare" || this.#stop.aborted) this.#enter({ name: "setting up" });
    else if (!this.#progress.prepared) this.#enter({ name: "pulling", retries: new AbortController() });
    else await this.#nextChange();
  }

  /** A predecessor runs on until `prepared` is reported, so an image that cannot be pulled never replaces it. */
  async #pull(retries: AbortController): Promise<void> {
    const signal = AbortSignal.any([this.#stop, retries.signal]);
    try {
      await Promise.all(this.#tasks.map((task) => prepareTask(task, task.driver, signal, this.#stop)));
      this.#progress.prepared = !signal.aborted;
      this.#alloc.changed();
      this.#enter({ name: "waiting" });
    } catch (error) {
      retries.abort();
      this.#enter({ name: "recovering", failure: setupFailure(error) });
    }
  }

  async #setUp(): Promise<void> {
    const { begun } = this.#progress;
    try {
      if (!begun) await this.#buildFolders();
      for (const driver of this.#drivers()) {
        this.#network = (await setUpNetwork(this.#alloc, driver, begun, this.#stop)) ?? this.#network;
      }
      this.#hooks = await createHooks(ALLOC_HOOKS, this.#alloc);
      for (const task of this.#tasks) await task.loadHooks(TASK_HOOKS);
      this.#enter({ name: "recovering", failure: null });
    } catch (error) {
      this.#enter({ name: "recovering", failure: setupFailure(error) });
    }
  }

  async #buildFolders(): Promise<void> {
    this.#stop.throwIfAborted();
    this.#emit(taskEvent.building);
    const taskDirs = this.#tasks.map(({ dir }) => dir);
    buildAllocDir(this.#alloc.dir, taskDirs);
    if (!this.#progress.diskReceived) {
      const tell = (text: string): void => this.#emit(taskEvent.disk(text));
      this.#progress.diskTaken = await receiveDisk(this.#alloc, tell, this.#stop);
    }
    Object.assign(this.#progress, { prepared: true, diskReceived: true });
  }

  async #recover(earlierFailure: EventDraft | null): Promise<void> {
    const failure = (await this.#recoverOnce()) ?? earlierFailure;
    this.#enter(failure === null ? { name: "running" } : { name: "stopping", failure });
    if (this.#phase.name !== "running" || this.#stop.aborted) return;

    this.#progress.begun = true;
    if (!this.#alloc.ending) tellHooks(this.#hooks, (hooks) => hooks.beforeTasks?.());
    if (this.#progress.restartAll)
      this.#beginRestart().catch((error) => log(`cannot restart ${this.#alloc.id}`, error));
  }

  /** A halt needs the tasks found as well, and no task may be adopted twice. Gives the failure, if there is one. */
  #recoverOnce(): Promise<EventDraft | null> {
    this.#recovery ??= recoverTasks(this.#alloc, this.#tasks, this.#progress).then((lastEndedAtMs) => {
      if (lastEndedAtMs !== null) this.#timeLimit.noteEndedAt(lastEndedAtMs);
      return null;
    }, setupFailure);
    return this.#recovery;
  }

  async #startTasks(): Promise<void> {
    const { id, node, job, ending } = this.#alloc;
    if (ending) return this.#enter({ name: "stopping", failure: null });
    // After a reboot the region may have replaced this allocation. A system job's is never replaced.
    const mayBeReplaced = this.#tasks.some(({ lost }) => lost) && !node.isAssigned(id) && job.Type !== "system";
    if (!mayBeReplaced) for (const task of this.#tasks) if (mayStart(task, this.#tasks)) task.begin();
    await this.#nextChange();
  }

  #beginRestart(): Promise<void> {
    const done = restartAllTasks(this.#tasks, this.#progress, this.#stop).finally(() => {
      if (this.#phase.name === "restarting") this.#enter({ name: "running" });
      this.#alloc.changed();
    });
    this.#enter({ name: "restarting", done });
    return done;
  }

  /** Tasks that are dead now may be about to run again, so only an order to stop ends the allocation. */
  async #waitForRestart(): Promise<void> {
    if (this.#stop.aborted) this.#enter({ name: "stopping", failure: null });
    else await this.#nextChange();
  }

  async #stopTasks(failure: EventDraft | null): Promise<void> {
    // An order to stop makes the set-up fail, which is no fault of the tasks.
    if (failure !== null && !this.#stop.aborted) await Promise.all(this.#tasks.map((task) => task.end(failure)));
    tellHooks(this.#hooks, (hooks) => hooks.beforeStop?.());
    await stopTasks(this.#alloc, this.#tasks, this.#progress, this.#causeOfStop(), () => this.#drain());
    this.#enter({ name: "poststop" });
  }

  async #drain(): Promise<void> {
    const draining = this.#hooks.flatMap((hooks) => hooks.drain?.(this.#alloc.skipDelays) ?? []);
    await Promise.all(draining).catch((error) => log(`cannot drain ${this.#alloc.id}`, error));
  }

  #causeOfStop(): EventDraft | null {
    if (this.#progress.timedOut) return taskEvent.timedOut;
    return this.#stop.aborted ? null : causeToEnd(this.#tasks);
  }

  async #runPoststop(): Promise<void> {
    const poststop = this.#tasks.filter((task) => lifecycleOf(task) === "poststop");
    const { begun, timedOut } = this.#progress;
    if (!begun || timedOut || poststop.every(isDead)) {
      await Promise.all(poststop.map((task) => task.end(timedOut ? taskEvent.timedOut : null)));
      return this.#enter({ name: "tearing down" });
    }
    for (const task of poststop) task.begin();
    const changed = new AbortController();
    void this.#nextChange().then(() => changed.abort());
    await pause(this.#alloc.assignment.limitPoststop ? endOverduePoststop(poststop) : Infinity, changed.signal);
  }

  async #tearDown(): Promise<void> {
    this.#health.review(this.#stop.aborted ? null : this.#alloc.assignment.health, []);
    this.#health.stop();
    await this.#closeHooksAndNetwork();
    await this.#folders.deleteSecrets();
    this.#progress.finishedAtMs = Date.now();
    this.#enter({ name: "finished" });
    this.#alloc.changed();
  }

  async #closeHooksAndNetwork(): Promise<void> {
    tellHooks(this.#hooks, (hooks) => hooks.close?.());
    this.#hooks = [];
    for (const cleanUp of ALLOC_CLEANUPS) {
      await cleanUp(this.#alloc, this.#phase.name !== "halted").catch((error) =>
        log(`cannot clean up ${this.#alloc.id}`, error),
      );
    }
    for (const driver of this.#drivers()) await tearDownNetwork(this.#alloc, driver);
  }

  #uploadIfAsked(): void {
    const { id, node, assignment } = this.#alloc;
    if (!assignment.uploadDisk) this.cancelUpload();
    const isDue = assignment.uploadDisk && this.#phase.name === "finished" && this.#progress.upload === null;
    if (!isDue || !node.isAssigned(id)) return;
    const upload = new AbortController();
    this.#enter({ name: "uploading", upload });
    void sendDisk(this.#alloc, upload.signal).then((result) => {
      this.#enter({ name: "finished" });
      this.#progress.upload = upload.signal.aborted ? null : result;
      this.#alloc.changed();
    });
  }

  #emit(event: EventDraft): void {
    for (const task of this.#tasks) task.emit(event);
  }

  #drivers(): Driver[] {
    return [...new Set(this.#tasks.flatMap(({ driver }) => driver ?? []))];
  }
}
