import TinyQueue from "tinyqueue";
import type { SchedulerAlgorithm } from "../../model/configuration.ts";
import { type NodeFacts, takesNewWork } from "../../model/node.ts";
import type { Demand } from "../capacity/demand.ts";
import type { NodeLoad } from "../capacity/node-load.ts";
import type { DistinctRule } from "../capacity/placement-rules.ts";
import { hasRoom } from "../capacity/room.ts";
import { fits } from "./fit.ts";
import type { Layout } from "./layout.ts";
import type { NodeFilter } from "./metrics.ts";
import { NodeScores, type ScoredNode, standingOf } from "./node-scores.ts";
import { compareNodes, finalScore, nodeTerms, type SpreadValues, spreadFloors, spreadValues } from "./score.ts";

export interface RankedNode {
  readonly load: NodeLoad;
  readonly score: number;
}

/** Nodes whose order among themselves no placement elsewhere can change. */
interface Bucket {
  readonly values: SpreadValues;
  readonly heap: TinyQueue<ScoredNode>;
}

function bestFirst(a: ScoredNode, b: ScoredNode): number {
  if (a.sum !== b.sum) return b.sum - a.sum;
  if (a.name !== b.name) return a.name < b.name ? -1 : 1;
  return compareNodes(a.load.node, b.load.node);
}

/**
 * Finds the best node exactly, without a scan for each placement. Each node is filtered and scored once, into a heap for
 * its spread values, its distinct values and its number of score terms. A placement compares only the heaps' tops.
 */
export class Ranker {
  readonly #demand: Demand;
  readonly #layout: Layout;
  readonly #algorithm: SchedulerAlgorithm;
  readonly #filter: NodeFilter;
  /** Only a change on a node changes what `#ofOneNode` say of it, so they keep it out of the heaps altogether. */
  readonly #ofOneNode: readonly DistinctRule[];
  readonly #spanning: readonly DistinctRule[];
  readonly #buckets = new Map<string | number, Bucket>();
  /** The entry that counts for each node that has changed; any other for it in a heap is stale. */
  readonly #replaced = new Map<string, ScoredNode | null>();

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
    if (nodes instanceof NodeScores) this.#adopt(nodes);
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
    for (const [bucket, entry] of setAside) bucket.heap.push(entry);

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
    for (let entry = bucket.heap.peek(); entry; entry = bucket.heap.peek()) {
      const { load } = entry;
      const latest = this.#replaced.get(load.node.id);
      if (latest !== undefined && latest !== entry) {
        bucket.heap.pop();
        continue;
      }
      // A bucket's nodes share their distinct values, so its top answers for them all.
      if (!this.#spanning.every((rule) => this.#layout.neighbours.admits(rule, load.node))) return null;
      const suitsSlot =
        demand.requirements.volumes.length === 0 ||
        (fits(demand, load.node, { index }) && hasRoom(demand, load, index));
      if (suitsSlot && allow(load)) return entry;
      bucket.heap.pop();
      setAside.push([bucket, entry]);
    }
    return null;
  }

  /** Its scores hold wherever the job has no allocation. */
  #adopt({ nodes }: NodeScores): void {
    const byStanding = new Map<string, ScoredNode[]>();
    const touched: NodeLoad[] = [];
    const isEmpty = this.#layout.isEmpty;
    for (const scored of nodes) {
      if (!scored) continue;
      const { load, standing } = scored;
      if (!isEmpty && (this.#layout.onNode(load.node.id) > 0 || !this.#admits(load.node))) {
        touched.push(load);
        continue;
      }
      const peers = byStanding.get(standing);
      if (peers) peers.push(scored);
      else byStanding.set(standing, [scored]);
    }
    for (const peers of byStanding.values()) this.#open(peers);
    for (const load of touched) this.#insert(load);
  }

  #insert(load: NodeLoad): ScoredNode | null {
    const demand = this.#demand;
    const { node } = load;
    if (!takesNewWork(node) || this.#filter(node) !== null || !hasRoom(demand, load) || !this.#admits(node))
      return null;

    const { sum, count } = nodeTerms(demand, load, this.#layout, this.#algorithm);
    const entry = { load, name: node.name, standing: standingOf(demand, node), sum, count };
    const bucket = this.#buckets.get(bucketKey(entry));
    if (bucket) bucket.heap.push(entry);
    else this.#open([entry]);
    return entry;
  }

  /** Makes the bucket that all of these belong in. */
  #open(entries: ScoredNode[]): void {
    const [first] = entries;
    if (!first) return;
    const values = spreadValues(this.#demand, first.load.node);
    this.#buckets.set(bucketKey(first), { values, heap: new TinyQueue(entries, bestFirst) });
  }

  #admits(node: NodeFacts): boolean {
    return this.#ofOneNode.every((rule) => this.#layout.neighbours.admits(rule, node));
  }
}

function bucketKey({ count, standing }: ScoredNode): string | number {
  return standing === "" ? count : count + standing;
}
