import { addCount } from "../../model/counts.ts";
import type { NodeFacts } from "../../model/node.ts";
import type { DistinctRule } from "../capacity/placement-rules.ts";

/** How many of a job's allocations have each value that its `distinct_*` rules look at. */
export class Neighbours {
  readonly #counts = new Map<string, Map<string | undefined, number>>();

  add(rules: readonly DistinctRule[], node: NodeFacts, amount = 1): void {
    for (const rule of rules) {
      const counts = this.#counts.get(rule.key) ?? new Map<string | undefined, number>();
      addCount(counts, rule.value(node), amount);
      this.#counts.set(rule.key, counts);
    }
  }

  get isEmpty(): boolean {
    return [...this.#counts.values()].every((counts) => counts.size === 0);
  }

  admits(rule: DistinctRule, node: NodeFacts): boolean {
    const value = rule.value(node);
    return value !== undefined && (this.#counts.get(rule.key)?.get(value) ?? 0) < rule.limit;
  }
}
