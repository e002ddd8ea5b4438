/** News gives way to evaluations for no longer than this, however many keep coming. */
const MOST_DEFERENCE_MS = 5000;

/** The nodes that may have news, the longest waiting first. One that waits hears of several commits in one reply. */
export class NodesToWake implements Iterable<string> {
  readonly #nodeIds = new Set<string>();
  /** These two are of all that has been added since the queue was last empty. */
  #sinceMs = 0;
  #priority = 0;

  get isEmpty(): boolean {
    return this.#nodeIds.size === 0;
  }

  /** `priority` is that of the job which the news is about. */
  add(nodeId: string, nowMs: number, priority = 0): void {
    if (this.isEmpty) [this.#sinceMs, this.#priority] = [nowMs, 0];
    this.#priority = Math.max(this.#priority, priority);
    this.#nodeIds.add(nodeId);
  }

  delete(nodeId: string): void {
    this.#nodeIds.delete(nodeId);
  }

  /** Whether an evaluation of this priority should come before most of the news. */
  defersTo(priority: number | null, nowMs: number): boolean {
    return priority !== null && priority >= this.#priority && nowMs - this.#sinceMs < MOST_DEFERENCE_MS;
  }

  [Symbol.iterator](): Iterator<string> {
    return this.#nodeIds.values();
  }
}
