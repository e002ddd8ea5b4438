/** The most that woken nodes should add to the wait of every other request. */
const TOLERATED_DELAY_MS = 200;
/** While evaluations wait, a node that is woken slows them, and may have to be woken again for what they place. */
const DELAY_IN_A_BACKLOG_MS = 20;
/** In the weights of `WokenNodes`. The largest bounds the memory that replies and reports take on their way. */
const SIZES = { smallest: 220, first: 440, largest: 20_000 };
const MOST_CHANGE_PER_ROUND = 2;

/** A woken node that has polled again. */
export interface Return {
  readonly weight: number;
  /** All that was awake once it had been woken. It was served behind that. */
  readonly awakeWeight: number;
  readonly tookMs: number;
}

/**
 * How much may be awake at once: as much as the region has been seen to serve in the time that a node may take. That
 * time is the distance to the store and to the node, which more nodes at once can hide, plus a short queue in the
 * region. It goes by the median node of a round, so that neither a few slow nor a few quick ones mislead it.
 */
export class WakeWindow {
  size = SIZES.first;
  /** The time that a node takes when nothing is queued. */
  #distanceMs: number | undefined;
  #round: Return[] = [];
  #roundWeight = 0;

  /** The time that a node takes when the window is right. */
  get expectedMs(): number {
    return (this.#distanceMs ?? 0) + TOLERATED_DELAY_MS;
  }

  /** It still hides the distance. With less awake, the region would seem to serve less, and the window would close. */
  get sizeInBacklog(): number {
    return (this.size * ((this.#distanceMs ?? 0) + DELAY_IN_A_BACKLOG_MS)) / this.expectedMs;
  }

  /** A round is over when a window's worth has come back while others waited their turn. */
  noteReturn(node: Return, othersWait: boolean): void {
    this.#distanceMs ??= node.tookMs;
    if (!othersWait) return;
    this.#round.push(node);
    this.#roundWeight += node.weight;
    if (this.#roundWeight < this.size) return;

    const usualMs = median(this.#round.map(({ tookMs }) => tookMs));
    // So few cannot make a queue: the distance has grown.
    this.#distanceMs = this.size === SIZES.smallest ? usualMs : Math.min(this.#distanceMs, usualMs);
    const servedPerMs = median(this.#round.map(({ awakeWeight, tookMs }) => awakeWeight / Math.max(tookMs, 1)));
    const change = within(
      (servedPerMs * this.expectedMs) / this.size,
      1 / MOST_CHANGE_PER_ROUND,
      MOST_CHANGE_PER_ROUND,
    );
    this.size = within(this.size * change, SIZES.smallest, SIZES.largest);
    this.#round = [];
    this.#roundWeight = 0;
  }
}

function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? 0;
}

function within(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}
