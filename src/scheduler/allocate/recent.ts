/** Keeps the few values that were last asked for. */
export class Recent<Value> {
  readonly #capacity: number;
  /** The least recently used comes first. */
  readonly #values = new Map<string, Value>();

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get(key: string, make: () => Value): Value {
    const value = this.#values.get(key) ?? make();
    this.#values.delete(key);
    this.#values.set(key, value);
    const [oldest = key] = this.#values.keys();
    if (this.#values.size > this.#capacity) this.#values.delete(oldest);
    return value;
  }
}
