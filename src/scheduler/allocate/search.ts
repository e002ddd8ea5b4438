import { type Allocation, isActive } from "../../model/allocation.ts";
import type { SchedulerAlgorithm } from "../../model/configuration.ts";
import type { PlacementMetrics } from "../../model/evaluation.ts";
import { takesNewWork } from "../../model/node.ts";
import type { Cap } from "../../model/reasons.ts";
import type { Reservation } from "../../model/reservation.ts";
import { type Demand, hasVolumePerSlot } from "../capacity/demand.ts";
import { chooseDevices, deviceClaim } from "../capacity/device-choice.ts";
import type { Horizon } from "../capacity/ledger.ts";
import type { NodeLoad } from "../capacity/node-load.ts";
import { amountsOn, Total } from "../capacity/resources.ts";
import { hasRoom, hasRoomBeside, loadWhenNeeded, needsWhatIsStopping } from "../capacity/room.ts";
import type { Draft, Whereabouts } from "./draft.ts";
import { fits } from "./fit.ts";
import { Layout } from "./layout.ts";
import { abridged, measure, type NodeFilter } from "./metrics.ts";
import type { NodeScores } from "./node-scores.ts";
import { cheapestEviction, compareEvictions, type Eviction, victimTest } from "./preempt.ts";
import { type RankedNode, Ranker } from "./ranker.ts";
import { nodeTerms } from "./score.ts";

/** Which nodes will do for one allocation. */
export interface NodeQuery {
  readonly index: number;
  /** A system job's slot, or a reserved move, can be on this node only. */
  readonly only?: string;
  /** Where its disk is. Like every preference, it only orders the nodes that fit. */
  readonly preferred?: string;
  /** Nodes on which the slot has failed, the latest last. They are used only if no other will do. */
  readonly avoided?: readonly string[];
  /** The node that it is to be moved off. */
  readonly excluded?: string;
  /** The reservations that come before it. It may have only the room that they leave. */
  readonly yieldsTo?: (reservation: Reservation) => boolean;
  readonly mayPreempt: boolean;
}

export interface FoundNode extends RankedNode {
  readonly victims: readonly Allocation[];
}

/**
 * A new allocation that is given room which others still hold lists them all, and is rewritten as each exits. So such
 * room is promised only where at most this many are stopping. Elsewhere the job is blocked until enough have exited.
 */
const MAX_AWAITED = 500;
const STILL_HELD = `room that over ${MAX_AWAITED} stopping allocations still hold`;
const RESERVED = "unreserved room";
const NO_VICTIMS: readonly Allocation[] = [];

/** Chooses nodes for one group of one job version, and follows the draft as it changes. */
export class Search {
  readonly #draft: Draft;
  readonly #demand: Demand;
  readonly #leaving: ReadonlySet<string>;
  readonly #horizon: Horizon;
  readonly #algorithm: SchedulerAlgorithm;
  readonly #layout: Layout;
  readonly #evictions = new Map<string, Eviction | null>();
  /** By id, the nodes whose room could not be had, with what the metrics call that. */
  readonly #passedOver = new Map<string, string>();
  #ranker: Ranker | undefined;
  #editsSeen: number;
  #modelCap: Cap | undefined;

  /** `leaving` has the ids of the group's allocations that will not be in its final layout. */
  constructor(draft: Draft, demand: Demand, leaving: ReadonlySet<string>, horizon: Horizon) {
    const { view } = draft;
    this.#draft = draft;
    this.#demand = demand;
    this.#leaving = leaving;
    this.#horizon = horizon;
    this.#algorithm = view.pool(demand.requirements.pool)?.algorithm ?? view.config().algorithm;
    this.#editsSeen = draft.edits.length;
    this.#layout = new Layout(demand);
    for (const alloc of draft.allocationsOfJob()) this.#count(draft.whereaboutsOf(alloc), 1);
  }

  get layout(): Layout {
    this.#catchUp();
    return this.#layout;
  }

  /** The limit on a device model for which the latest `find` passed over a node with room, if it did. */
  get modelCap(): Cap | undefined {
    return this.#modelCap;
  }

  /** The best node that has room as it is or else, if it may preempt, the one where that costs least. */
  find(query: NodeQuery): FoundNode | null {
    this.#catchUp();
    this.#modelCap = undefined;
    const vacant = this.#vacant(query);
    if (vacant) return { load: vacant.load, score: vacant.score, victims: NO_VICTIMS };
    return query.mayPreempt ? this.#preempting(query) : null;
  }

