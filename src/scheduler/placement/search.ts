import { type Allocation, hasExited, isActive } from "../../model/allocation.ts";
import type { SchedulerAlgorithm } from "../../model/configuration.ts";
import type { PlacementMetrics } from "../../model/evaluation.ts";
import { takesNewWork } from "../../model/node.ts";
import type { Draft } from "../draft.ts";
import { freeDynamicPorts } from "./claims.ts";
import { type Demand, portCount } from "./demand.ts";
import { fits } from "./fit.ts";
import type { Host } from "./host.ts";
import { Layout } from "./layout.ts";
import { abridged, measure } from "./metrics.ts";
import { cheapestEviction, compareEvictions, type Eviction } from "./preempt.ts";
import { type Choice, Ranker } from "./ranker.ts";
import { hasRoom, needsWhatIsStopping } from "./room.ts";
import { nodeTerms } from "./score.ts";
import { Survey } from "./survey.ts";

export interface Wish {
  readonly index: number;
  /** A system job's slot can be on this node only. */
  readonly only?: string;
  /** Where its disk is. Like every preference, it only orders the nodes that fit. */
  readonly preferred?: string;
  /** Nodes on which the slot has failed, the latest last. They are used only if no other will do. */
  readonly avoided?: readonly string[];
  /** The node that it is to be moved off. */
  readonly excluded?: string;
  /** A further test of the nodes that would do. */
  readonly allows?: (host: Host) => boolean;
}

/** Smaller differences in crowding are rounding. */
export const LEAST_GAIN = 1e-9;

/**
 * A new allocation that is given room which others still hold lists them all, and is rewritten as each exits. So such
 * room is promised only where at most this many are stopping. Elsewhere the job is blocked until enough have exited.
 */
const MAX_AWAITED = 500;
const STILL_HELD = `room that over ${MAX_AWAITED} stopping allocations still hold`;

export interface Site extends Choice {
  readonly victims: readonly Allocation[];
}

/** Chooses nodes for one group of one job version, and follows the draft as it changes. */
export class Search {
  readonly layout: Layout;
  readonly #draft: Draft;
  readonly #demand: Demand;
  readonly #algorithm: SchedulerAlgorithm;
  readonly #evictions = new Map<string, Eviction | null>();
  /** The nodes that were passed over for `MAX_AWAITED`. */
  readonly #congested = new Set<string>();
  #ranker: Ranker | undefined;
  #editsSeen: number;

  constructor(draft: Draft, demand: Demand, leaving: ReadonlySet<string>) {
    const { view } = draft;
    this.#draft = draft;
    this.#demand = demand;
    this.#algorithm = view.pool(demand.version.spec.NodePool)?.algorithm ?? view.config().algorithm;
    this.#editsSeen = draft.edits.length;
    this.layout = new Layout(demand, leaving);
    for (const alloc of draft.allocationsOfJob()) this.layout.count(alloc, view.node(alloc.nodeId), 1);
  }

  /** A node that has room as it is. */
  vacancy(wish: Wish): Choice | null {
    this.#catchUp();
    const first = wish.only ?? wish.preferred;
    const host = first === undefined ? undefined : this.#draft.host(first);
    if (host && this.#suits(host, wish) && hasRoom(this.#demand, host, wish.index)) return this.#scored(host);
    if (wish.only !== undefined) return null;

    this.#ranker ??= new Ranker(this.#demand, this.layout, this.#algorithm, this.#draft.hosts());
    const avoided = wish.avoided ?? [];
    const attempts = avoided.length > 0 ? [avoided, avoided.slice(-1), []] : [avoided];
    for (const shunned of attempts) {
      const choice = this.#ranker.best(
        wish.index,
        (host) => !shunned.includes(host.node.id) && this.#isOpenTo(host, wish),
      );
      if (choice) return choice;
    }
    return null;
  }

