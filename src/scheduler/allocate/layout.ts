import { addCount } from "../../model/counts.ts";
import type { NodeFacts } from "../../model/node.ts";
import type { Demand } from "../capacity/demand.ts";
import { Neighbours } from "./neighbours.ts";

/** What a layout has to know of an allocation. */
export interface Member {
  readonly group: string;
  readonly node: NodeFacts;
  readonly isLeaving: boolean;
}

/**
 * Where a job's allocations are, as one group's placement sees them. Distinctness counts every allocation that is not
 * stopped. Scores leave out those that are leaving too, because it is the final layout that should be good.
 */
export class Layout {
  readonly neighbours = new Neighbours();
  readonly #demand: Demand;
  readonly #onNode = new Map<string, number>();
  readonly #bySpread: Map<string | undefined, number>[];

  constructor(demand: Demand) {
    this.#demand = demand;
    this.#bySpread = demand.spreads.map(() => new Map());
  }

  count({ group, node, isLeaving }: Member, amount: 1 | -1): void {
    const { distinct, spreads } = this.#demand;
    const sameGroup = group === this.#demand.group.Name;
    this.neighbours.add(sameGroup ? distinct : distinct.filter((rule) => rule.wholeJob), node, amount);
    if (!sameGroup || isLeaving) return;

    addCount(this.#onNode, node.id, amount);
    for (const [position, rule] of spreads.entries()) {
      const value = rule.value(node);
      this.#bySpread[position]?.set(value, this.withValue(position, value) + amount);
    }
  }

  /** Those where the group has allocations that stay. */
  nodeIds(): Iterable<string> {
    return this.#onNode.keys();
  }

  onNode(nodeId: string): number {
    return this.#onNode.get(nodeId) ?? 0;
  }

  /** How many have this value of the spread at `position`. */
  withValue(position: number, value: string | undefined): number {
    return this.#bySpread[position]?.get(value) ?? 0;
  }

  /** How much one more allocation on the node would add to the squared distance from the wanted spread. */
  spreadPenalty(node: NodeFacts | undefined): number {
    let penalty = 0;
    for (const [position, { share, wanted, value: read }] of this.#demand.spreads.entries()) {
      const value = node && read(node);
      if (value === undefined) penalty += share * this.#demand.group.Count;
      else penalty += share * (this.withValue(position, value) - (wanted?.get(value) ?? 0));
    }
    return penalty;
  }
}
