import TinyQueue from "tinyqueue";

interface Entry<Key> {
  readonly key: Key;
  readonly atMs: number;
}

/** At most one time for each key, the earliest first. */
export class Deadlines<Key> {
  readonly #times = new Map<Key, number>();
  #queue = this.#rebuilt();

  /** Null takes the key out. */
  set(key: Key, atMs: number | null): void {
    if (atMs === null) {
      this.#times.delete(key);
    } else if (this.#times.get(key) !== atMs) {
      this.#times.set(key, atMs);
      this.#queue.push({ key, atMs });
    }
    // Overtaken entries stay in the queue until their time, unless they come to outnumber the rest.
    if (this.#queue.length > 2 * this.#times.size + 64) this.#queue = this.#rebuilt();
  }

  has(key: Key): boolean {
    return this.#times.has(key);
  }

  nextMs(): number | null {
    for (let entry = this.#queue.peek(); entry; entry = this.#queue.peek()) {
      if (this.#times.get(entry.key) === entry.atMs) return entry.atMs;
      this.#queue.pop();
    }
    return null;
  }

  /** Takes out one key whose time has come. */
  takeDue(nowMs: number): Key | undefined {
    const entry = (this.nextMs() ?? Infinity) <= nowMs ? this.#queue.pop() : undefined;
    if (entry) this.#times.delete(entry.key);
    return entry?.key;
  }

  #rebuilt(): TinyQueue<Entry<Key>> {
    const entries = Array.from(this.#times, ([key, atMs]) => ({ key, atMs }));
    return new TinyQueue(entries, (a, b) => a.atMs - b.atMs);
  }
}
