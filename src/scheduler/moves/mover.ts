import type { Allocation } from "../../model/allocation.ts";
import { takesNewWork } from "../../model/node.ts";
import type { Reason } from "../../model/reasons.ts";
import type { MoveReservation, Reservation } from "../../model/reservation.ts";
import type { Allocator, Grant, Request } from "../allocate/allocator.ts";
import type { Draft } from "../allocate/draft.ts";
import { fits } from "../allocate/fit.ts";
import type { FoundNode } from "../allocate/search.ts";
import type { Demand } from "../capacity/demand.ts";
import { isServing } from "../slots/slot.ts";
import { isAnyStranded } from "./drain.ts";
import { isForSpreadOnly, surges } from "./migration.ts";

/** Beyond this many in the region, a move reserves its place only when it is about to be made. */
const MAX_RESERVED_AHEAD = 10_000;
/** Smaller gains for a spread are rounding. */
const LEAST_GAIN = 1e-9;
const UNRESERVED = "room that no other move has reserved";

/** `needless`: it was to move for a spread's sake, and no node is better now. */
export type MoveAnswer =
  | { readonly kind: "granted"; readonly grant: Grant }
  | { readonly kind: "not-its-turn" | "needless" }
  | { readonly kind: "refused"; readonly cause: Reason };

/**
 * Gets one group's migrating allocations their places. Each reserves one in the cluster as the moves before it will
 * leave it, and later takes it without using what those need. So the pace of the moves cannot change their outcome.
 */
export class Mover {
  readonly #draft: Draft;
  readonly #allocator: Allocator;

  constructor(draft: Draft, allocator: Allocator) {
    this.#draft = draft;
    this.#allocator = allocator;
  }

