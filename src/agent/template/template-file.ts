import { join } from "node:path";
import { messageOf } from "../../model/error-message.ts";
import { toMs } from "../../model/job/duration.ts";
import type { Template } from "../../model/job/job.ts";
import { writeFileInside } from "../files/confine.ts";
import { readState, writeState } from "../files/state-file.ts";
import type { TaskHandle } from "../runner/handles.ts";
import type { DependencyCache } from "./dependency-cache.ts";
import { parseEnvFile } from "./env-file.ts";
import { bytesOf } from "./language/bytes.ts";
import { type Dependency, type RenderContext, type RenderOutcome, render } from "./render.ts";
import { digestOf, readTaskFile } from "./task-files.ts";

/** What outlives the agent. */
interface Written {
  /** A digest of its dependencies. While it holds, the file stays, even if the template prints the time. */
  readonly inputs: string;
  readonly output: string;
  /** The file has changed, and the task has not been restarted or told since. */
  readonly untold: boolean;
}

/** An output that has yet to be written. Its times are those of `performance.now()`. */
interface PendingOutput {
  readonly content: string;
  readonly inputs: string;
  readonly dueAtMs: number;
  readonly latestAtMs: number;
}

/** Without a `wait` block a change is written at once. */
function waitBoundsMs({ Wait }: Template): { minMs: number; maxMs: number } {
  const minMs = toMs(Wait?.Min ?? Wait?.Max ?? 0);
  return { minMs, maxMs: Wait?.Max ? toMs(Wait.Max) : 4 * minMs };
}

/** One template of a task, and its destination. */
export class TemplateFile {
  readonly spec: Template;
  dependencies: readonly Dependency[] = [];
  /** Null before the first rendering. */
  outcome: RenderOutcome | null = null;
  env: [string, string][] = [];
  /** Whether the destination holds an output that a task can start on. */
  present = false;
  readonly #task: TaskHandle;
  readonly #statePath: string;
  #source: string | null = null;
  /** The digest of its dependencies that gave `outcome`. */
  #seen: string | null = null;
  #forced = false;
  #written: Written | null;
  #pending: PendingOutput | null = null;

  constructor(task: TaskHandle, spec: Template, position: number) {
    this.spec = spec;
    this.#task = task;
    this.#statePath = join(task.dir.state, `template-${position}.json`);
    this.#written = readState<Written>(this.#statePath);
  }

  get untold(): boolean {
    return this.#written?.untold ?? false;
  }

  get dueAtMs(): number {
    return this.#pending?.dueAtMs ?? Infinity;
  }

  markTold(): void {
    if (this.#written?.untold) this.#save({ ...this.#written, untold: false });
  }

  /** Takes over what an earlier agent wrote, so that the task can restart with no word from the control plane. */
  async restore(): Promise<void> {
    const content = this.#written && (await this.#readDestination());
    if (content === null) return;
    try {
      if (this.spec.Envvars) this.env = parseEnvFile(content);
      this.present = true;
    } catch {
      // The task has spoiled the file, which is then rendered again.
    }
  }

  /** Has the next update write the file afresh. */
  force(): void {
    this.#forced = true;
    this.#seen = null;
  }

  async forceIfGone(): Promise<void> {
    if (!this.present || (await this.#readDestination()) !== null) return;
    this.present = false;
    this.force();
  }

  /** Renders the template if its dependencies have changed. */
  async update(cache: DependencyCache, context: RenderContext): Promise<void> {
    if (this.spec.Once && this.present && !this.#forced) {
      this.dependencies = [];
      return;
    }
    if (this.#seen === cache.digest(this.dependencies)) return;
    try {
      this.#source ??= await this.#readSource();
      ({ dependencies: this.dependencies, outcome: this.outcome } = render(this.#source, this.spec, context));
      this.#seen = cache.digest(this.dependencies);
      // A lookup on the way must not start the wait afresh.
      if (this.outcome.status === "unfetched") return;
      this.#pending = this.outcome.status === "rendered" ? this.#pendingOf(this.outcome.output, this.#seen) : null;
    } catch (error) {
      this.outcome = { status: "failed", reason: messageOf(error) };
    }
  }

  async writeIfDue(): Promise<void> {
    const pending = this.#pending;
    if (pending === null || pending.dueAtMs > performance.now()) return;
    this.#pending = null;
    try {
      await this.#write(pending);
    } catch (error) {
      this.outcome = { status: "failed", reason: messageOf(error) };
    }
  }

  #readDestination(): Promise<string | null> {
    return readTaskFile(this.#task, this.spec.DestPath).catch(() => null);
  }

  async #readSource(): Promise<string> {
    const { SourcePath, EmbeddedTmpl } = this.spec;
    if (SourcePath === "") return EmbeddedTmpl;
    const source = await readTaskFile(this.#task, SourcePath);
    if (source === null) throw new Error(`there is no source file ${SourcePath}`);
    return source.replace(/^\ufeff/, "");
  }

  /** Null if the file is as it should be. */
  #pendingOf(content: string, inputs: string): PendingOutput | null {
    const nowMs = performance.now();
    const written = this.#written;
    if (written === null || !this.present || this.#forced)
      return { content, inputs, dueAtMs: nowMs, latestAtMs: nowMs };
    if (inputs === written.inputs) return null;
    if (digestOf(content) === written.output) {
      this.#save({ ...written, inputs });
      return null;
    }
    const { minMs, maxMs } = waitBoundsMs(this.spec);
    const latestAtMs = this.#pending?.latestAtMs ?? nowMs + maxMs;
    return { content, inputs, dueAtMs: Math.min(nowMs + minMs, latestAtMs), latestAtMs };
  }

  async #write({ content, inputs }: PendingOutput): Promise<void> {
    const { DestPath, Envvars, Perms, Uid, Gid, Once, ChangeMode } = this.spec;
    const env = Envvars ? parseEnvFile(content) : [];
    const settings = { mode: Number.parseInt(Perms, 8), uid: Uid ?? -1, gid: Gid ?? -1 };
    await writeFileInside(this.#task.alloc.dir.root, this.#task.hostPath(DestPath), bytesOf(content), settings);

    const [earlier, output] = [this.#written, digestOf(content)];
    const changed = earlier !== null && earlier.inputs !== inputs && earlier.output !== output;
    this.#save({ inputs, output, untold: this.untold || (changed && !Once && ChangeMode !== "noop") });
    this.env = env;
    this.present = true;
    this.#forced = false;
  }

  #save(written: Written): void {
    writeState(this.#statePath, written);
    this.#written = written;
  }
}
