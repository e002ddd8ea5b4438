/** A map whose keys are two strings. Joining them would make a new string for each use, which is slow to look up. */
export class PairMap<Value> {
  readonly #byFirst = new Map<string, Map<string, Value>>();

  get size(): number {
    let size = 0;
    for (const values of this.#byFirst.values()) size += values.size;
    return size;
  }

  get(first: string, second: string): Value | undefined {
    return this.#byFirst.get(first)?.get(second);
  }

  set(first: string, second: string, value: Value): void {
    const values = this.#byFirst.get(first);
    if (values) values.set(second, value);
    else this.#byFirst.set(first, new Map([[second, value]]));
  }

  delete(first: string, second: string): void {
    const values = this.#byFirst.get(first);
    if (values?.delete(second) && values.size === 0) this.#byFirst.delete(first);
  }
}
