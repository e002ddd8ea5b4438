import { Deadlines } from "../core/deadlines.ts";

/** The timeouts of every parked request, on one timer: the runtime allows too few timers for one each. */
export class Timeouts {
  readonly #deadlines = new Deadlines<() => void>();

  /** Gives the way to cancel it. */
  add(atMs: number, action: () => void): () => void {
    this.#deadlines.set(action, atMs);
    return () => this.#deadlines.set(action, null);
  }

  nextMs(): number | null {
    return this.#deadlines.nextMs();
  }

  fire(nowMs: number): void {
    for (let action = this.#deadlines.takeDue(nowMs); action; action = this.#deadlines.takeDue(nowMs)) action();
  }
}
