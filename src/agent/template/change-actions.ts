import { messageOf } from "../../model/error-message.ts";
import { toMs } from "../../model/job/duration.ts";
import type { ChangeScript } from "../../model/job/job.ts";
import { log } from "../log.ts";
import { pause } from "../pause.ts";
import type { TaskHandle } from "../runner/handles.ts";
import { restartInTurn } from "../runner/restart-turns.ts";
import { scriptRunner } from "../services/script.ts";
import type { TemplateFile } from "./template-file.ts";

const RESTART_REASON = "Template with change_mode restart re-rendered";

/** A restart may wait long for its turn, and signals and scripts do not wait with it. */
type ActionKind = "restart" | "notify";

/** Carries out the change modes, for one run of a task. */
export class ChangeActions {
  readonly #task: TaskHandle;
  readonly #files: readonly TemplateFile[];
  readonly #ended = new AbortController();
  readonly #busy = new Set<ActionKind>();

  constructor(task: TaskHandle, files: readonly TemplateFile[]) {
    this.#task = task;
    this.#files = files;
  }

  /** Starts on whatever the task has not been told yet. */
  catchUp(): void {
    for (const kind of ["restart", "notify"] as const) {
      if (!this.#busy.has(kind) && this.#untold(kind).length > 0) void this.#work(kind);
    }
  }

  /** The run is over. The next one starts on the files as they are. */
  end(): void {
    this.#ended.abort();
  }

  #untold(kind: ActionKind): TemplateFile[] {
    return this.#files.filter(({ untold, spec }) => untold && (spec.ChangeMode === "restart") === (kind === "restart"));
  }

  async #work(kind: ActionKind): Promise<void> {
    const { signal } = this.#ended;
    this.#busy.add(kind);
    try {
      for (let files = this.#untold(kind); files.length > 0 && !signal.aborted; files = this.#untold(kind)) {
        await pause(Math.random() * Math.max(...files.map(({ spec }) => toMs(spec.Splay))), signal);
        signal.throwIfAborted();
        await (kind === "restart"
          ? restartInTurn(this.#task, RESTART_REASON, signal)
          : this.#notify(this.#untold(kind)));
      }
    } catch (error) {
      if (!signal.aborted) log(`cannot act on a template change of task ${this.#task.name}`, error);
    } finally {
      this.#busy.delete(kind);
    }
  }

  async #notify(files: readonly TemplateFile[]): Promise<void> {
    for (const file of files) file.markTold();
    const specs = files.map(({ spec }) => spec);
    const signals = specs.filter(({ ChangeMode }) => ChangeMode === "signal").map(({ ChangeSignal }) => ChangeSignal);
    for (const name of new Set(signals)) {
      await this.#task.signal(name, "Template re-rendered").catch((error) => {
        this.#report(`Template failed to send ${name}: ${messageOf(error)}`);
      });
    }
    for (const { ChangeMode, ChangeScript } of specs) {
      if (ChangeMode === "script" && ChangeScript) await this.#runScript(ChangeScript);
    }
  }

  async #runScript(script: ChangeScript): Promise<void> {
    const fault = await this.#faultOf(script);
    if (this.#ended.signal.aborted) return;
    const message = `Template ${fault ? "failed to run" : "ran"} script ${script.Command} on change`;
    if (fault && script.FailOnError) this.#task.fail(`${message}: ${fault}`);
    else this.#report(fault ? `${message}: ${fault}` : message);
  }

  /** Null if the script succeeds. */
  async #faultOf({ Command, Args, Timeout }: ChangeScript): Promise<string | null> {
    const task = this.#task;
    // It ends the timer or the script, whichever is left.
    const over = new AbortController();
    const command = [Command, ...Args].map((word) => task.interpolate(word));
    const running = scriptRunner(task.alloc)(task.name, command, over.signal).then(
      ({ exitCode }) => (exitCode === 0 ? null : `it exited with code ${exitCode}`),
      messageOf,
    );
    const expiring = pause(toMs(Timeout), over.signal).then(() => `it took more than ${toMs(Timeout)} ms`);
    const fault = await Promise.race([running, expiring]);
    over.abort();
    return fault;
  }

  #report(message: string): void {
    this.#task.emit({ type: "Template", message });
  }
}
