import { toMs } from "../model/job/duration.ts";
import { pause } from "./pause.ts";
import type { AllocRunner } from "./runner/alloc-runner.ts";

const SHORTEST_RETRY_MS = 25;

/** A time without the control plane. It stops the allocations whose `stop_on_client_after` it outlasts. */
export class Outage {
  readonly #ended = new AbortController();
  readonly #stopsAtMs = new Map<AllocRunner, number>();
  readonly #beganAtMs: number;

  /** It began `agoMs` ago. */
  constructor(allocations: Iterable<AllocRunner>, agoMs = 0) {
    this.#beganAtMs = performance.now() - agoMs;
    for (const alloc of allocations) {
      const limitNs = alloc.group.Disconnect?.StopOnClientAfter;
      if (limitNs && alloc.finishedAtMs === null) void this.#stopAfter(alloc, toMs(limitNs) - agoMs);
    }
  }

  /**
   * Up to half the time until the next stop, so that nothing is stopped only because the agent was waiting to try
   * again. It is random, as nodes that run the same group were all cut off in one moment.
   */
  get retryWithinMs(): number {
    const leftMs = Math.min(...this.#stopsAtMs.values()) - performance.now();
    return Math.max(SHORTEST_RETRY_MS, leftMs * (0.1 + 0.4 * Math.random()));
  }

  get lastedMs(): number {
    return performance.now() - this.#beganAtMs;
  }

  get stopsAnything(): boolean {
    return this.#stopsAtMs.size > 0;
  }

  end(): void {
    this.#ended.abort();
  }

  async #stopAfter(alloc: AllocRunner, limitMs: number): Promise<void> {
    const { signal } = this.#ended;
    this.#stopsAtMs.set(alloc, performance.now() + limitMs);
    await pause(limitMs, signal);
    this.#stopsAtMs.delete(alloc);
    if (!signal.aborted) alloc.abandon("Stopped by stop_on_client_after, as the node was cut off");
  }
}
