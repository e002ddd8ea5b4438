import { messageOf } from "../../model/error-message.ts";
import type { Secret } from "../../model/job/job.ts";
import { partsOfReference, secretsNamedIn, secretsUsedBy } from "../../model/job/secrets.ts";
import { interpolateDeep } from "../environment/interpolate.ts";
import { backoffMs, pause } from "../pause.ts";
import type { TaskHandle } from "../runner/handles.ts";
import type { TaskHooks } from "../runner/hooks.ts";
import { NoAnswer, readSecret } from "./read-secret.ts";
import { loadSealed, saveSealed } from "./saved-values.ts";
import type { SecretValues } from "./values.ts";

const SERVER_TIMEOUT_MS = 15_000;
/** How long a restart waits for the server, when it has the values of the last start. */
const DOUBT_WAIT_MS = 2000;
const LONGEST_RETRY_MS = 10_000;
/** The first failure is usually a kept connection that the server has just closed. */
const FAILURES_BEFORE_EVENT = 2;

type Entries = [reference: string, value: string][];

/** Reads a task's `secret` blocks before each of its starts. */
export class SecretHooks implements TaskHooks {
  readonly #task: TaskHandle;
  #values: SecretValues | null;

  private constructor(task: TaskHandle, saved: SecretValues | null) {
    this.#task = task;
    this.#values = saved;
    if (saved !== null) task.setSecrets(saved);
  }

  /** A running task's values are back before the task is found again, as its services and checks need them. */
  static async open(task: TaskHandle): Promise<SecretHooks> {
    const saved = await loadSealed<Entries>(task.dir, "blocks");
    return new SecretHooks(task, saved && new Map(saved));
  }

  async beforeStart(signal: AbortSignal): Promise<void> {
    await saveSealed(this.#task.dir, "blocks", [...(await this.read(signal))]);
  }

  /** Gives the task its values. It needs no folder of the task's. */
  async read(signal: AbortSignal): Promise<SecretValues> {
    const values = new Map<string, string>();
    for (const secret of this.#task.task.Secrets ?? []) {
      const entries = await this.#entriesOf(secret, signal).catch((error) => {
        throw new Error(`secret "${secret.Name}" cannot be read: ${messageOf(error)}`);
      });
      for (const [reference, value] of entries) values.set(reference, value);
    }
    signal.throwIfAborted();
    this.#requireKeys(values);
    this.#values = values;
    this.#task.setSecrets(values);
    return values;
  }

  async recovered(signal: AbortSignal): Promise<void> {
    if (this.#values === null) await this.beforeStart(signal);
  }

  /** Where no answer comes, a restart goes on with what the last start had, and a first start waits for the server. */
  async #entriesOf(written: Secret, signal: AbortSignal): Promise<Entries> {
    const fill = (text: string): string => this.#task.interpolate(text);
    const env = Object.entries(written.Env).map(([name, value]) => [name, fill(value)]);
    const secret = {
      ...written,
      Path: fill(written.Path),
      Config: interpolateDeep(written.Config, fill),
      Env: Object.fromEntries(env),
    };
    const prefix = `secret.${secret.Name}.`;
    const patience = { signal, serverTimeoutMs: this.#values === null ? SERVER_TIMEOUT_MS : DOUBT_WAIT_MS };
    for (let failures = 1; ; failures++) {
      try {
        return (await readSecret(this.#task, secret, patience)).map(([key, value]) => [prefix + key, value]);
      } catch (error) {
        if (!(error instanceof NoAnswer) || signal.aborted) throw error;
        const isPersistent = error.source === "plugin" || failures >= FAILURES_BEFORE_EVENT;
        if (isPersistent && this.#values !== null) {
          this.#report(`Secret "${secret.Name}" keeps its last values: ${error.message}`);
          return [...this.#values].filter(([reference]) => reference.startsWith(prefix));
        }
        if (error.source === "plugin") throw error;
        if (failures === FAILURES_BEFORE_EVENT) {
          this.#report(`Secret "${secret.Name}" waits for the server: ${error.message}`);
        }
        await pause(backoffMs(failures, LONGEST_RETRY_MS), signal);
      }
    }
  }

  #requireKeys(values: SecretValues): void {
    const { task, alloc } = this.#task;
    // The job's and the group's `meta` may be meant for another task, and a dispatched value is only text.
    const ofJob = Object.entries(alloc.job.Meta).filter(([key]) => !alloc.job.DispatchedKeys?.includes(key));
    const inherited = secretsNamedIn({ ...Object.fromEntries(ofJob), ...alloc.group.Meta, ...task.Meta });
    for (const reference of [...secretsUsedBy(task), ...inherited]) {
      const { name, key } = partsOfReference(reference);
      const isOwn = task.Secrets?.some(({ Name }) => Name === name);
      if (isOwn && !values.has(reference)) throw new Error(`secret "${name}" has no key "${key}"`);
    }
  }

  #report(message: string): void {
    this.#task.emit({ type: "Secret", message });
  }
}
