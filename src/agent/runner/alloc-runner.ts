import { join } from "node:path";
import type { Job, TaskGroup } from "../../model/job/job.ts";
import type { Assignment } from "../../model/protocol/poll.ts";
import type { AllocationReport } from "../../model/protocol/report.ts";
import { Refusal } from "../../model/refusal.ts";
import { receiveDisk } from "../disk/receive.ts";
import { sendDisk } from "../disk/send.ts";
import type { AllocNetwork, Driver, EventDraft } from "../drivers/driver.ts";
import { interpolate } from "../environment/interpolate.ts";
import { groupVariables, lookupIn } from "../environment/variables.ts";
import { type AllocDir, allocDir, buildAllocDir } from "../files/alloc-dir.ts";
import { readState, writeState } from "../files/state-file.ts";
import { log, messageOf } from "../log.ts";
import { pause } from "../pause.ts";
import { ALLOC_HOOKS, TASK_HOOKS } from "../wiring.ts";
import { endOverduePoststop, stopTasks } from "./ending.ts";
import type { NodeHandle, RestartRequest } from "./handles.ts";
import { HealthJudge } from "./health.ts";
import { createHooks, tellHooks } from "./hook-calls.ts";
import type { AllocHooks } from "./hooks.ts";
import { causeToEnd, isDead, mayStart, phaseOf } from "./lifecycle.ts";
import { setUpNetwork, tearDownNetwork } from "./network.ts";
import { prepareTask } from "./preparation.ts";
import { PrivateFolders } from "./private-folders.ts";
import { type AllocProgress, type Listing, newAllocProgress, newTaskProgress, type Orders } from "./progress.ts";
import { recoverTasks } from "./recovery.ts";
import { RestartTurns } from "./restart-turns.ts";
import { takeOverProgress } from "./saved-progress.ts";
import { statusOf } from "./status.ts";
import { taskEvent } from "./task-events.ts";
import type { TaskOwner } from "./task-record.ts";
import { TaskRunner } from "./task-runner.ts";

export interface AllocOwner extends NodeHandle {
  readonly drivers: ReadonlyMap<string, Driver>;
  /** Whether the region's latest answer to this agent lists the allocation. */
  isAssigned(allocId: string): boolean;
  /** The allocation's report has changed, and is saved. */
  progressed(alloc: AllocRunner): void;
}

/** Takes one allocation from its assignment to its end. Its course follows from saved state, so it can be resumed. */
export class AllocRunner implements TaskOwner {
  readonly id: string;
  readonly node: AllocOwner;
  readonly dir: AllocDir;
  readonly tasks: ReadonlyMap<string, TaskRunner>;
  network: AllocNetwork | null = null;
  readonly #members: readonly TaskRunner[];
  readonly #progress: AllocProgress;
  readonly #judge: HealthJudge;
  readonly #folders: PrivateFolders;
  readonly #turns = new RestartTurns(() => this.changed());
  /** Aborted once the allocation is to stop. */
  readonly #stopping = new AbortController();
  readonly #hurry = new AbortController();
  #preparing = new AbortController();
  #orders: Orders;
  #ordersSaved: Orders | null = null;
  #hooks: readonly AllocHooks[] = [];
  #upload: AbortController | null = null;
  #wakers: (() => void)[] = [];
  #flushPending = false;
  #rewinding: Promise<void> | null = null;
  #halted = false;
  #isSetUp = false;

