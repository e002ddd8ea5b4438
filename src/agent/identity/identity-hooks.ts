import { join } from "node:path";
import { messageOf } from "../../model/error-message.ts";
import { capabilitiesOf, userOf } from "../../model/job/drivers/capabilities.ts";
import type { WorkloadIdentity } from "../../model/job/job.ts";
import { DEFAULT_IDENTITY, type IdentityRequest, identityRoute } from "../../model/protocol/identity.ts";
import type { IdentityReply } from "../../model/replies/agent.ts";
import { type FileSettings, writeFileInside } from "../files/confine.ts";
import { log } from "../log.ts";
import { uptimeMs } from "../machine/clock.ts";
import { findAccount } from "../machine/users.ts";
import { backoffMs, pause } from "../pause.ts";
import type { TaskHandle } from "../runner/handles.ts";
import type { TaskHooks } from "../runner/hooks.ts";
import { restartInTurn } from "../runner/restart-turns.ts";
import { type Issued, loadToken, saveToken } from "./saved-token.ts";

const LONGEST_RETRY_MS = 10_000;
/** The first failure is usually a kept connection that the server has just closed. */
const FAILURES_BEFORE_EVENT = 2;
/** How long a start waits for a new token, when the saved one is probably still good. */
const DOUBT_WAIT_MS = 2000;

/** Keeps one identity of a task signed, and renews it when half its life has passed. */
class Identity {
  readonly #task: TaskHandle;
  readonly #spec: WorkloadIdentity;
  readonly #statePath: string;
  readonly #closed = new AbortController();
  #issued: Issued | null;
  #renewing: Promise<void> | null = null;
  /** Aborted when the task's present run ends. */
  #run: AbortController | null = null;
  #isRestartAsked = false;

  constructor(task: TaskHandle, spec: WorkloadIdentity) {
    this.#task = task;
    this.#spec = spec;
    this.#statePath = join(task.dir.state, `identity-${spec.Name}.json`);
    this.#issued = loadToken(this.#statePath);
    this.#publishEnv();
  }

  async beforeStart(signal: AbortSignal): Promise<void> {
    if (this.#msUntil(1) <= 0) await this.#obtain(signal);
    else if (this.#issued?.isAgeGuessed) await this.#obtainIfQuick(signal);
    await this.#writeFile();
    this.keepRenewed();
  }

  keepRenewed(): void {
    this.#renewing ??= this.#renewUntilClosed();
  }

  started(): void {
    this.#run = new AbortController();
    this.#isRestartAsked = false;
  }

  stopped(): void {
    this.#run?.abort();
    this.#run = null;
  }

  close(): void {
    this.#closed.abort();
  }

  /** The time until that share of the token's life has passed. */
  #msUntil(share: number): number {
    return this.#issued === null ? 0 : this.#issued.askedAtMs + this.#issued.lifetimeMs * share - uptimeMs();
  }

  async #obtainIfQuick(signal: AbortSignal): Promise<void> {
    const patience = AbortSignal.timeout(DOUBT_WAIT_MS);
    await this.#obtain(AbortSignal.any([signal, patience])).catch((error) => {
      if (!patience.aborted) throw error;
    });
  }

  async #renewUntilClosed(): Promise<void> {
    const { signal } = this.#closed;
    while (!signal.aborted) {
      await pause(this.#msUntil(1 / 2), signal);
      try {
        await this.#obtain(signal);
        await this.#writeFile();
        void this.#tellTask().catch((error) => log(`cannot tell task ${this.#task.name} of its new token`, error));
      } catch (error) {
        if (!signal.aborted) this.#report(`cannot be renewed: ${messageOf(error)}`);
        await pause(LONGEST_RETRY_MS, signal);
      }
    }
  }

  /** Tries until it has a new token. */
  async #obtain(signal: AbortSignal): Promise<void> {
    const { node, id: allocId } = this.#task.alloc;
    const request: IdentityRequest = { allocId, task: this.#task.name, name: this.#spec.Name };
    for (let failures = 1; ; failures++) {
      signal.throwIfAborted();
      const askedAtMs = uptimeMs();
      const reply = await node.client
        .post<IdentityReply>(identityRoute(node.fingerprint.id), request, { signal })
        .catch((error) => {
          if (failures === FAILURES_BEFORE_EVENT) this.#report(`is not signed yet: ${messageOf(error)}`);
          return pause(backoffMs(failures, LONGEST_RETRY_MS), signal);
        });
      if (!reply) continue;
      const { token, lifetimeMs } = reply;
      this.#issued = { token, askedAtMs, lifetimeMs, isAgeGuessed: false };
      this.#publishEnv();
      return saveToken(this.#statePath, this.#issued);
    }
  }

  #publishEnv(): void {
    const { Name, Env } = this.#spec;
    if (!Env || this.#issued === null) return;
    const variable = Name === DEFAULT_IDENTITY ? "NOMAD_TOKEN" : `NOMAD_TOKEN_${Name.replaceAll("-", "_")}`;
    this.#task.setEnv(`identity ${Name}`, { [variable]: this.#issued.token });
  }

  async #writeFile(): Promise<void> {
    const { Name, File, Filepath } = this.#spec;
    if (!File || this.#issued === null) return;
    const usual = Name === DEFAULT_IDENTITY ? "secrets/nomad_token" : `secrets/nomad_${Name}.jwt`;
    const path = this.#task.hostPath(Filepath || usual);
    await writeFileInside(this.#task.alloc.dir.root, path, this.#issued.token, await this.#fileSettings());
  }

  /** Who a container runs as is up to its image, so only a process's file can be closed to other users. */
  async #fileSettings(): Promise<FileSettings> {
    const { task } = this.#task;
    if (!capabilitiesOf(task.Driver).usesNodeAccounts) return { mode: 0o644 };
    const user = userOf(task);
    const owner = user !== "" && process.getuid?.() === 0 ? await findAccount(this.#task.interpolate(user)) : null;
    return { mode: 0o600, uid: owner?.uid, gid: owner?.gid };
  }

  async #tellTask(): Promise<void> {
    const { Name, ChangeMode, ChangeSignal } = this.#spec;
    const run = this.#run;
    const reason = `Identity ${Name} was renewed`;
    if (run === null) return;
    if (ChangeMode === "signal") await this.#task.signal(ChangeSignal, reason);
    if (ChangeMode !== "restart" || this.#isRestartAsked) return;
    this.#isRestartAsked = true;
    await restartInTurn(this.#task, reason, run.signal).catch((error) => {
      if (!run.signal.aborted) throw error;
    });
  }

  #report(trouble: string): void {
    this.#task.emit({ type: "Identity", message: `Identity ${this.#spec.Name} ${trouble}` });
  }
}

/** Only an identity that the task can read, from its environment or a file, is ever signed. */
export function identityHooks(task: TaskHandle): TaskHooks | null {
  const identities = [task.task.Identity ?? [], task.task.Identities]
    .flat()
    .filter(({ Env, File }) => Env || File)
    .map((spec) => new Identity(task, spec));
  if (identities.length === 0) return null;
  const each = (step: "keepRenewed" | "started" | "stopped" | "close") => (): void => {
    for (const identity of identities) identity[step]();
  };
  return {
    async beforeStart(signal): Promise<void> {
      for (const identity of identities) await identity.beforeStart(signal);
    },
    recovered: async () => each("keepRenewed")(),
    afterStart: each("started"),
    beforeStop: each("stopped"),
    afterExit: each("stopped"),
    close: each("close"),
  };
}
