import type { MemoryBudget } from "../state/memory-budget.ts";

const SHARE_OF_MEMORY = 0.02;
const ENTRY_BYTES = 300;

interface Entry<Value> {
  readonly revision: number;
  readonly value: Value;
  readonly bytes: number;
}

/** What lookups have found lately. The oldest goes first. */
export class LookupCache<Value> {
  readonly #memory: MemoryBudget;
  readonly #entries = new Map<string, Entry<Value>>();
  #bytes = 0;

  constructor(memory: MemoryBudget) {
    this.#memory = memory;
  }

  /** Undefined unless it is of this revision or a later one. */
  get(key: string, revision: number): Value | undefined {
    const entry = this.#entries.get(key);
    return entry && entry.revision >= revision ? entry.value : undefined;
  }

  set(key: string, revision: number, value: Value, valueBytes: number): void {
    const bytes = ENTRY_BYTES + key.length + valueBytes;
    const mostBytes = this.#memory.budgetBytes * SHARE_OF_MEMORY;
    this.#drop(key);
    if (bytes > mostBytes) return;
    for (const oldest of this.#entries.keys()) {
      if (this.#bytes + bytes <= mostBytes) break;
      this.#drop(oldest);
    }
    this.#entries.set(key, { revision, value, bytes });
    this.#count(bytes);
  }

  #drop(key: string): void {
    this.#count(-(this.#entries.get(key)?.bytes ?? 0));
    this.#entries.delete(key);
  }

  #count(bytes: number): void {
    this.#bytes += bytes;
    this.#memory.charge("lookups", bytes);
  }
}