  constructor(node: AllocOwner, orders: Orders, progress: AllocProgress = newAllocProgress()) {
    this.id = orders.assignment.id;
    this.node = node;
    this.dir = allocDir(node.config.dataDir, this.id);
    this.#orders = orders;
    this.#progress = progress;
    const isNew = progress.tasks.length === 0;
    if (isNew) progress.tasks.push(...this.group.Tasks.map(({ Name }) => newTaskProgress(Name)));
    else takeOverProgress(progress, this.group);
    this.#members = progress.tasks.map((task) => new TaskRunner(this, task, node.drivers));
    this.tasks = new Map(this.#members.map((task) => [task.name, task]));
    this.#folders = new PrivateFolders(this, this.#members);
    this.#judge = new HealthJudge(progress, this.#members, () => this.changed());
    if (isNew) this.#emit(taskEvent.received);
    if (orders.assignment.action === "stop" || progress.abandoned !== null) this.#stopping.abort();
    if (orders.assignment.skipShutdownDelay) this.#hurry.abort();
  }

  static load(node: AllocOwner, id: string): AllocRunner {
    const { state } = allocDir(node.config.dataDir, id);
    const orders = readState<Orders>(join(state, "orders.json"));
    const progress = readState<AllocProgress>(join(state, "progress.json"));
    if (orders === null || progress === null) throw new Error(`${state} is incomplete`);
    return new AllocRunner(node, orders, progress);
  }

  get assignment(): Assignment {
    return this.#orders.assignment;
  }

  get job(): Job {
    return this.#orders.job;
  }

  get group(): TaskGroup {
    const group = this.job.TaskGroups.find(({ Name }) => Name === this.assignment.group);
    if (group === undefined) throw new Error(`job ${this.job.ID} has no group "${this.assignment.group}"`);
    return group;
  }

  get sequence(): number {
    return this.#progress.sequence;
  }

  get finishedAtMs(): number | null {
    return this.#progress.finishedAtMs;
  }

  get ending(): boolean {
    return this.#stopping.signal.aborted || causeToEnd(this.#members) !== null;
  }

  get hurry(): AbortSignal {
    return this.#hurry.signal;
  }

  interpolate(text: string): string {
    return text.includes("${") ? interpolate(text, lookupIn(this.node, groupVariables(this))) : text;
  }

  report(): Omit<AllocationReport, "sequence"> {
    const { prepared, health, diskReceived, diskTaken, upload } = this.#progress;
    return {
      id: this.id,
      ...statusOf(this.#progress, this.job, this.ending),
      tasks: Object.fromEntries(this.#members.map(({ name, state }) => [name, state])),
      ...this.#listing(),
      restartWanted: this.#turns.wanted,
      prepared,
      health,
      diskReceived,
      diskTaken,
      upload,
      uploadRestoreId: this.assignment.restoreId ?? null,
    };
  }

  changed(): void {
    if (this.#flushPending) return;
    this.#flushPending = true;
    setImmediate(() => this.#flush());
  }

  save(): void {
    this.#progress.sequence = Math.max(this.#progress.sequence, this.assignment.reportSequence ?? 0) + 1;
    if (this.#ordersSaved !== this.#orders) writeState(join(this.dir.state, "orders.json"), this.#orders);
    this.#ordersSaved = this.#orders;
    writeState(join(this.dir.state, "progress.json"), this.#progress);
  }

  prepareFolders(): Promise<void> {
    return this.#folders.prepare();
  }

  awaitRestartTurn(signal: AbortSignal): Promise<void> {
    return this.#turns.wait(this.assignment.restartGranted, signal);
  }

  async restart(request: RestartRequest, allTasks = false): Promise<void> {
    const running = this.#members.filter(({ process, resting }) => process !== null || (resting && !request.failure));
    if (this.ending || (running.length === 0 && !allTasks)) throw new Refusal(409, "no task is running");
    if (!allTasks) return void (await Promise.all(running.map((task) => task.restart(request))));
    if (this.#rewinding === null) {
      for (const task of this.#members) if (task.launched) task.announceRestart(request);
      this.#rewinding = this.#rewind();
    }
    return this.#rewinding;
  }

  update(orders: Orders): void {
    if (orders.assignment.restoreId !== this.assignment.restoreId) {
      this.#upload?.abort();
      this.#progress.upload = null;
    }
    this.#orders = orders;
    if (orders.assignment.action === "stop") this.#stopping.abort();
    if (orders.assignment.action === "run") this.#preparing.abort();
    if (orders.assignment.skipShutdownDelay) this.#hurry.abort();
    this.#turns.grant(orders.assignment.restartGranted);
    tellHooks(this.#allHooks(), (hooks) => hooks.updated?.());
    this.changed();
    this.#wake();
  }

  /** Stops the allocation although the region has not said `stop`. */
  abandon(reason: string): void {
    this.#upload?.abort();
    if (this.#stopping.signal.aborted || this.finishedAtMs !== null) return;
    this.#progress.abandoned = reason;
    this.#stopping.abort();
    this.changed();
  }

  /** Ends every process, and leaves the allocation to the next agent as a reboot would. */
  async halt(): Promise<void> {
    this.#halted = true;
    this.#progress.rebooted = true;
    this.#hurry.abort();
    await Promise.all(this.#members.map((task) => task.rewind()));
    if (this.finishedAtMs === null) await this.#tearDown();
    await this.#folders.unmount();
  }

  /** Resolves when the allocation has finished. */
  async run(): Promise<void> {
    if (this.finishedAtMs !== null) return;
    try {
      await this.#setUp();
      await this.#runTasks();
    } catch (error) {
      const failure = { ...taskEvent.setupFailure(messageOf(error)), failsTask: true };
      if (!this.#stopping.signal.aborted) await Promise.all(this.#members.map((task) => task.end(failure)));
    }
    tellHooks(this.#hooks, (hooks) => hooks.beforeStop?.());
    const cause = this.#stopping.signal.aborted ? null : causeToEnd(this.#members);
    await stopTasks(this, this.#members, this.#progress, cause);
    await this.#runPoststop();
    this.#judge.review(this.#stopping.signal.aborted ? null : this.assignment.health, []);
    this.#judge.stop();
    await this.#tearDown();
    await this.#folders.deleteSecrets();
    this.#progress.finishedAtMs = Date.now();
    this.changed();
  }

  #emit(event: EventDraft): void {
    for (const task of this.#members) task.emit(event);
  }

  #allHooks(): AllocHooks[] {
    return [...this.#hooks, ...this.#members.flatMap(({ hooks }) => hooks)];
  }

  /** Until a restarted agent has found the tasks again, their services must not seem to have gone. */
  #listing(): Listing {
    if (!this.#isSetUp) return this.#progress.listing ?? { checks: [], services: [] };
    return {
      checks: this.#allHooks().flatMap((hooks) => hooks.checks?.() ?? []),
      services: this.#allHooks().flatMap((hooks) => hooks.services?.() ?? []),
    };
  }

  #drivers(): Driver[] {
    return [...new Set(this.#members.flatMap(({ driver }) => driver ?? []))];
  }

  #nextChange(): Promise<void> {
    return new Promise((resolve) => this.#wakers.push(resolve));
  }

  #wake(): void {
    if (!this.#halted) for (const wake of this.#wakers.splice(0)) wake();
  }

  #flush(): void {
    this.#flushPending = false;
    if (this.node.allocation(this.id) !== this) return;
    const isJudged = this.#progress.begun && this.finishedAtMs === null && !this.#stopping.signal.aborted;
    this.#progress.listing = this.#listing();
    this.#judge.review(isJudged ? this.assignment.health : null, this.#progress.listing.checks);
    try {
      this.save();
    } catch (error) {
      log(`cannot save the state of ${this.id}`, error);
    }
    this.node.progressed(this);
    this.#uploadIfAsked();
    this.#wake();
  }

  async #setUp(): Promise<void> {
    const { signal } = this.#stopping;
    try {
      if (this.#progress.begun) await this.#folders.close().catch((error) => log(`cannot close ${this.id}`, error));
      while (this.assignment.action === "prepare" && !signal.aborted) {
        await (this.#progress.prepared ? this.#nextChange() : this.#prepare(signal));
      }
      if (!this.#progress.begun) await this.#buildFolders(signal);
      for (const driver of this.#drivers()) {
        this.network = (await setUpNetwork(this, driver, this.#progress.begun, signal)) ?? this.network;
      }
      this.#hooks = await createHooks(ALLOC_HOOKS, this);
      for (const task of this.#members) await task.loadHooks(TASK_HOOKS);
    } finally {
      await recoverTasks(this, this.#members, this.#progress);
      this.#isSetUp = true;
    }
  }

  /** A predecessor runs on until `prepared` is reported, so an image that cannot be pulled never replaces it. */
  async #prepare(stopping: AbortSignal): Promise<void> {
    const signal = AbortSignal.any([stopping, this.#preparing.signal]);
    const pulls = this.#members.map((task) =>
      prepareTask(task, this.node.drivers.get(task.task.Driver), signal, stopping),
    );
    try {
      await Promise.all(pulls);
      this.#progress.prepared = !signal.aborted;
      this.changed();
    } finally {
      this.#preparing.abort();
      this.#preparing = new AbortController();
    }
  }

  async #buildFolders(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    this.#emit(taskEvent.building);
    const taskDirs = this.#members.map(({ dir }) => dir);
    buildAllocDir(this.dir, taskDirs);
    if (!this.#progress.diskReceived) {
      this.#progress.diskTaken = await receiveDisk(this, (text) => this.#emit(taskEvent.disk(text)), signal);
    }
    Object.assign(this.#progress, { prepared: true, diskReceived: true });
  }

  async #runTasks(): Promise<void> {
    this.#progress.begun ||= !this.#stopping.signal.aborted;
    if (!this.ending) tellHooks(this.#hooks, (hooks) => hooks.beforeTasks?.());
    if (this.#progress.restartAll && !this.#stopping.signal.aborted) this.#rewinding ??= this.#rewind();
    while (!this.ending || (this.#rewinding !== null && !this.#stopping.signal.aborted)) {
      // After a reboot the region may have replaced this allocation. A system job's is never replaced.
      const isInDoubt =
        this.#members.some(({ lost }) => lost) && !this.node.isAssigned(this.id) && this.job.Type !== "system";
      if (this.#rewinding === null && !isInDoubt && !this.#halted) {
        for (const task of this.#members) if (mayStart(task, this.#members)) task.begin();
      }
      await this.#nextChange();
    }
  }

  /** Stops every task, and has those that had started go through the lifecycle again. */
  async #rewind(): Promise<void> {
    this.#progress.restartAll = true;
    const started = this.#members.filter(({ launched, restarting }) => launched || restarting);
    try {
      await Promise.all(this.#members.map((task) => task.rewind()));
      for (const task of started) {
        if (this.#stopping.signal.aborted) return;
        await task.revive(TASK_HOOKS);
        if (!isDead(task)) task.countRestart("", 0);
      }
    } finally {
      this.#progress.restartAll = false;
      this.#rewinding = null;
      this.changed();
    }
  }

  async #runPoststop(): Promise<void> {
    const poststop = this.#members.filter((task) => phaseOf(task) === "poststop");
    while (this.#progress.begun && !poststop.every(isDead)) {
      if (!this.#halted) for (const task of poststop) task.begin();
      const woken = new AbortController();
      void this.#nextChange().then(() => woken.abort());
      await pause(this.assignment.limitPoststop ? endOverduePoststop(poststop) : Infinity, woken.signal);
    }
    await Promise.all(poststop.map((task) => task.end(null)));
  }

  async #tearDown(): Promise<void> {
    tellHooks(this.#hooks, (hooks) => hooks.close?.());
    this.#hooks = [];
    for (const driver of this.#drivers()) await tearDownNetwork(this, driver);
  }

  #uploadIfAsked(): void {
    if (!this.assignment.uploadDisk) this.#upload?.abort();
    const isDue = this.assignment.uploadDisk && this.finishedAtMs !== null && this.#progress.upload === null;
    if (!isDue || this.#upload !== null || !this.node.isAssigned(this.id)) return;
    const upload = new AbortController();
    this.#upload = upload;
    void sendDisk(this, upload.signal).then((result) => {
      this.#upload = null;
      this.#progress.upload = upload.signal.aborted ? null : result;
      if (result !== null || upload.signal.aborted) this.changed();
    });
  }
}
