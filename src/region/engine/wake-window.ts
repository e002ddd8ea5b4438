/** The most that woken nodes should add to the wait of every other request. */
const TOLERATED_DELAY_MS = 200;
/** In the weights of `WokenNodes`. The largest bounds the memory that replies and reports take on their way. */
const SIZES = { smallest: 220, first: 440, largest: 20_000 };
const MOST_CHANGE_PER_ROUND = 2;

/**
 * How much may be awake at once. It follows the time from waking a node until its next poll: that is the distance to
 * the store and to the node, which more nodes at once can hide, plus any queue in the region, which they lengthen. The
 * quickest node of a round is the one that counts, so that a few slow nodes are not taken for a queue.
 */
export class WakeWindow {
  size = SIZES.first;
  /** The time that a node takes when nothing is queued. */
  #distanceMs: number | undefined;
  #roundWeight = 0;
  #roundQuickestMs = Infinity;

  /** The time that a node takes when the window is right. */
  get expectedMs(): number {
    return (this.#distanceMs ?? 0) + TOLERATED_DELAY_MS;
  }

  /** A round is over when a window's worth has come back while others waited their turn. */
  noteReturn(weight: number, tookMs: number, othersWait: boolean): void {
    this.#distanceMs = Math.min(this.#distanceMs ?? Infinity, tookMs);
    if (!othersWait) return;
    this.#roundQuickestMs = Math.min(this.#roundQuickestMs, tookMs);
    this.#roundWeight += weight;
    if (this.#roundWeight < this.size) return;

    // So few cannot make a queue: the distance has grown.
    if (this.size === SIZES.smallest) this.#distanceMs = this.#roundQuickestMs;
    const change = within(this.expectedMs / this.#roundQuickestMs, 1 / MOST_CHANGE_PER_ROUND, MOST_CHANGE_PER_ROUND);
    this.size = within(this.size * change, SIZES.smallest, SIZES.largest);
    this.#roundWeight = 0;
    this.#roundQuickestMs = Infinity;
  }
}

function within(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}
