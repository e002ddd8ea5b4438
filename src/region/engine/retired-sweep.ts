import type { CollectionSchedule } from "../../model/configuration.ts";
import type { RegionCore } from "../core/core.ts";
import type { Environment } from "./environment.ts";
import type { ShelfReader } from "./shelf-reader.ts";
import type { Timeouts } from "./timeouts.ts";

/** Commits and reads get their turns at D1 between batches. */
const GAP_BETWEEN_BATCHES_MS = 10;
const RETRY_MS = 60_000;

/** What a sweep needs of the loop that it runs in. */
interface Host {
  readonly core: RegionCore;
  readonly ended: Error | null;
  readonly timeouts: Timeouts;
  readonly shelves: ShelfReader;
  covered(): Promise<number>;
  noteActivity(): void;
}

/** Deletes retired records beside the commit loop, so that however much there is, and whatever goes wrong, commits go on. */
export class RetiredSweep {
  readonly #host: Host;
  readonly #environment: Environment;
  #running: Promise<void> = Promise.resolve();
  #throughMs: number | undefined;
  #batchThroughMs: number | undefined;

  constructor(host: Host, environment: Environment) {
    this.#host = host;
    this.#environment = environment;
  }

  /** Resolves once every sweep that has been started is over. */
  get done(): Promise<void> {
    return this.#running;
  }

  /** Call with the schedule as it is stored: after a load, and after each commit that changes it. */
  follow(schedule: CollectionSchedule | undefined): void {
    const isNew =
      schedule?.deleteThroughMs !== this.#throughMs || schedule?.deleteBatchThroughMs !== this.#batchThroughMs;
    this.#batchThroughMs = schedule?.deleteBatchThroughMs;
    this.#throughMs = schedule?.deleteThroughMs;
    if (isNew && this.#throughMs !== undefined) this.#start(this.#throughMs);
  }

  #start(throughMs: number): void {
    this.#running = this.#running.then(() => this.#sweep(throughMs));
  }

  async #sweep(throughMs: number): Promise<void> {
    const host = this.#host;
    const environment = this.#environment;
    if (host.ended || throughMs < (this.#throughMs ?? 0)) return;
    try {
      // What the children that are being collected leave behind is to go too.
      if (host.core.isCollectingShelves) {
        await host.shelves.collected();
        await host.covered().catch(() => {});
        if (host.ended) return;
      }
      for await (const _batch of environment.store.deleteRetired(throughMs, this.#batchThroughMs)) {
        await environment.sleep(GAP_BETWEEN_BATCHES_MS);
        if (host.ended) return;
      }
      if (host.ended) return;
      host.core.noteRetiredDeleted(throughMs, environment.now());
    } catch (error) {
      environment.fault(error);
      host.timeouts.add(environment.now() + RETRY_MS, () => this.#start(throughMs));
    }
    host.noteActivity();
  }
}
