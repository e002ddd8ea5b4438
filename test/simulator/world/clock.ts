import TinyQueue from "tinyqueue";

interface Event {
  readonly atMs: number;
  readonly turn: number;
  action: (() => void) | null;
}

export const SECOND_MS = 1000;
export const START_MS = Date.UTC(2030, 0, 1);

/** Virtual time. One event, with all the promises that it settles, is one step. */
export class Clock {
  nowMs = START_MS;
  readonly #events = new TinyQueue<Event>([], (a, b) => a.atMs - b.atMs || a.turn - b.turn);
  #turns = 0;

  /** Gives the way to cancel it. */
  after(delayMs: number, action: () => void) {
    const event: Event = { atMs: this.nowMs + Math.max(0, delayMs), turn: this.#turns++, action };
    this.#events.push(event);
    return () => {
      event.action = null;
    };
  }

  sleep(delayMs: number) {
    return new Promise<void>((resolve) => this.after(delayMs, resolve));
  }

  /** Takes the next step. If none is due by `untilMs`, goes to that time and gives false. */
  async step(untilMs: number) {
    for (let event = this.#events.peek(); event && event.atMs <= untilMs; event = this.#events.peek()) {
      this.#events.pop();
      if (!event.action) continue;
      this.nowMs = event.atMs;
      event.action();
      // A tick that is asked for from a promise comes only once no promise has anything left to do.
      await Promise.resolve();
      await new Promise((resolve) => process.nextTick(resolve));
      return true;
    }
    this.nowMs = untilMs;
    return false;
  }
}
