import type { SchedulerAlgorithm } from "../../model/configuration.ts";
import { type NodeFacts, takesNewWork } from "../../model/node.ts";
import type { Demand } from "../capacity/demand.ts";
import type { NodeLoad } from "../capacity/node-load.ts";
import type { DistinctRule } from "../capacity/placement-rules.ts";
import { hasRoom } from "../capacity/room.ts";
import { Bucket } from "./bucket.ts";
import { fits } from "./fit.ts";
import type { Layout } from "./layout.ts";
import type { NodeFilter } from "./metrics.ts";
import { NodeScores, type ScoredNode, standingOf } from "./node-scores.ts";
import { compareNodes, finalScore, nodeTerms, spreadFloors, spreadValues } from "./score.ts";

export interface RankedNode {
  readonly load: NodeLoad;
  readonly score: number;
}

/**
 * Finds the best node exactly, without a scan for each placement. Each node is filtered and scored once, into a bucket for
 * its spread values, its distinct values and its number of score terms. A placement compares only the buckets' tops.
 */
export class Ranker {
  readonly #demand: Demand;
  readonly #layout: Layout;
  readonly #algorithm: SchedulerAlgorithm;
  readonly #filter: NodeFilter;
  /** Only a change on a node changes what `#ofOneNode` say of it, so they keep it out of the buckets altogether. */
  readonly #ofOneNode: readonly DistinctRule[];
  readonly #spanning: readonly DistinctRule[];
  readonly #buckets = new Map<string | number, Bucket>();
  /** The entry that counts for each node that has changed; any other for it in a bucket is stale. */
  readonly #replaced = new Map<string, ScoredNode | null>();

  /** Shared scores hold only where the group has no allocation. `refresh` each node where it has. */
  constructor(
    demand: Demand,
    layout: Layout,
    algorithm: SchedulerAlgorithm,
    filter: NodeFilter,
    nodes: NodeScores | Iterable<NodeLoad>,
  ) {
    this.#demand = demand;
    this.#layout = layout;
    this.#algorithm = algorithm;
    this.#filter = filter;
    this.#ofOneNode = demand.distinct.filter((rule) => !rule.spansNodes);
    this.#spanning = demand.distinct.filter((rule) => rule.spansNodes);
    if (nodes instanceof NodeScores) for (const sorted of nodes.byStanding.values()) this.#open(sorted);
    else for (const load of nodes) this.#insert(load);
  }

  /** Call after any change on a node, once the layout has counted it. */
  refresh(load: NodeLoad): void {
    this.#replaced.set(load.node.id, this.#insert(load));
  }

  /** The best node for the slot at `index`, among those that `allow` lets through. */
  best(index: number, allow: (load: NodeLoad) => boolean): RankedNode | null {
    const setAside: [Bucket, ScoredNode][] = [];
    const tops: [Bucket, ScoredNode][] = [];
    for (const bucket of this.#buckets.values()) {
      const top = this.#top(bucket, index, allow, setAside);
      if (top) tops.push([bucket, top]);
    }
    for (const [bucket, entry] of setAside) bucket.push(entry);

    const candidates = tops.map(([bucket]) => bucket.values);
    const floors = spreadFloors(this.#demand, this.#layout, candidates);
    let best: RankedNode | null = null;
    for (const [{ values }, entry] of tops) {
      const score = finalScore(this.#demand, this.#layout, entry, values, floors);
      const lead = best ? score - best.score || compareNodes(best.load.node, entry.load.node) : 1;
      if (lead > 0) best = { load: entry.load, score };
    }
    return best;
  }

  #top(
    bucket: Bucket,
    index: number,
    allow: (load: NodeLoad) => boolean,
    setAside: [Bucket, ScoredNode][],
  ): ScoredNode | null {
    const demand = this.#demand;
    for (let entry = bucket.peek(); entry; entry = bucket.peek()) {
      const { load } = entry;
      const latest = this.#replaced.get(load.node.id);
      if (latest === undefined ? !this.#admits(load.node) : latest !== entry) {
        bucket.drop(entry);
        continue;
      }
      // A bucket's nodes share their distinct values, so its top answers for them all.
      if (!this.#spanning.every((rule) => this.#layout.neighbours.admits(rule, load.node))) return null;
      const suitsSlot =
        demand.requirements.volumes.length === 0 ||
        (fits(demand, load.node, { index }) && hasRoom(demand, load, index));
      if (suitsSlot && allow(load)) return entry;
      bucket.drop(entry);
      setAside.push([bucket, entry]);
    }
    return null;
  }

  #insert(load: NodeLoad): ScoredNode | null {
    const demand = this.#demand;
    const { node } = load;
    if (!takesNewWork(node) || this.#filter(node) !== null || !hasRoom(demand, load) || !this.#admits(node))
      return null;

    const { sum, count } = nodeTerms(demand, load, this.#layout, this.#algorithm);
    const entry = { load, name: node.name, standing: standingOf(demand, node), sum, count };
    const bucket = this.#buckets.get(bucketKey(entry));
    if (bucket) bucket.push(entry);
    else this.#open([entry]);
    return entry;
  }

  /** Makes the bucket that all of these belong in. */
  #open(sorted: readonly ScoredNode[]): void {
    const [first] = sorted;
    if (!first) return;
    const values = spreadValues(this.#demand, first.load.node);
    this.#buckets.set(bucketKey(first), new Bucket(values, sorted));
  }

  #admits(node: NodeFacts): boolean {
    return this.#ofOneNode.every((rule) => this.#layout.neighbours.admits(rule, node));
  }
}

function bucketKey({ count, standing }: ScoredNode): string | number {
  return standing === "" ? count : count + standing;
}
