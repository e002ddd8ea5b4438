import type { Link } from "../control/link.ts";
import { log } from "../log.ts";
import { pause } from "../pause.ts";
import { SHORTEST_SPAN_MS, type UsageMeter } from "./usage-meter.ts";

/** Reports usage as often as the region asks, which is mostly never. */
export class UsageReporter {
  readonly #link: Link;
  readonly #meter: UsageMeter;
  #everyMs = 0;
  #reporting = new AbortController();
  #lastLoop = Promise.resolve();

  constructor(link: Link, meter: UsageMeter) {
    this.#link = link;
    this.#meter = meter;
  }

  /** 0 while it does not report. */
  get everyMs(): number {
    return this.#everyMs;
  }

  obey(everyMs: number): void {
    if (everyMs === this.#everyMs) return;
    this.#everyMs = everyMs;
    this.#reporting.abort();
    this.#reporting = new AbortController();
    const { signal } = this.#reporting;
    // Two readings at once would measure the CPU over no time at all.
    if (everyMs > 0) this.#lastLoop = this.#lastLoop.then(() => this.#report(everyMs, signal));
  }

  async #report(everyMs: number, signal: AbortSignal): Promise<void> {
    this.#meter.startAfresh();
    // Nodes that were asked together should not go on reporting together.
    let waitMs = everyMs * (0.25 + 0.75 * Math.random());
    for (let failures = 0; !signal.aborted; waitMs = everyMs) {
      const beganMs = performance.now();
      try {
        await this.#link.reportUsage(JSON.stringify(await this.#meter.read()));
        failures = 0;
      } catch (error) {
        if (++failures === 3) log("cannot report usage", error);
      }
      await pause(Math.max(SHORTEST_SPAN_MS, beganMs + waitMs - performance.now()), signal);
    }
  }
}
