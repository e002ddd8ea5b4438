const NONE: ReadonlyMap<string, never> = new Map<string, never>();

/** Records grouped under a key, each group by the records' own ids. An empty group takes no memory. */
export class MultiIndex<T> {
  readonly #groups = new Map<string, Map<string, T>>();

  get(key: string): ReadonlyMap<string, T> {
    return this.#groups.get(key) ?? NONE;
  }

  set(key: string, id: string, value: T): void {
    const group = this.#groups.get(key);
    if (group) group.set(id, value);
    else this.#groups.set(key, new Map([[id, value]]));
  }

  delete(key: string, id: string): void {
    const group = this.#groups.get(key);
    if (group?.delete(id) && group.size === 0) this.#groups.delete(key);
  }

  keys(): Iterable<string> {
    return this.#groups.keys();
  }
}
