import { Refusal } from "../../model/refusal.ts";

const MAX_WATCH_KEY_LENGTH = 512;

interface Watch {
  readonly key: string;
  readonly index: number;
  readonly onChange: () => void;
}

/** The watch keys that ride on the node's poll. */
export class Watches {
  readonly #watches = new Set<Watch>();
  readonly #onGrowth: () => void;

  /** `onGrowth` is called when the poll in flight no longer covers every watch. */
  constructor(onGrowth: () => void) {
    this.#onGrowth = onGrowth;
  }

  /**
   * Calls `onChange` once, when the key may have changed since the index at which it was read. Read again and add a
   * new watch to hear more. Gives a function that cancels the watch.
   */
  add(key: string, index: number, onChange: () => void): () => void {
    // A poll that the region refuses is no heartbeat, so one template could take the node down.
    if (key.length > MAX_WATCH_KEY_LENGTH) throw new Refusal(400, `the name in "${key}" is too long to watch`);
    const watch = { key, index, onChange };
    this.#watches.add(watch);
    this.#onGrowth();
    return () => void this.#watches.delete(watch);
  }

  /** The lowest index of each key, for a poll. */
  indexes(): Record<string, number> {
    const lowest = new Map<string, number>();
    for (const { key, index } of this.#watches) lowest.set(key, Math.min(index, lowest.get(key) ?? index));
    return Object.fromEntries(lowest);
  }

  fire(keys: readonly string[]): void {
    const changed = new Set(keys);
    for (const watch of [...this.#watches]) {
      if (changed.has(watch.key) && this.#watches.delete(watch)) watch.onChange();
    }
  }
}