  /** Those whose devices it must keep off: who has them now, who is ahead of it, and the models that its quota closes. */
  deviceHolders(load: NodeLoad, query: NodeQuery): Total[] {
    const held = [load.committed];
    const reserved = this.#reservedAhead(load, query);
    if (reserved.length > 0) held.push(loadWhenNeeded(load, reserved).committed);
    for (const { group } of this.#draft.quota.closedModels(this.#demand, query.index, load.node)) {
      held.push(new Total().add({ amounts: {}, claims: group.instances.map(({ id }) => deviceClaim(group, id)) }));
    }
    return held;
  }

  /** Gives what `look` finds with one allocation left out of the layout. What it holds on its node stays held. */
  without<Found>(alloc: Allocation, look: () => Found): Found {
    this.#catchUp();
    const whereabouts = this.#draft.whereaboutsOf(alloc);
    this.#count(whereabouts, -1);
    const found = look();
    this.#count(whereabouts, 1);
    this.#refresh(whereabouts);
    return found;
  }

  measure(index: number, only?: Iterable<NodeLoad>): PlacementMetrics {
    const demand = this.#demand;
    const options = { neighbours: this.layout.neighbours, index };
    const admitsAll = options.neighbours.isEmpty && !demand.distinct.some((rule) => rule.spansNodes);
    const shared = admitsAll && !only ? this.#scores()?.metrics() : undefined;
    const metrics = shared ?? measure(demand, only ?? this.#loads(), options, only ? undefined : this.#filter());

    let { nodesExhausted } = metrics;
    const dimensionExhausted = { ...metrics.dimensionExhausted };
    for (const [nodeId, dimension] of this.#passedOver) {
      const load = this.#load(nodeId);
      if (!load || !hasRoom(demand, load, index)) continue;
      nodesExhausted++;
      dimensionExhausted[dimension] = (dimensionExhausted[dimension] ?? 0) + 1;
    }
    return abridged(demand, { ...metrics, nodesExhausted, dimensionExhausted });
  }

  #vacant(query: NodeQuery): RankedNode | null {
    const demand = this.#demand;
    const { index, only, preferred, avoided = [] } = query;
    const first = this.#load(only ?? preferred);
    if (first && this.#suits(first, query) && hasRoom(demand, first, index) && this.#isOpenTo(first, query)) {
      return this.#ranked(first);
    }
    if (only !== undefined) return null;

    this.#ranker ??= this.#newRanker();
    for (const shunned of avoided.length > 0 ? [avoided, avoided.slice(-1), []] : [avoided]) {
      const best = this.#ranker.best(index, (load) => !shunned.includes(load.node.id) && this.#isOpenTo(load, query));
      if (best) return best;
    }
    return null;
  }

  #newRanker(): Ranker {
    const scores = this.#scores();
    const ranker = new Ranker(this.#demand, this.#layout, this.#algorithm, this.#filter(), scores ?? this.#loads());
    for (const nodeId of scores ? this.#layout.nodeIds() : []) {
      const load = this.#load(nodeId);
      if (load) ranker.refresh(load);
    }
    return ranker;
  }

