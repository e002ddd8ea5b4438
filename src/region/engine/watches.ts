import type { Change } from "../../model/records.ts";
import { partsOf, touchedBy, type WatchedPart } from "../../model/watch-keys.ts";
import { PairMap } from "../state/pair-map.ts";

/** Two generations of this many keys are remembered. */
const KEYS_PER_GENERATION = 10_000;

/** Which keys have changed when, as far as commits have landed, and who waits for them. */
export class Watches {
  /** Of a change at or below this index nothing is known, so a wait from before it ends at once. */
  #floor: number;
  #recent = new PairMap<number>();
  #older = new PairMap<number>();
  #olderThrough: number;
  readonly #listeners = new PairMap<Set<() => void>>();

  /** The commit that took the fence changed nothing. */
  constructor(fenceIndex: number) {
    this.#floor = fenceIndex - 1;
    this.#olderThrough = this.#floor;
  }

  mayHaveChanged(key: string, index: number): boolean {
    const parts = partsOf(key);
    return (this.#recent.get(...parts) ?? this.#older.get(...parts) ?? this.#floor) > index;
  }

  /** Calls `listener` after each commit that changes one of the keys. Gives the way to stop that. */
  listen(keys: readonly string[], listener: () => void): () => void {
    for (const parts of keys.map(partsOf)) {
      this.#listeners.set(...parts, (this.#listeners.get(...parts) ?? new Set()).add(listener));
    }
    return () => {
      for (const parts of keys.map(partsOf)) {
        const listeners = this.#listeners.get(...parts);
        if (listeners?.delete(listener) && listeners.size === 0) this.#listeners.delete(...parts);
      }
    };
  }

  record(changes: readonly Change[], index: number): void {
    const woken = new Set<Set<() => void>>();
    for (const change of changes) {
      for (const parts of touchedBy(change)) this.#note(parts, change.record.modifyIndex, woken);
    }
    for (const listener of new Set([...woken].flatMap((listeners) => [...listeners]))) listener();
    if (this.#recent.size < KEYS_PER_GENERATION) return;

    this.#floor = this.#olderThrough;
    this.#older = this.#recent;
    this.#olderThrough = index;
    this.#recent = new PairMap();
  }

  #note([topic, subject]: WatchedPart, modifyIndex: number, woken: Set<Set<() => void>>): void {
    if ((this.#recent.get(topic, subject) ?? 0) >= modifyIndex) return;
    this.#recent.set(topic, subject, modifyIndex);
    const listeners = this.#listeners.get(topic, subject);
    if (listeners) woken.add(listeners);
  }
}