  /** A vacancy or else, if the job's type may preempt, the node where that costs least. */
  site(wish: Wish): Site | null {
    const vacancy = this.vacancy(wish);
    if (vacancy) return { host: vacancy.host, score: vacancy.score, victims: [] };
    if (!this.#draft.view.config().preemption[this.#demand.version.spec.Type]) return null;

    let best: Eviction | null = null;
    for (const host of wish.only === undefined ? this.#draft.hosts() : [this.#draft.host(wish.only)]) {
      const eviction = host && this.#suits(host, wish) ? this.#evictionOn(host, wish.index) : null;
      if (eviction && (!best || compareEvictions(eviction, best) < 0)) best = eviction;
    }
    return best && { ...this.#scored(best.host), victims: best.victims };
  }

  measure(index: number, only?: Iterable<Host>): PlacementMetrics {
    this.#catchUp();
    const hosts = only ?? this.#draft.hosts();
    const metrics =
      !only && Survey.serves(this.#demand)
        ? Survey.of(this.#demand, this.#algorithm, hosts).metrics()
        : measure(this.#demand, hosts, { neighbours: this.layout.neighbours, index });
    const congested = [...this.#congested].flatMap((nodeId) => this.#draft.host(nodeId) ?? []);
    const { length } = congested.filter((host) => hasRoom(this.#demand, host, index));
    if (length === 0) return abridged(this.#demand, metrics);
    const dimensionExhausted = { ...metrics.dimensionExhausted, [STILL_HELD]: length };
    return abridged(this.#demand, { ...metrics, nodesExhausted: metrics.nodesExhausted + length, dimensionExhausted });
  }

  /** How much one more allocation on the node would add to the squared distance from the wanted spread. */
  crowding(nodeId: string): number {
    this.#catchUp();
    const node = this.#draft.view.node(nodeId);
    let crowding = 0;
    for (const [position, { share, wanted, value: read }] of this.#demand.spreads.entries()) {
      const value = node && read(node);
      if (value === undefined) crowding += share * this.#demand.group.Count;
      else crowding += share * (this.layout.withValue(position, value) - (wanted?.get(value) ?? 0));
    }
    return crowding;
  }

  #suits(host: Host, wish: Wish): boolean {
    const { node } = host;
    const company = { neighbours: this.layout.neighbours, index: wish.index };
    const isSuitable = takesNewWork(node) && fits(this.#demand, node, company);
    return isSuitable && this.#isOpenTo(host, wish);
  }

  #isOpenTo(host: Host, { excluded, allows }: Wish): boolean {
    return host.node.id !== excluded && allows?.(host) !== false && !this.#isCongested(host);
  }

  #isCongested(host: Host): boolean {
    const { id } = host.node;
    if (host.stopping.memoryMb === 0) return false;
    const needsTheirPorts = freeDynamicPorts(host) - host.stopping.claims.size < portCount(this.#demand);
    if (!needsTheirPorts && !needsWhatIsStopping(this.#demand, host, [])) return false;
    if (this.#congested.has(id)) return true;
    const stopping = this.#draft.allocationsOnNode(id).filter((alloc) => !isActive(alloc) && !hasExited(alloc));
    if (stopping.length > MAX_AWAITED) this.#congested.add(id);
    return stopping.length > MAX_AWAITED;
  }

  #scored(host: Host): Choice {
    const { sum, count } = nodeTerms(this.#demand, host, this.layout, this.#algorithm);
    return { host, score: sum / count };
  }

  #evictionOn(host: Host, index: number): Eviction | null {
    const known = this.#evictions.get(host.node.id);
    if (known !== undefined) return known;

    const { view } = this.#draft;
    const intruder = { demand: this.#demand, index, priority: view.job(this.#demand.version)?.priority ?? 0 };
    const eviction = cheapestEviction(view, intruder, host, this.#draft.allocationsOnNode(host.node.id));
    // With a volume for each slot, the answer differs from one slot to the next.
    if (!this.#demand.volumes.some((volume) => volume.PerAlloc)) this.#evictions.set(host.node.id, eviction);
    return eviction;
  }

  #catchUp(): void {
    const draft = this.#draft;
    if (this.#editsSeen === draft.edits.length) return;
    const edits = draft.edits.slice(this.#editsSeen);
    this.#editsSeen = draft.edits.length;
    for (const { before, after } of edits) {
      if (!draft.isOwn(after)) continue;
      const node = draft.view.node(after.nodeId);
      if (before) this.layout.count(before, node, -1);
      this.layout.count(after, node, 1);
    }
    for (const { after } of edits) {
      this.#evictions.delete(after.nodeId);
      const host = this.#ranker && draft.host(after.nodeId);
      if (host) this.#ranker?.refresh(host);
    }
  }
}
