import { EventEmitter, once } from "node:events";
import { messageOf } from "../../model/error-message.ts";
import { Refusal } from "../../model/refusal.ts";
import { ControlError } from "../control/client.ts";
import { log } from "../log.ts";
import { backoffMs, pause } from "../pause.ts";
import type { TaskHandle } from "../runner/handles.ts";
import type { TaskHooks } from "../runner/hooks.ts";
import { ChangeActions } from "./change-actions.ts";
import { DependencyCache } from "./dependency-cache.ts";
import type { Dependency, RenderContext } from "./render.ts";
import { TemplateFile } from "./template-file.ts";

const ENV_SOURCE = "template";
const FILE_POLL_MS = 2000;
const LONGEST_RETRY_MS = 10_000;
/** How many lookups may follow one another, each asking for what the one before it named. */
const MAX_LOOKUP_ROUNDS = 32;
const MISSING_LISTED = 5;

function failureOf({ outcome, spec }: TemplateFile): string | null {
  return outcome?.status === "failed" ? `Template failed: ${spec.DestPath}: ${outcome.reason}` : null;
}

/** Keeps a task's templates rendered, from its first start until it is dead. */
export class TemplateHooks implements TaskHooks {
  readonly #task: TaskHandle;
  readonly #files: readonly TemplateFile[];
  readonly #cache: DependencyCache;
  readonly #closed = new AbortController();
  readonly #passes = new EventEmitter();
  #wakeUp = new AbortController();
  #loop: Promise<void> | null = null;
  #actions: ChangeActions | null = null;
  /** Passes are counted as they begin. A start waits until `#awaitedPass` has ended. */
  #begunPass = 0;
  #endedPass = 0;
  #awaitedPass = 1;
  #lookupFault: unknown = null;
  #reported = new Set<string>();

  private constructor(task: TaskHandle) {
    this.#task = task;
    this.#files = task.task.Templates.map((spec, position) => new TemplateFile(task, spec, position));
    this.#cache = new DependencyCache(task, () => this.#wakeUp.abort());
  }

