import { useEffect, useState } from "preact/hooks";

/** A value that lives outside any component, and redraws those that use it. */
export class SharedValue<T> {
  #value: T;
  readonly #listeners = new Set<() => void>();

  constructor(initial: T) {
    this.#value = initial;
  }

  get value(): T {
    return this.#value;
  }

  set(value: T): void {
    this.#value = value;
    for (const listener of this.#listeners) listener();
  }

  /** Gives the function that ends the subscription. */
  subscribe(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}

export function useShared<T>(shared: SharedValue<T>): T {
  const [, redraw] = useState({ value: shared.value });
  const { value } = shared;
  useEffect(() => {
    const update = (): void => redraw({ value: shared.value });
    if (shared.value !== value) update();
    return shared.subscribe(update);
  }, [shared, value]);
  return value;
}
