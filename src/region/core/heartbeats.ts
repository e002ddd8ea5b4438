/** While it has ready nodes, the region looks at the clock at least this many times in a TTL. */
export const PULSES_PER_TTL = 12;
/** By then agents have given up on their polls, and need time to come back. */
const LONG_ABSENCE_TTLS = 1 / 4;

/**
 * When each ready node was last heard, by a clock that runs only while the region listens. A region that has been
 * frozen, or stuck in a commit, finds that out from a pulse that comes late.
 */
export class Heartbeats {
  readonly ttlMs: number;
  /** When the region last came back from a long absence, or started. */
  returnedAtMs: number;
  /** No time by which a node had to be heard runs out before then. */
  graceUntilMs: number;
  /** By node id, the longest silent first. */
  readonly #heardAtMs = new Map<string, number>();
  #awayMs = 0;
  #awakeAtMs: number;

  constructor(ttlMs: number, nodeIds: readonly string[], nowMs: number) {
    this.ttlMs = ttlMs;
    this.#awakeAtMs = nowMs;
    this.returnedAtMs = nowMs;
    // With no node to hear from, the region may sleep and wake as often as it likes, and misses nothing.
    this.graceUntilMs = nodeIds.length > 0 ? nowMs + ttlMs : 0;
    for (const id of nodeIds) this.hear(id, nowMs);
  }

  get pulseMs(): number {
    return Math.ceil(this.ttlMs / PULSES_PER_TTL);
  }

  nextPulseMs(): number | null {
    return this.#heardAtMs.size > 0 ? this.#awakeAtMs + this.pulseMs : null;
  }

  /** Gives how long the region has been away. */
  noteAwake(nowMs: number): number {
    const unheardMs = nowMs - this.#awayMs - this.#listenedMs(nowMs);
    this.#awayMs += unheardMs;
    this.#awakeAtMs = nowMs;
    if (unheardMs > this.ttlMs * LONG_ABSENCE_TTLS) {
      this.returnedAtMs = nowMs;
      this.graceUntilMs = nowMs + this.ttlMs;
      for (const id of [...this.#heardAtMs.keys()]) this.hear(id, nowMs);
    }
    return unheardMs;
  }

  hear(nodeId: string, nowMs: number): void {
    if (this.#heardAtMs.size === 0) this.#awakeAtMs = nowMs;
    this.#heardAtMs.delete(nodeId);
    this.#heardAtMs.set(nodeId, this.#listenedMs(nowMs));
  }

  forget(nodeId: string): void {
    this.#heardAtMs.delete(nodeId);
  }

  /** A node that has been forgotten has been silent for the whole TTL. */
  silenceMs(nodeId: string, nowMs: number): number {
    const heardAtMs = this.#heardAtMs.get(nodeId);
    return heardAtMs === undefined ? this.ttlMs : this.#listenedMs(nowMs) - heardAtMs;
  }

  longestSilentFirst(): Iterable<string> {
    return this.#heardAtMs.keys();
  }

  /** It stands still once a pulse is a whole pulse late. */
  #listenedMs(nowMs: number): number {
    const limitMs = this.#heardAtMs.size > 0 ? this.#awakeAtMs + 2 * this.pulseMs : nowMs;
    return Math.min(nowMs, limitMs) - this.#awayMs;
  }
}
