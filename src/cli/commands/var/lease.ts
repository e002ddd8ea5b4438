import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../../model/error-message.ts";
import { formatDuration, toMs } from "../../../model/job/duration.ts";
import type { TextMap } from "../../../model/replies/fields.ts";
import { type Api, ApiFailure } from "../../client/api.ts";
import { routeOf } from "./route.ts";

/** Two renewals in a row can fail, and the lock is still held. */
const RENEWALS_PER_TTL = 3;
const RETRY_MS = 500;

/** Whether the same request may succeed a little later. */
export function isPassing(error: unknown): boolean {
  return error instanceof ApiFailure && (error.status === 0 || error.status === 429 || error.status >= 500);
}

/** One process's claim to a variable's lock. It makes its own id, so a request whose reply is lost can be sent again. */
export class Lease {
  readonly #api: Api;
  readonly #path: string;
  readonly #ttlMs: number;
  readonly #lock: { ID: string; TTL: string; LockDelay: string };
  /** By this machine's clock, from before the request that was last granted. The server's TTL ends no sooner. */
  #endsAtMs = 0;

  constructor(api: Api, path: string, { ttl, delay }: { ttl: number; delay: number }) {
    this.#api = api;
    this.#path = path;
    this.#ttlMs = toMs(ttl);
    this.#lock = { ID: randomUUID(), TTL: formatDuration(ttl), LockDelay: formatDuration(delay) };
  }

  /** False if another has the lock. */
  async acquire(Items: TextMap | undefined): Promise<boolean> {
    try {
      await this.#ask("lock-acquire", Items);
    } catch (error) {
      if (error instanceof ApiFailure && error.status === 409) return false;
      throw error;
    }
    // A reply that took most of the TTL promises too little.
    return this.#leftMs() > this.#ttlMs / RENEWALS_PER_TTL || this.acquire(Items);
  }

  /** Renews until the signal aborts, and then gives null. Gives the reason as soon as the lock may be another's. */
  async keep(done: AbortSignal): Promise<string | null> {
    const pause = (ms: number): Promise<unknown> => sleep(ms, undefined, { signal: done }).catch(() => {});
    for (let waitMs = this.#ttlMs / RENEWALS_PER_TTL; ; ) {
      await pause(Math.min(waitMs, this.#leftMs()));
      if (done.aborted) return null;
      if (this.#leftMs() === 0) return "it could not be renewed within its TTL";
      // Node.js 20 may collect an `AbortSignal.timeout` that only `AbortSignal.any` holds, and then it never fires.
      const impatience = new AbortController();
      const timer = setTimeout(() => impatience.abort(), Math.min(this.#leftMs(), this.#ttlMs / RENEWALS_PER_TTL));
      try {
        await this.#ask("lock-renew", undefined, AbortSignal.any([done, impatience.signal]));
        waitMs = this.#ttlMs / RENEWALS_PER_TTL;
      } catch (error) {
        if (!isPassing(error)) return messageOf(error);
        waitMs = RETRY_MS;
      } finally {
        clearTimeout(timer);
      }
    }
  }

  release(): Promise<void> {
    return this.#ask("lock-release", undefined, AbortSignal.timeout(Math.ceil(this.#ttlMs / RENEWALS_PER_TTL)));
  }

  #leftMs(): number {
    return Math.max(0, this.#endsAtMs - performance.now());
  }

  async #ask(operation: string, Items: TextMap | undefined, signal?: AbortSignal): Promise<void> {
    const askedAtMs = performance.now();
    await this.#api.put(routeOf(this.#path), { Items, Lock: this.#lock }, { [operation]: "" }, signal);
    this.#endsAtMs = askedAtMs + this.#ttlMs;
  }
}
