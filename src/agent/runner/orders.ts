import type { Job } from "../../model/job/job.ts";
import type { Assignment } from "../../model/replies/agent.ts";
import { writeState } from "../files/state-file.ts";

/** What the region wants of an allocation, as saved in `orders.json`. */
export interface Orders {
  readonly assignment: Assignment;
  readonly job: Job;
}

/** An allocation's latest orders, and the two that cut waits short. Later orders take neither of those back. */
export class CurrentOrders {
  readonly #stop = new AbortController();
  readonly #skipDelays = new AbortController();
  #latest: Orders;
  #saved: Orders | null = null;

  constructor(orders: Orders) {
    this.#latest = orders;
    this.replace(orders);
  }

  get latest(): Orders {
    return this.#latest;
  }

  /** Aborted once the allocation is to stop. */
  get stopSignal(): AbortSignal {
    return this.#stop.signal;
  }

  /** Aborted once shutdown delays are to be skipped. */
  get skipDelaysSignal(): AbortSignal {
    return this.#skipDelays.signal;
  }

  replace(orders: Orders): void {
    this.#latest = orders;
    if (orders.assignment.action === "stop") this.stop();
    if (orders.assignment.skipShutdownDelay) this.skipDelays();
  }

  stop(): void {
    this.#stop.abort();
  }

  skipDelays(): void {
    this.#skipDelays.abort();
  }

  /** They hold the whole job, so they are written only when they have changed. */
  save(path: string): void {
    if (this.#saved !== this.#latest) writeState(path, this.#latest);
    this.#saved = this.#latest;
  }
}
