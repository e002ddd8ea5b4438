/** What a node's next poll and its report cost the region, as if they were this many more allocations. */
const WEIGHT_OF_A_NODE = 10;
const MAX_WEIGHT = 440;
/** While evaluations wait, a node that is woken slows them, and may have to be woken again for what they place. */
const MAX_WEIGHT_IN_A_BACKLOG = MAX_WEIGHT / 10;

interface Waking {
  readonly turn: number;
  readonly weight: number;
}

/**
 * The nodes that were woken and have not polled again. Each will poll and report, and thousands at once would queue up
 * in front of every other request. So only some are awake at a time, and fewer if each was told a lot.
 */
export class WokenNodes {
  readonly #nodes = new Map<string, Waking>();
  #weight = 0;
  #turns = 0;
  #latestTurnBack = 0;

  isFull(inBacklog: boolean): boolean {
    return this.#weight >= (inBacklog ? MAX_WEIGHT_IN_A_BACKLOG : MAX_WEIGHT);
  }

  add(nodeId: string, assignments: number): void {
    this.#remove(nodeId);
    const weight = WEIGHT_OF_A_NODE + assignments;
    this.#nodes.set(nodeId, { turn: ++this.#turns, weight });
    this.#weight += weight;
  }

  cameBack(nodeId: string): void {
    this.#latestTurnBack = Math.max(this.#latestTurnBack, this.#nodes.get(nodeId)?.turn ?? 0);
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
