import { capabilitiesOf } from "../../model/job/drivers/capabilities.ts";
import type { Task } from "../../model/job/job.ts";
import { MAX_TASK_EVENTS, type TaskState } from "../../model/protocol/report.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Driver, EventDraft, SavedHandle, TaskPaths } from "../drivers/driver.ts";
import { interpolate, type Lookup } from "../environment/interpolate.ts";
import { lookupIn, taskVariables, type Variables } from "../environment/variables.ts";
import { type TaskDir, taskDir } from "../files/alloc-dir.ts";
import { isInside } from "../files/confine.ts";
import { isMounted } from "../files/tmpfs.ts";
import { ConcealedValues, concealedIn } from "../secrets/concealed.ts";
import { type SecretValues, withoutSecrets } from "../secrets/values.ts";
import { secretsWrittenFor } from "../secrets/written-secrets.ts";
import type { AllocHandle } from "./handles.ts";
import type { IncidentDraft, TaskProgress } from "./progress.ts";
import { reworded, stamped } from "./task-events.ts";
import { coresOf, devicesOf, hostPathOf } from "./task-spec.ts";

const NO_SECRETS: SecretValues = new Map();
const MAX_OLD_SECRETS = 100;

export interface TaskOwner extends AllocHandle {
  /** Writes the allocation's progress to disk before it returns. */
  save(): void;
  noteIncident(draft: IncidentDraft): void;
  /** Lets the tasks' users in, and puts their secrets in memory. */
  prepareFolders(): Promise<void>;
  /** Stops the allocation, `poststop` tasks and all, as it has outlasted `max_run_duration`. */
  timeOut(): void;
  /** Aborted once shutdown delays are to be skipped, even one that has begun. */
  readonly skipDelays: AbortSignal;
}

/** What is known of one task, whether or not it runs: its specification, folders, environment and saved progress. */
export class TaskRecord {
  readonly name: string;
  readonly alloc: TaskOwner;
  readonly dir: TaskDir;
  /** Undefined if the operator has since switched it off. */
  readonly driver: Driver | undefined;
  readonly concealed: ConcealedValues;
  protected readonly progress: TaskProgress;
  readonly #addedEnv = new Map<string, Readonly<Record<string, string>>>();
  /** Old values stay, as the log may outlast a change. */
  readonly #everySecret = new Set<string>();
  #secrets = NO_SECRETS;

  constructor(alloc: TaskOwner, progress: TaskProgress, drivers: ReadonlyMap<string, Driver>) {
    this.name = progress.name;
    this.alloc = alloc;
    this.dir = taskDir(alloc.dir, progress.name);
    this.progress = progress;
    this.concealed = new ConcealedValues(this.dir, progress);
    this.driver = drivers.get(this.task.Driver);
    if (!isMounted(this.dir.secrets)) progress.doneInMemory = [];
  }

  get task(): Task {
    const task = this.alloc.group.Tasks.find(({ Name }) => Name === this.name);
    if (task === undefined) throw new Error(`allocation ${this.alloc.id} has no task "${this.name}"`);
    return task;
  }

  get state(): TaskState {
    return this.progress.state;
  }

  get savedHandle(): SavedHandle | null {
    return this.progress.handle;
  }

  get launched(): boolean {
    return this.progress.launched;
  }

  get lost(): boolean {
    return this.progress.lost;
  }

  get restarting(): boolean {
    return this.progress.restart !== undefined;
  }

  get sinceMs(): number | undefined {
    return this.progress.sinceMs;
  }

  get killTimeoutNs(): number {
    return Math.min(this.task.KillTimeout, this.alloc.node.config.maxKillTimeoutNs ?? Number.POSITIVE_INFINITY);
  }

  enabledDriver(): Driver {
    if (this.driver === undefined) throw new Refusal(400, `driver "${this.task.Driver}" is not enabled on this node`);
    return this.driver;
  }

  env(): Record<string, string> {
    return Object.fromEntries(this.#variables());
  }

  setEnv(source: string, variables: Readonly<Record<string, string>>): void {
    this.#addedEnv.set(source, variables);
  }

  setSecrets(values: SecretValues): void {
    this.#secrets = values;
    for (const value of values.values()) this.#everySecret.add(value);
    for (const oldest of this.#everySecret)
      if (this.#everySecret.size > values.size + MAX_OLD_SECRETS) this.#everySecret.delete(oldest);
  }

  secretValues(): string[] {
    const written = secretsWrittenFor(this.alloc.job, this.task, this.env());
    return [...this.#everySecret, ...this.#secrets.values(), ...this.concealed.values, ...written];
  }

  /** False while an agent that has restarted has yet to learn the task's secrets again. */
  get knowsItsSecrets(): boolean {
    const { Secrets, Templates } = this.task;
    return (!Secrets?.length || this.#secrets !== NO_SECRETS) && (Templates.length === 0 || this.concealed.isWhole);
  }

  /** The text from `start` on. Tasks hand each other files, so it hides the secrets of all in the allocation. */
  forHistory(text: string, start = 0): string {
    const values = [...this.alloc.tasks.values()].flatMap((task) => task.secretValues());
    return concealedIn(text, values, start);
  }

  withoutSecrets(text: string): string {
    return withoutSecrets(text, this.#secrets);
  }

  lookup(): Lookup {
    return lookupIn(this.alloc.node, this.#variables(), this.#secrets);
  }

  interpolate(text: string): string {
    return text.includes("${") ? interpolate(text, this.lookup()) : text;
  }

  hostPath(path: string): string {
    return hostPathOf(this.dir, this.#paths(), this.interpolate(path));
  }

  emit(event: EventDraft): void {
    const shown = this.#secrets.size > 0 ? reworded(event, (text) => this.withoutSecrets(text)) : event;
    this.state.events = [...this.state.events, stamped(shown)].slice(-MAX_TASK_EVENTS);
    this.alloc.changed();
  }

  isDone(step: string): boolean {
    return this.progress.done.includes(step) || this.progress.doneInMemory?.includes(step) === true;
  }

  markDone(step: string, writtenTo?: string): void {
    if (this.isDone(step)) return;
    const { progress } = this;
    if (writtenTo !== undefined && this.#isInMemory(writtenTo)) {
      progress.doneInMemory = [...(progress.doneInMemory ?? []), step];
    } else {
      progress.done.push(step);
    }
    this.alloc.changed();
  }

  #isInMemory(path: string): boolean {
    const folders = [...this.alloc.tasks.values()].map(({ dir }) => dir.secrets);
    return folders.some((folder) => isInside(folder, path) && isMounted(folder));
  }

  #paths(): TaskPaths {
    const { dir } = this;
    return this.driver?.paths(dir) ?? { alloc: dir.alloc.shared, local: dir.local, secrets: dir.secrets };
  }

  #variables(): Variables {
    const added = [...this.#addedEnv.values()].flatMap((variables) => Object.entries(variables));
    const { task } = this;
    const isContainer = !capabilitiesOf(task.Driver).usesNodeAccounts;
    added.push(...this.alloc.node.devices.variablesFor(devicesOf(this), isContainer));
    const inherited = this.driver?.inheritedEnv?.(task) ?? {};
    return taskVariables(this.alloc, {
      task,
      paths: this.#paths(),
      cores: coresOf(this),
      inherited,
      secrets: this.#secrets,
      added,
    });
  }
}
