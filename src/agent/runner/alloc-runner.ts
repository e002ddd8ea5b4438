import { join } from "node:path";
import type { Job, TaskGroup } from "../../model/job/job.ts";
import type { AllocationReport } from "../../model/protocol/report.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Assignment } from "../../model/replies/agent.ts";
import type { AllocNetwork, Driver } from "../drivers/driver.ts";
import { interpolate } from "../environment/interpolate.ts";
import { groupVariables, lookupIn } from "../environment/variables.ts";
import { type AllocDir, allocDir } from "../files/alloc-dir.ts";
import { linkLogs } from "../files/log-links.ts";
import { readState, writeState } from "../files/state-file.ts";
import { log } from "../log.ts";
import type { NodeHandle, RestartRequest } from "./handles.ts";
import { HealthTracker } from "./health.ts";
import { tellHooks } from "./hook-calls.ts";
import type { AllocHooks } from "./hooks.ts";
import { addIncident } from "./incidents.ts";
import { causeToEnd } from "./lifecycle.ts";
import { CurrentOrders, type Orders } from "./orders.ts";
import { hasRecovered } from "./phase.ts";
import { PhaseRunner } from "./phase-runner.ts";
import { PrivateFolders } from "./private-folders.ts";
import { type AllocProgress, type IncidentDraft, type Listing, newAllocProgress, newTaskProgress } from "./progress.ts";
import { RestartTurns } from "./restart-turns.ts";
import { takeOverProgress } from "./saved-progress.ts";
import { statusOf } from "./status.ts";
import { taskEvent } from "./task-events.ts";
import type { TaskOwner } from "./task-record.ts";
import { TaskRunner } from "./task-runner.ts";
import { noteAge } from "./time-limit.ts";

export interface AllocOwner extends NodeHandle {
  readonly drivers: ReadonlyMap<string, Driver>;
  /** The allocation's report has changed, and is saved. */
  progressed(alloc: AllocRunner): void;
}

/** One allocation on this node: it takes the region's orders, and saves and reports what its `PhaseRunner` does. */
export class AllocRunner implements TaskOwner {
  readonly id: string;
  readonly node: AllocOwner;
  readonly dir: AllocDir;
  readonly tasks: ReadonlyMap<string, TaskRunner>;
  readonly #taskList: readonly TaskRunner[];
  readonly #orders: CurrentOrders;
  readonly #progress: AllocProgress;
  readonly #health: HealthTracker;
  readonly #folders: PrivateFolders;
  readonly #phases: PhaseRunner;
  readonly #turns = new RestartTurns(() => this.changed());
  #nextFlush: NodeJS.Immediate | null = null;

  constructor(node: AllocOwner, orders: Orders, progress: AllocProgress = newAllocProgress()) {
    this.id = orders.assignment.id;
    this.node = node;
    this.dir = allocDir(node.config.dataDir, this.id);
    this.#orders = new CurrentOrders(orders);
    if (progress.abandoned !== null || progress.timedOut) this.#orders.stop();
    this.#progress = progress;
    const isNew = progress.tasks.length === 0;
    if (isNew) progress.tasks.push(...this.group.Tasks.map(({ Name }) => newTaskProgress(Name)));
    else takeOverProgress(progress, this.group);
    if (isNew) noteAge(progress, orders.assignment.ageMs);

    const tasks = progress.tasks.map((task) => new TaskRunner(this, task, node.drivers));
    this.#taskList = tasks;
    this.tasks = new Map(tasks.map((task) => [task.name, task]));
    this.#folders = new PrivateFolders(this, tasks);
    this.#health = new HealthTracker(progress, tasks, () => this.changed());
    const stop = this.#orders.stopSignal;
    this.#phases = new PhaseRunner(this, { tasks, progress, folders: this.#folders, health: this.#health, stop });
    if (isNew) for (const task of tasks) task.emit(taskEvent.received);
  }

  static load(node: AllocOwner, id: string): AllocRunner {
    const { state } = allocDir(node.config.dataDir, id);
    const orders = readState<Orders>(join(state, "orders.json"));
    const progress = readState<AllocProgress>(join(state, "progress.json"));
    if (orders === null || progress === null) throw new Error(`${state} is incomplete`);
    return new AllocRunner(node, orders, progress);
  }

  get assignment(): Assignment {
    return this.#orders.latest.assignment;
  }

  get job(): Job {
    return this.#orders.latest.job;
  }

  get group(): TaskGroup {
    const group = this.job.TaskGroups.find(({ Name }) => Name === this.assignment.group);
    if (group === undefined) throw new Error(`job ${this.job.ID} has no group "${this.assignment.group}"`);
    return group;
  }

  get network(): AllocNetwork | null {
    return this.#phases.network;
  }

  get sequence(): number {
    return this.#progress.sequence;
  }

