import { type Return, WakeWindow } from "./wake-window.ts";

/** What a node's next poll and its report cost the region, as if they were this many more allocations. */
const WEIGHT_OF_A_NODE = 10;
/** A node that has taken this many times as long as expected may be gone. */
const PATIENCE = 2.5;

interface Waking extends Omit<Return, "tookMs"> {
  readonly turn: number;
  readonly atMs: number;
}

/**
 * The nodes that were woken and have not polled again. Each will poll and report, and thousands at once would queue up
 * in front of every other request. So only some are awake at a time, and fewer if each was told a lot.
 */
export class WokenNodes {
  readonly #nodes = new Map<string, Waking>();
  readonly #window = new WakeWindow();
  #weight = 0;
  #turns = 0;
  #latestTurnBack = 0;

  get patienceMs(): number {
    return this.#window.expectedMs * PATIENCE;
  }

  isFull(inBacklog: boolean): boolean {
    return this.#weight >= (inBacklog ? this.#window.sizeInBacklog : this.#window.size);
  }

  add(nodeId: string, assignments: number, nowMs: number): void {
    this.#remove(nodeId);
    const weight = WEIGHT_OF_A_NODE + assignments;
    this.#weight += weight;
    this.#nodes.set(nodeId, { turn: ++this.#turns, weight, awakeWeight: this.#weight, atMs: nowMs });
  }

  cameBack(nodeId: string, nowMs: number, othersWait: boolean): void {
    const waking = this.#nodes.get(nodeId);
    if (!waking) return;
    this.#latestTurnBack = Math.max(this.#latestTurnBack, waking.turn);
    this.#window.noteReturn({ ...waking, tookMs: nowMs - waking.atMs }, othersWait);
    this.#remove(nodeId);
  }

  /**
   * Gives a function that, called a while later, gives up on those of the nodes now awake that seem to be gone. While
   * nodes keep coming back it is the region that is slow, so only those that have been overtaken lose their places.
   */
  watch(): () => void {
    const [lastTurn, latestBackBefore] = [this.#turns, this.#latestTurnBack];
    return () => {
      const isStill = this.#latestTurnBack === latestBackBefore;
      const goneThrough = isStill ? lastTurn : Math.min(lastTurn, this.#latestTurnBack);
      for (const [nodeId, { turn }] of this.#nodes) {
        if (turn <= goneThrough) this.#remove(nodeId);
      }
    };
  }

  #remove(nodeId: string): void {
    this.#weight -= this.#nodes.get(nodeId)?.weight ?? 0;
    this.#nodes.delete(nodeId);
  }
}
