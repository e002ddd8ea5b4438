import TinyQueue from "tinyqueue";
import type { SchedulerAlgorithm } from "../../model/configuration.ts";
import { takesNewWork } from "../../model/node.ts";
import type { Demand, DistinctRule } from "./demand.ts";
import { fits } from "./fit.ts";
import type { Host } from "./host.ts";
import type { Layout } from "./layout.ts";
import { hasRoom } from "./room.ts";
import { compareNodes, finalScore, nodeTerms, type SpreadValues, spreadFloors, spreadValues } from "./score.ts";
import { type Screen, screenFor } from "./screen.ts";
import { type Candidate, Survey } from "./survey.ts";

export interface Choice {
  readonly host: Host;
  readonly score: number;
}

/** Nodes whose order among themselves no placement elsewhere can change. */
interface Bucket {
  readonly values: SpreadValues;
  readonly heap: TinyQueue<Candidate>;
}

function bestFirst(a: Candidate, b: Candidate): number {
  return b.sum - a.sum || compareNodes(a.host.node, b.host.node);
}

/**
 * Finds the best node exactly, without a scan for each placement. Each node is filtered and scored once, into a heap for
 * its spread values, its distinct values and its number of score terms. A placement compares only the heaps' tops.
 */
export class Ranker {
  readonly #demand: Demand;
  readonly #layout: Layout;
  readonly #algorithm: SchedulerAlgorithm;
  readonly #screen: Screen;
  /** Only a change on a node changes what `#ofOneNode` say of it, so they keep it out of the heaps altogether. */
  readonly #ofOneNode: readonly DistinctRule[];
  readonly #spanning: readonly DistinctRule[];
  readonly #buckets = new Map<string | number, Bucket>();
  /** The entry that counts for each node that has changed; any other for it in a heap is stale. */
  readonly #replaced = new Map<string, Candidate | null>();

  constructor(demand: Demand, layout: Layout, algorithm: SchedulerAlgorithm, hosts: Iterable<Host>) {
    this.#demand = demand;
    this.#layout = layout;
    this.#algorithm = algorithm;
    this.#screen = screenFor(demand);
    this.#ofOneNode = demand.distinct.filter((rule) => !rule.spansNodes);
    this.#spanning = demand.distinct.filter((rule) => rule.spansNodes);
    if (Survey.serves(demand)) this.#adopt(Survey.of(demand, algorithm, hosts));
    else for (const host of hosts) this.#insert(host);
  }

  /** Call after any change on a node, once the layout has counted it. */
  refresh(host: Host): void {
    this.#replaced.set(host.node.id, this.#insert(host));
  }

  /** The best node for the slot at `index`, among those that `allow` lets through. */
  best(index: number, allow: (host: Host) => boolean): Choice | null {
    const setAside: [Bucket, Candidate][] = [];
    const tops: [Bucket, Candidate][] = [];
    for (const bucket of this.#buckets.values()) {
      const top = this.#top(bucket, index, allow, setAside);
      if (top) tops.push([bucket, top]);
    }
    for (const [bucket, entry] of setAside) bucket.heap.push(entry);

    const candidates = tops.map(([bucket]) => bucket.values);
    const floors = spreadFloors(this.#demand, this.#layout, candidates);
    let best: Choice | null = null;
    for (const [{ values }, entry] of tops) {
      const score = finalScore(this.#demand, this.#layout, entry, values, floors);
      const lead = best ? score - best.score || compareNodes(best.host.node, entry.host.node) : 1;
      if (lead > 0) best = { host: entry.host, score };
    }
    return best;
  }

  #top(
    bucket: Bucket,
    index: number,
    allow: (host: Host) => boolean,
    setAside: [Bucket, Candidate][],
  ): Candidate | null {
    const demand = this.#demand;
    for (let entry = bucket.heap.peek(); entry; entry = bucket.heap.peek()) {
      const { host } = entry;
      const latest = this.#replaced.get(host.node.id);
      if (latest !== undefined && latest !== entry) {
        bucket.heap.pop();
        continue;
      }
      // A bucket's nodes share their distinct values, so its top answers for them all.
      if (!this.#spanning.every((rule) => this.#layout.neighbours.admits(rule, host.node))) return null;
      const suitsSlot =
        demand.volumes.length === 0 || (fits(demand, host.node, { index }) && hasRoom(demand, host, index));
      if (suitsSlot && allow(host)) return entry;
      bucket.heap.pop();
      setAside.push([bucket, entry]);
    }
    return null;
  }

  /** Its scores hold wherever the group has no allocation. */
  #adopt({ candidates }: Survey): void {
    const layout = this.#layout;
    const untouched: Candidate[] = [];
    for (const candidate of candidates) {
      if (!candidate) continue;
      if (!layout.isEmpty && layout.onNode(candidate.host.node.id) > 0) this.#insert(candidate.host);
      else untouched.push(candidate);
    }
    const [first] = untouched;
    if (first) this.#buckets.set(first.count, { values: [], heap: new TinyQueue(untouched, bestFirst) });
  }

  #insert(host: Host): Candidate | null {
    const demand = this.#demand;
    const { node } = host;
    if (!takesNewWork(node) || this.#screen(node) !== null || !hasRoom(demand, host)) return null;
    if (!this.#ofOneNode.every((rule) => this.#layout.neighbours.admits(rule, node))) return null;

    const { sum, count } = nodeTerms(demand, host, this.#layout, this.#algorithm);
    const entry = { host, sum, count };
    const values = spreadValues(demand, node);
    const isPlain = values.length + this.#spanning.length === 0;
    const key = isPlain ? count : JSON.stringify([count, values, this.#spanning.map((rule) => rule.value(node))]);

    const bucket = this.#buckets.get(key);
    if (bucket) bucket.heap.push(entry);
    else this.#buckets.set(key, { values, heap: new TinyQueue([entry], bestFirst) });
    return entry;
  }
}