  /** For a move that has to wait for its group's budget. */
  reserveAhead(alloc: Allocation, demand: Demand): void {
    const { count } = this.#draft.ledger.reservations;
    if (count < MAX_RESERVED_AHEAD || this.#movesOf(alloc).length > 0) this.reserve(alloc, demand);
  }

  /** Gives its next reservation: the one that it has, if that can still come true, or else a new one. */
  reserve(alloc: Allocation, demand: Demand): MoveReservation | undefined {
    const { view } = this.#draft;
    const held = this.#movesOf(alloc);
    const isOpen = ({ nodeId }: Reservation): boolean => {
      const node = view.node(nodeId);
      return node !== undefined && takesNewWork(node) && fits(demand, node, { index: alloc.index });
    };
    if (held.length > 0 && held.every(isOpen)) return held[0];

    this.release(alloc);
    const found = isForSpreadOnly(view, alloc) ? this.betterSpread(alloc, demand) : this.#anyOther(alloc, demand);
    return found ? this.#allocator.reserve(alloc, demand, found) : undefined;
  }

  release(alloc: Allocation): void {
    for (const reservation of this.#movesOf(alloc)) this.#draft.release(reservation);
  }

  /** A node that would bring the group nearer to its spread than the one where the allocation is to end up. */
  betterSpread(alloc: Allocation, demand: Demand): FoundNode | null {
    const search = this.#allocator.search(demand, "after-moves");
    const excluded = this.#draft.whereaboutsOf(alloc).destinationId ?? alloc.nodeId;
    return search.without(alloc, () => {
      const found = search.find({ index: alloc.index, excluded, mayPreempt: false });
      const before = search.layout.spreadPenalty(this.#draft.view.node(excluded));
      return found && before - search.layout.spreadPenalty(found.load.node) >= LEAST_GAIN ? found : null;
    });
  }

  /** For a move that is to be made now. Call `complete` once a grant has been used. */
  request(alloc: Allocation, request: Request): MoveAnswer {
    if (this.#allocator.isCapped(request)) return { kind: "refused", cause: this.#allocator.refuse(request) };
    this.#followSpread(alloc, request.demand);

    // New work may have filled the node that it had reserved, and it then tries once more.
    for (let tries = this.#movesOf(alloc).length > 0 ? 2 : 1; tries > 0; tries--) {
      const reservation = this.reserve(alloc, request.demand);
      const answer = reservation && this.#take(alloc, reservation, request);
      if (answer) return answer;
      this.release(alloc);
    }
    if (isForSpreadOnly(this.#draft.view, alloc)) return { kind: "needless" };
    return { kind: "refused", cause: this.#refuse(request) };
  }

  /** Uses up its reservation. Any further one passes to the allocation that follows it. True if there is one. */
  complete(alloc: Allocation, nextId: string): boolean {
    const [, ...further] = this.#movesOf(alloc);
    this.release(alloc);
    for (const reservation of further) this.#draft.reserve({ ...reservation, allocId: nextId });
    return further.length > 0;
  }

  #movesOf({ id }: Allocation): readonly MoveReservation[] {
    return this.#draft.ledger.reservations.movesOf(id);
  }

  #anyOther(alloc: Allocation, demand: Demand): FoundNode | null {
    const search = this.#allocator.search(demand, "after-moves");
    const find = (): FoundNode | null => search.find({ index: alloc.index, excluded: alloc.nodeId, mayPreempt: true });
    return surges(this.#draft.view, alloc) ? find() : search.without(alloc, find);
  }

  /** Nodes join and slots fail while a drain lasts, so a spread may have a better place by now. */
  #followSpread(alloc: Allocation, demand: Demand): void {
    const mayChange = demand.spreads.length > 0 && demand.distinct.length === 0 && !alloc.rebalance;
    const better = mayChange && this.#movesOf(alloc).length > 0 ? this.betterSpread(alloc, demand) : null;
    if (!better || isAnyStranded(this.#draft.view)) return;
    this.release(alloc);
    this.#allocator.reserve(alloc, demand, better);
  }

  /** Null if the reserved place is gone, and no earlier move could bring it back. */
  #take(alloc: Allocation, { turn, nodeId, victims }: MoveReservation, request: Request): MoveAnswer | null {
    if (this.#followsOwnMove(alloc, request.demand, turn)) return { kind: "not-its-turn" };
    const isEarlier = (other: Reservation): boolean => other.purpose === "move" && other.turn < turn;
    const earlier = this.#draft.ledger.reservations.movesAt(nodeId).filter(isEarlier);
    const mayPreempt = victims !== undefined && earlier.length === 0;
    const grant = this.#allocator.grant({ ...request, only: nodeId, yieldsTo: isEarlier, mayPreempt });
    if (grant) return { kind: "granted", grant };

    if (earlier.length === 0 && !this.#isSurging(request.demand)) return null;
    const isOthers = ({ namespace, jobId }: Reservation): boolean =>
      namespace !== alloc.namespace || jobId !== alloc.jobId;
    // It then waits in the queue, which wakes it as those moves are made.
    if (earlier.some(isOthers)) this.#allocator.refuseEverywhere(request, UNRESERVED);
    return { kind: "not-its-turn" };
  }

  /** Out of turn, it could take a distinct value that an earlier move needs, or make that move look needless. */
  #followsOwnMove(alloc: Allocation, { distinct }: Demand, turn: number): boolean {
    const rules = distinct.filter((rule) => rule.spansNodes || alloc.rebalance);
    if (rules.length === 0) return false;
    const sharesRule = ({ group }: Reservation): boolean =>
      group === alloc.group || rules.some((rule) => rule.wholeJob);
    const ofJob = this.#draft.ledger.reservations.ofJob(alloc);
    return ofJob.some((other) => other.purpose === "move" && other.turn < turn && sharesRule(other));
  }

  /** A surge is over, and its holder's distinct value free, only once its successor has been judged. */
  #isSurging({ distinct }: Demand): boolean {
    const isUnjudged = (alloc: Allocation): boolean =>
      alloc.handover === "healthy" && isServing(alloc) && !alloc.health;
    return distinct.length > 0 && this.#draft.allocationsOfJob().some(isUnjudged);
  }

  #refuse(request: Request): Reason {
    const search = this.#allocator.search(request.demand, "now");
    const hasPlaceNow = this.#draft.supposingStopped(request.takesOver, () => search.find(request) !== null);
    if (!hasPlaceNow) return this.#allocator.refuse(request);
    this.#allocator.refuseEverywhere(request, UNRESERVED);
    return { code: "reserved-for-moves" };
  }
}
