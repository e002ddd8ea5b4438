import { type Allocation, isActive } from "../../model/allocation.ts";
import { addCount } from "../../model/counts.ts";
import type { Node } from "../../model/node.ts";
import type { Demand } from "./demand.ts";
import { Neighbours } from "./neighbours.ts";

/**
 * Where a job's allocations are, as one group's placement sees them. Distinctness counts every allocation that is not
 * stopped. Scores leave out those on their way out too, because it is the final layout that should be good.
 */
export class Layout {
  readonly neighbours = new Neighbours();
  readonly #demand: Demand;
  readonly #leaving: ReadonlySet<string>;
  readonly #onNode = new Map<string, number>();
  readonly #bySpread: Map<string | undefined, number>[];

  constructor(demand: Demand, leaving: ReadonlySet<string>) {
    this.#demand = demand;
    this.#leaving = leaving;
    this.#bySpread = demand.spreads.map(() => new Map());
  }

  count(alloc: Allocation, node: Node | undefined, amount: 1 | -1): void {
    if (!node || !isActive(alloc) || alloc.absence) return;
    const { distinct, spreads, group } = this.#demand;
    const sameGroup = alloc.group === group.Name;
    this.neighbours.add(sameGroup ? distinct : distinct.filter((rule) => rule.wholeJob), node, amount);
    if (!sameGroup || this.#leaving.has(alloc.id)) return;

    addCount(this.#onNode, node.id, amount);
    for (const [position, rule] of spreads.entries()) {
      const value = rule.value(node);
      this.#bySpread[position]?.set(value, this.withValue(position, value) + amount);
    }
  }

  get isEmpty(): boolean {
    return this.#onNode.size === 0;
  }

  onNode(nodeId: string): number {
    return this.#onNode.get(nodeId) ?? 0;
  }

  /** How many have this value of the spread at `position`. */
  withValue(position: number, value: string | undefined): number {
    return this.#bySpread[position]?.get(value) ?? 0;
  }
}