  get finishedAtMs(): number | null {
    return this.#progress.finishedAtMs;
  }

  get ending(): boolean {
    return this.#isToStop || causeToEnd(this.#taskList) !== null;
  }

  get skipDelays(): AbortSignal {
    return this.#orders.skipDelaysSignal;
  }

  interpolate(text: string): string {
    return text.includes("${") ? interpolate(text, lookupIn(this.node, groupVariables(this))) : text;
  }

  report(): Omit<AllocationReport, "sequence"> {
    const { prepared, health, diskReceived, diskTaken, upload, incidents } = this.#progress;
    return {
      id: this.id,
      ...statusOf(this.#progress, this.job, this.ending),
      tasks: Object.fromEntries(this.#taskList.map(({ name, state }) => [name, state])),
      incidents,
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
    this.#nextFlush ??= setImmediate(() => this.#flush());
  }

  noteIncident(draft: IncidentDraft): void {
    addIncident(this.#progress, draft);
    this.changed();
  }

  save(): void {
    this.#progress.sequence = Math.max(this.#progress.sequence, this.assignment.reportSequence ?? 0) + 1;
    this.#orders.save(join(this.dir.state, "orders.json"));
    writeState(join(this.dir.state, "progress.json"), this.#progress);
  }

  prepareFolders(): Promise<void> {
    return this.#folders.prepare();
  }

  awaitRestartTurn(signal: AbortSignal): Promise<void> {
    return this.#turns.wait(this.assignment.restartGranted, signal);
  }

  tasksFound(): Promise<void> {
    return this.#phases.tasksFound();
  }

  async restart(request: RestartRequest, allTasks = false): Promise<void> {
    const running = this.#taskList.filter(
      ({ process, waitsToRestart }) => process !== null || (waitsToRestart && !request.failure),
    );
    if (this.ending || (running.length === 0 && !allTasks)) throw new Refusal(409, "no task is running");
    if (allTasks) await this.#phases.restartAll(request);
    else await Promise.all(running.map((task) => task.restart(request)));
  }

  update(orders: Orders): void {
    if (orders.assignment.restoreId !== this.assignment.restoreId) {
      this.#phases.cancelUpload();
      this.#progress.upload = null;
    }
    this.#orders.replace(orders);
    noteAge(this.#progress, orders.assignment.ageMs);
    this.#phases.ordersChanged();
    this.#turns.grant(orders.assignment.restartGranted);
    tellHooks(this.#allHooks(), (hooks) => hooks.updated?.());
    this.changed();
  }

  /** Stops the allocation although the region has not said `stop`. */
  abandon(reason: string): void {
    this.#phases.cancelUpload();
    if (this.#isToStop || this.finishedAtMs !== null) return;
    this.#progress.abandoned = reason;
    this.#orders.stop();
    this.changed();
  }

  timeOut(): void {
    this.#progress.timedOut = true;
    this.#orders.stop();
    this.changed();
  }

  /** Ends every process, and leaves the allocation to the next agent as a reboot would. */
  halt(): Promise<void> {
    this.#orders.skipDelays();
    return this.#phases.halt();
  }

  /** Resolves when the allocation has finished or is halted. */
  run(): Promise<void> {
    linkLogs(this.node.config.dataDir, this.assignment);
    return this.#phases.run();
  }

  get #isToStop(): boolean {
    return this.#orders.stopSignal.aborted;
  }

  #allHooks(): AllocHooks[] {
    return [...this.#phases.hooks, ...this.#taskList.flatMap(({ hooks }) => hooks)];
  }

  /** Until a restarted agent has found the tasks again, their services must not seem to have gone. */
  #listing(): Listing {
    if (!hasRecovered(this.#phases.phase)) return this.#progress.listing ?? { checks: [], services: [] };
    const checks = this.#allHooks().flatMap((hooks) => hooks.checks?.() ?? []);
    return {
      checks: checks.map((check) => ({ ...check, output: this.#withoutSecrets(check.output) })),
      services: this.#allHooks().flatMap((hooks) => hooks.services?.() ?? []),
    };
  }

  #withoutSecrets(text: string): string {
    return this.#taskList.reduce((shown, task) => task.withoutSecrets(shown), text);
  }

  #flush(): void {
    this.#nextFlush = null;
    if (this.node.allocation(this.id) !== this) return;
    const tracksHealth = this.#progress.begun && this.finishedAtMs === null && !this.#isToStop;
    this.#progress.listing = this.#listing();
    this.#health.review(tracksHealth ? this.assignment.health : null, this.#progress.listing.checks);
    try {
      this.save();
    } catch (error) {
      log(`cannot save the state of ${this.id}`, error);
    }
    this.node.progressed(this);
    this.#phases.progressSaved();
  }
}