  #preempting(query: NodeQuery): FoundNode | null {
    const isVictim = victimTest(this.#draft.view, this.#demand);
    if (!isVictim) return null;
    let best: Eviction | null = null;
    for (const load of query.only === undefined ? this.#loads() : [this.#load(query.only)]) {
      if (!load || !this.#suits(load, query) || this.#reservedAhead(load, query).length > 0) continue;
      const eviction = this.#isOpenTo(load, query) ? this.#evictionOn(load, query.index, isVictim) : null;
      if (eviction && (!best || compareEvictions(eviction, best) < 0)) best = eviction;
    }
    return best && { ...this.#ranked(best.load), victims: best.victims };
  }

  #evictionOn(load: NodeLoad, index: number, isVictim: (alloc: Allocation) => boolean): Eviction | null {
    const { view, ledger } = this.#draft;
    const { id } = load.node;
    const known = this.#evictions.get(id);
    if (known !== undefined) return known;

    const gone = this.#horizon === "after-moves" ? ledger.goneAfterMoves(id) : undefined;
    const allowed = this.#draft.allocationsOnNode(id).filter((alloc) => isVictim(alloc) && !gone?.has(alloc.id));
    const eviction = cheapestEviction(view, { demand: this.#demand, index }, load, allowed);
    if (!hasVolumePerSlot(this.#demand)) this.#evictions.set(id, eviction);
    return eviction;
  }

  #suits({ node }: NodeLoad, { index }: NodeQuery): boolean {
    return takesNewWork(node) && fits(this.#demand, node, { neighbours: this.#layout.neighbours, index });
  }

  #isOpenTo(load: NodeLoad, query: NodeQuery): boolean {
    const { node, stopping } = load;
    if (node.id === query.excluded) return false;
    const reserved = this.#reservedAhead(load, query);
    if (reserved.length > 0 && !hasRoomBeside(this.#demand, load, reserved, query.index)) {
      this.#passedOver.set(node.id, RESERVED);
      return false;
    }
    if (!this.#hasOpenModels(load, query)) return false;
    if (stopping.count <= MAX_AWAITED) return true;
    if (!needsWhatIsStopping({ amounts: amountsOn(node, this.#demand.amounts), claims: [] }, load)) return true;
    this.#passedOver.set(node.id, STILL_HELD);
    return false;
  }

  #hasOpenModels(load: NodeLoad, query: NodeQuery): boolean {
    const { devices } = this.#demand.requirements;
    if (devices.length === 0) return true;
    const [closed] = this.#draft.quota.closedModels(this.#demand, query.index, load.node);
    if (!closed || chooseDevices(devices, load.node, { held: this.deviceHolders(load, query) })) return true;
    if (hasRoom(this.#demand, load, query.index)) this.#modelCap = closed.cap;
    return false;
  }

  #reservedAhead({ node }: NodeLoad, { yieldsTo }: NodeQuery): readonly Reservation[] {
    return yieldsTo ? this.#draft.ledger.reservations.on(node.id).filter(yieldsTo) : [];
  }

  #ranked(load: NodeLoad): RankedNode {
    const { sum, count } = nodeTerms(this.#demand, load, this.#layout, this.#algorithm);
    return { load, score: sum / count };
  }

  #load(nodeId: string | undefined): NodeLoad | undefined {
    return nodeId === undefined ? undefined : this.#draft.ledger.load(nodeId, this.#horizon);
  }

  #loads(): Iterable<NodeLoad> {
    return this.#draft.ledger.loads(this.#horizon);
  }

  #filter(): NodeFilter {
    return this.#draft.view.caches.filterFor(this.#demand.requirements);
  }

  #scores(): NodeScores | undefined {
    return this.#draft.view.caches.scoresFor(this.#demand, this.#algorithm, () => this.#loads());
  }

  #count({ alloc, destinationId }: Whereabouts, amount: 1 | -1): void {
    const hasMoved = this.#horizon === "after-moves" && destinationId !== undefined;
    if (!hasMoved && (!isActive(alloc) || alloc.absence)) return;
    const node = this.#draft.view.node(hasMoved ? destinationId : alloc.nodeId);
    const isLeaving = !hasMoved && this.#leaving.has(alloc.id);
    if (node) this.#layout.count({ group: alloc.group, node, isLeaving }, amount);
  }

  #catchUp(): void {
    const draft = this.#draft;
    if (this.#editsSeen === draft.edits.length) return;
    const edits = draft.edits.slice(this.#editsSeen);
    this.#editsSeen = draft.edits.length;
    for (const { before, after } of edits) {
      if (!draft.isOwn(after.alloc)) continue;
      if (before) this.#count(before, -1);
      this.#count(after, 1);
    }
    for (const { before, after } of edits) {
      this.#refreshNode(before?.destinationId);
      this.#refresh(after);
    }
  }

  #refresh({ alloc, destinationId }: Whereabouts): void {
    this.#refreshNode(alloc.nodeId);
    this.#refreshNode(destinationId);
  }

  #refreshNode(nodeId: string | undefined): void {
    if (nodeId === undefined) return;
    this.#evictions.delete(nodeId);
    // Nothing is placed on a closed node, so its load is not worked out again for each allocation that it loses.
    const node = this.#ranker && this.#draft.view.node(nodeId);
    const load = node && takesNewWork(node) ? this.#load(nodeId) : undefined;
    if (load) this.#ranker?.refresh(load);
  }
}
