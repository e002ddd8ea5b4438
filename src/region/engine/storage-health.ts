import type { Commit, CommitOutcome } from "../../store/contract.ts";
import type { Trouble } from "../../store/trouble.ts";
import type { Environment } from "./environment.ts";

/** The pauses before a commit of unknown fate is sent again. After the last, a reload finds out what became of it. */
const RETRY_DELAYS_MS = [10, 50, 200, 500, 1000, 2000, 4000];
/** A reload asks far more of an overloaded database than a commit does, so it is put off for longer. */
const OVERLOADED_RETRY_DELAYS_MS = [500, 1000, 2000, 4000, 8000, 16_000, 16_000, 16_000];
/** The pauses before the loads that follow setbacks in a row. Overload skips the first. */
const LOAD_DELAYS_MS = [0, 500, 1000, 2000, 4000];
const LONGEST_LOAD_DELAY_MS = 8000;
const ANSWER_MS = 1000;
/** Setbacks that are further apart are not in a row. */
const CALM_MS = 120_000;
/** New work is refused for this long after the database was found full, and is then tried again. */
const FULL_MS = 60_000;

/** What a region has learnt of its database across reloads, and so how soon it sends to it again. */
export class StorageHealth {
  readonly #environment: Environment;
  #overloadedUntilMs = -Infinity;
  #fullUntilMs = -Infinity;
  #setbacks = 0;
  #lastSetbackAtMs = -Infinity;
  #loadAtMs = -Infinity;

  constructor(environment: Environment) {
    this.#environment = environment;
  }

  /** While the region waits to send again to a database that has said so. */
  get isOverloaded(): boolean {
    return this.#environment.now() < this.#overloadedUntilMs;
  }

  get isFull(): boolean {
    return this.#environment.now() < this.#fullUntilMs;
  }

  /** Sends a commit until its fate is known, it is no longer wanted, or the pauses are used up. */
  async commit(commit: Commit, isWanted: () => boolean, onRetry: () => void): Promise<CommitOutcome> {
    for (let attempt = 0; ; attempt++) {
      const outcome = await this.#environment.store.commit(commit);
      const trouble = outcome.status === "landed" ? null : (outcome.trouble ?? null);
      const meanMs = (trouble === "overloaded" ? OVERLOADED_RETRY_DELAYS_MS : RETRY_DELAYS_MS)[attempt];
      if (outcome.status === "landed") this.noteAnswered();
      if (outcome.status !== "unknown" || meanMs === undefined) {
        if (trouble !== null) this.noteSetback(trouble);
        return outcome;
      }
      await this.#environment.sleep(this.#pauseMs(meanMs, trouble));
      if (!isWanted()) return outcome;
      onRetry();
    }
  }

  /** A load has failed, or D1 has failed a commit for good. */
  noteSetback(trouble: Trouble | null): void {
    const nowMs = this.#environment.now();
    this.#setbacks = nowMs - this.#lastSetbackAtMs > CALM_MS ? 0 : this.#setbacks + 1;
    this.#lastSetbackAtMs = nowMs;
    const step = this.#setbacks + (trouble === "overloaded" ? 1 : 0);
    this.#loadAtMs = nowMs + this.#pauseMs(LOAD_DELAYS_MS[step] ?? LONGEST_LOAD_DELAY_MS, trouble);
    if (trouble === "full") this.#fullUntilMs = nowMs + FULL_MS;
  }

  /** Requests wait for this at the gate, so however many come, the database is asked once. */
  async pauseBeforeLoad(): Promise<void> {
    const delayMs = this.#loadAtMs - this.#environment.now();
    if (delayMs > 0) await this.#environment.sleep(delayMs);
  }

  noteAnswered(): void {
    this.#overloadedUntilMs = -Infinity;
  }

  noteRoomMade(): void {
    this.#fullUntilMs = -Infinity;
  }

  /** Draws the length of a pause. An overload is taken to last until the attempt after it has had its answer. */
  #pauseMs(meanMs: number, trouble: Trouble | null): number {
    const pauseMs = meanMs * (0.5 + this.#environment.random());
    if (trouble === "overloaded") this.#overloadedUntilMs = this.#environment.now() + pauseMs + ANSWER_MS;
    return pauseMs;
  }
}