  /** A running task's environment is back before the task is found again, as its services and scripts need it. */
  static async open(task: TaskHandle): Promise<TemplateHooks> {
    const hooks = new TemplateHooks(task);
    for (const file of hooks.#files) await file.restore();
    hooks.#publishEnv();
    return hooks;
  }

  async beforeStart(signal: AbortSignal): Promise<void> {
    if (this.#loop !== null) await this.#refreshForRestart();
    this.#loop ??= this.#run();
    while (this.#endedPass < this.#awaitedPass || !this.#files.every(({ present }) => present)) {
      await once(this.#passes, "ended", { signal });
      const failure = this.#files.map((file) => (file.present ? null : failureOf(file))).find(Boolean);
      if (failure) throw new Refusal(400, failure);
    }
    for (const file of this.#files) file.markTold();
  }

  async recovered(): Promise<void> {
    this.#loop ??= this.#run();
  }

  afterStart(): void {
    this.#actions = new ChangeActions(this.#task, this.#files);
    this.#actions.catchUp();
  }

  beforeStop(): void {
    this.#actions?.end();
    this.#actions = null;
  }

  afterExit(): void {
    this.beforeStop();
  }

  close(): void {
    this.#closed.abort();
    this.#wakeUp.abort();
  }

  /** An ordinary restart waits for nothing, so it works while the control plane is away. */
  async #refreshForRestart(): Promise<void> {
    const { RenderTemplates } = this.#task.task.RestartPolicy;
    for (const file of this.#files) {
      await file.forceIfGone();
      if (RenderTemplates) file.force();
    }
    if (!RenderTemplates && this.#files.every(({ present }) => present)) return;
    this.#awaitedPass = this.#begunPass + 1;
    this.#wakeUp.abort();
  }

  async #run(): Promise<void> {
    const context = this.#context();
    this.#publishEnv();
    for (let failures = 0; !this.#closed.signal.aborted; ) {
      this.#wakeUp = new AbortController();
      this.#begunPass++;
      await this.#pass(context).catch((error) => log(`cannot render for task ${this.#task.name}`, error));
      this.#endedPass = this.#begunPass;
      this.#passes.emit("ended");

      failures = this.#lookupFault === null ? 0 : failures + 1;
      const retryMs = failures > 0 ? backoffMs(failures, LONGEST_RETRY_MS) : Infinity;
      const pendingMs = this.#files.map(({ dueAtMs }) => dueAtMs - performance.now());
      await pause(
        Math.min(retryMs, this.#cache.includesFiles ? FILE_POLL_MS : Infinity, ...pendingMs),
        this.#wakeUp.signal,
      );
    }
    this.#cache.retain([]);
  }

  /** The environment is taken without what templates add to it, or one could feed on its own output. */
  #context(): RenderContext {
    const task = this.#task;
    const { node, assignment } = task.alloc;
    task.setEnv(ENV_SOURCE, {});
    return {
      namespace: assignment.namespace,
      region: node.region,
      nodeName: node.fingerprint.name,
      env: task.lookup(),
      lookUp: (dependency) => this.#cache.get(dependency),
    };
  }

  #dependencies(): Dependency[] {
    return this.#files.flatMap(({ dependencies }) => dependencies);
  }

  async #pass(context: RenderContext): Promise<void> {
    await this.#renderAll(context);
    const hasReadAll = this.#lookupFault === null && this.#files.every(({ outcome }) => outcome?.status === "rendered");
    if (!this.#closed.signal.aborted) await this.#task.concealed.save(hasReadAll);
    if (this.#closed.signal.aborted) return;
    for (const file of this.#files) {
      const wasPresent = file.present;
      await file.writeIfDue();
      // Another template may be waiting to read this one's output.
      if (file.present && !wasPresent && this.#cache.includesFiles) this.#wakeUp.abort();
    }
    this.#cache.retain(this.#dependencies());
    this.#publishEnv();
    this.#reportObstacles();
    this.#actions?.catchUp();
  }

  /** A rendering shows what to fetch, and what is fetched may show more. */
  async #renderAll(context: RenderContext): Promise<void> {
    const unfetched = (): TemplateFile[] => this.#files.filter(({ outcome }) => outcome?.status === "unfetched");
    for (let round = 0; round <= MAX_LOOKUP_ROUNDS; round++) {
      this.#lookupFault = await this.#cache.fetch(this.#dependencies(), this.#closed.signal).then(
        () => null,
        (error) => error,
      );
      for (const file of this.#files) await file.update(this.#cache, context);
      if (this.#lookupFault !== null || unfetched().length === 0) return;
    }
    const reason = `its lookups depend on one another more than ${MAX_LOOKUP_ROUNDS} deep`;
    for (const file of unfetched()) file.outcome = { status: "failed", reason };
  }

  #publishEnv(): void {
    this.#task.setEnv(ENV_SOURCE, Object.fromEntries(this.#files.flatMap(({ env }) => env)));
  }

  /** Each obstacle is told once, for as long as it lasts. */
  #reportObstacles(): void {
    const messages = new Set<string>();
    const missing = [
      ...new Set(this.#files.flatMap(({ outcome }) => (outcome?.status === "missing" ? outcome.missing : []))),
    ];
    if (missing.length > 0) {
      const more = missing.length > MISSING_LISTED ? `, and ${missing.length - MISSING_LISTED} more` : "";
      messages.add(`Missing: ${missing.slice(0, MISSING_LISTED).join(", ")}${more}`);
    }
    for (const file of this.#files) {
      const failure = failureOf(file);
      // Before a start, a failure with no output to fall back on is told as the task's end.
      if (failure && (file.present || this.#task.process)) messages.add(`${failure}; the last output stays`);
    }
    // An outage is no news to a task that has all its files, but a refusal is.
    const waiting = this.#lookupFault !== null && this.#files.some(({ present }) => !present);
    if (waiting || this.#lookupFault instanceof ControlError) {
      messages.add(`Cannot read the templates' data: ${messageOf(this.#lookupFault)}`);
    }
    for (const message of messages) {
      if (!this.#reported.has(message)) this.#task.emit({ type: "Template", message });
    }
    this.#reported = messages;
  }
}
