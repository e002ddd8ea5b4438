import type { Change } from "../../model/records.ts";
import { watchKeysOf } from "../../model/watch-keys.ts";

/** Two generations of this many keys are remembered. */
const KEYS_PER_GENERATION = 10_000;

/** Which keys have changed when, as far as commits have landed, and who waits for them. */
export class Watches {
  /** Of a change at or below this index nothing is known, so a wait from before it ends at once. */
  #floor: number;
  #recent = new Map<string, number>();
  #older = new Map<string, number>();
  #olderThrough: number;
  readonly #listeners = new Map<string, Set<() => void>>();

  /** The commit that took the fence changed nothing. */
  constructor(fenceIndex: number) {
    this.#floor = fenceIndex - 1;
    this.#olderThrough = this.#floor;
  }

  mayHaveChanged(key: string, index: number): boolean {
    return (this.#recent.get(key) ?? this.#older.get(key) ?? this.#floor) > index;
  }

  /** Calls `listener` after each commit that changes one of the keys. Gives the way to stop that. */
  listen(keys: readonly string[], listener: () => void): () => void {
    for (const key of keys) this.#listeners.set(key, (this.#listeners.get(key) ?? new Set()).add(listener));
    return () => {
      for (const key of keys) {
        const listeners = this.#listeners.get(key);
        if (listeners?.delete(listener) && listeners.size === 0) this.#listeners.delete(key);
      }
    };
  }

  record(changes: readonly Change[], index: number): void {
    const woken = new Set<() => void>();
    for (const change of changes) {
      const { modifyIndex } = change.record;
      for (const key of watchKeysOf(change)) {
        this.#recent.set(key, Math.max(modifyIndex, this.#recent.get(key) ?? 0));
        for (const listener of this.#listeners.get(key) ?? []) woken.add(listener);
      }
    }
    for (const listener of woken) listener();
    if (this.#recent.size < KEYS_PER_GENERATION) return;

    this.#floor = this.#olderThrough;
    this.#older = this.#recent;
    this.#olderThrough = index;
    this.#recent = new Map();
  }
}
