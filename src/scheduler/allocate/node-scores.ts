import type { SchedulerAlgorithm } from "../../model/configuration.ts";
import type { PlacementMetrics } from "../../model/evaluation.ts";
import type { NodeFacts } from "../../model/node.ts";
import { type Demand, type Requirements, type Shape, shapeKey } from "../capacity/demand.ts";
import type { NodeLoad } from "../capacity/node-load.ts";
import { firstUnmet } from "./fit.ts";
import { filterName, MetricsCounter, type NodeFilter } from "./metrics.ts";
import { Recent } from "./recent.ts";
import { compareNodes, emptyNodeTerms, type ScoreTerms } from "./score.ts";

export interface ScoredNode extends ScoreTerms {
  readonly load: NodeLoad;
  /** Most comparisons of scores are ties, which this settles without a look at the node. */
  readonly name: string;
  /** What `standingOf` gives. */
  readonly standing: string;
}

export function bestFirst(a: ScoredNode, b: ScoredNode): number {
  if (a.sum !== b.sum) return b.sum - a.sum;
  if (a.name !== b.name) return a.name < b.name ? -1 : 1;
  return compareNodes(a.load.node, b.load.node);
}

/** Where it is, or would go. */
function rankIn(sorted: readonly ScoredNode[], scored: ScoredNode): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (bestFirst(sorted[middle] ?? scored, scored) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The rules under which a placement on one node changes the score or the fit of others. */
type Spanning = Pick<Demand, "spreads" | "distinct">;

/** Equal for nodes that a group's spreads and distinct properties cannot tell apart. */
export function standingOf({ spreads, distinct }: Spanning, node: NodeFacts): string {
  if (spreads.length === 0 && !distinct.some((rule) => rule.spansNodes)) return "";
  const rules = [...spreads, ...distinct.filter((rule) => rule.spansNodes)];
  return JSON.stringify(rules.map((rule) => rule.value(node)));
}

/** Each takes about 25 bytes a node. */
const MAX_FILTERS = 16;
/** Each takes about 60 bytes a node. */
const MAX_SCORE_LISTS = 8;

/**
 * What a region remembers from one scan of its nodes to the next. A node or a load that changes is a new object, so no
 * answer can go stale.
 */
export class NodeCaches {
  readonly #filters = new Recent<WeakMap<NodeFacts, string | null>>(MAX_FILTERS);
  readonly #scores = new Recent<NodeScores>(MAX_SCORE_LISTS);

  /** Groups that require the same of a node share the answers. */
  filterFor(requirements: Requirements): NodeFilter {
    const answers = this.#filters.get(JSON.stringify(requirements), () => new WeakMap());
    return (node) => {
      let answer = answers.get(node);
      if (answer === undefined) {
        answer = filterName(firstUnmet(requirements, node));
        answers.set(node, answer);
      }
      return answer;
    };
  }

  /** Undefined if the group's answers depend on its slots. It holds until the next call. */
  scoresFor(demand: Demand, algorithm: SchedulerAlgorithm, loads: () => Iterable<NodeLoad>): NodeScores | undefined {
    const { spreads, distinct, requirements } = demand;
    if (requirements.volumes.length > 0) return undefined;
    const make = (): NodeScores => new NodeScores(demand, algorithm, this.filterFor(requirements));
    const ruleKeys = [spreads, distinct.filter((rule) => rule.spansNodes)].map((rules) => rules.map(({ key }) => key));
    const scores = this.#scores.get(algorithm + shapeKey(demand) + JSON.stringify(ruleKeys), make);
    scores.update(loads());
    return scores;
  }
}

/**
 * Every node, filtered and scored for a group that has no allocation yet. Groups of one shape, such as the children of a
 * parameterized job, share these, and each looks again only at the nodes that have changed since the last.
 */
export class NodeScores {
  /** In the ledger's order. Null where the node does not fit or has no room. */
  readonly nodes: (ScoredNode | null)[] = [];
  /** The same nodes, the best first. A list that changes is a new one. */
  readonly byStanding = new Map<string, readonly ScoredNode[]>();
  readonly #loads: NodeLoad[] = [];
  readonly #shape: Shape & Spanning;
  readonly #algorithm: SchedulerAlgorithm;
  readonly #counter: MetricsCounter;

  constructor(shape: Shape & Spanning, algorithm: SchedulerAlgorithm, filter: NodeFilter) {
    this.#shape = shape;
    this.#algorithm = algorithm;
    this.#counter = new MetricsCounter(shape, filter);
  }

  /** They count no node as ruled out by a `distinct_*` rule. */
  metrics(): PlacementMetrics {
    return this.#counter.metrics();
  }

  update(loads: Iterable<NodeLoad>): void {
    const outdated: (ScoredNode | null | undefined)[] = [];
    const fresh: ScoredNode[] = [];
    let position = 0;
    for (const load of loads) {
      const before = this.#loads[position];
      if (load !== before) {
        if (before) this.#counter.count(before, -1);
        const scored = this.#counter.count(load, 1) ? this.#scored(load, this.nodes[position]) : null;
        outdated.push(this.nodes[position]);
        if (scored) fresh.push(scored);
        this.#loads[position] = load;
        this.nodes[position] = scored;
      }
      position++;
    }
    for (const gone of this.#loads.splice(position)) this.#counter.count(gone, -1);
    this.#rank(
      outdated.concat(this.nodes.splice(position)).filter((scored) => !!scored),
      fresh,
    );
  }

  #rank(outdated: readonly ScoredNode[], fresh: ScoredNode[]): void {
    const copies = new Map<string, ScoredNode[]>();
    const listFor = ({ standing }: ScoredNode): ScoredNode[] => {
      const list = copies.get(standing) ?? [...(this.byStanding.get(standing) ?? [])];
      copies.set(standing, list);
      return list;
    };
    for (const scored of outdated) listFor(scored).splice(rankIn(listFor(scored), scored), 1);
    for (const scored of fresh) listFor(scored).splice(rankIn(listFor(scored), scored), 0, scored);
    for (const [standing, list] of copies) {
      if (list.length > 0) this.byStanding.set(standing, list);
      else this.byStanding.delete(standing);
    }
  }

  #scored(load: NodeLoad, before: ScoredNode | null | undefined): ScoredNode {
    const { node } = load;
    const { sum, count } = emptyNodeTerms(this.#shape, load, this.#algorithm);
    const standing = before?.load.node === node ? before.standing : standingOf(this.#shape, node);
    return { load, name: node.name, standing, sum, count };
  }
}
