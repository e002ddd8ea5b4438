import type { Allocation } from "../../model/allocation.ts";
import type { NodeFacts } from "../../model/node.ts";
import type { MoveReservation } from "../../model/reservation.ts";
import { Allocator } from "../allocate/allocator.ts";
import type { Draft } from "../allocate/draft.ts";
import { type Demand, hasVolumePerSlot } from "../capacity/demand.ts";
import { Mover } from "./mover.ts";

export interface SpreadGroup {
  readonly demand: Demand;
  /** By index, those that could be moved. */
  readonly holders: readonly Allocation[];
  readonly leaving: ReadonlySet<string>;
  /** Reservations of earlier turns are another drain's or rebalance's, and stand. */
  readonly firstTurn: number;
}

/** Reserves moves for as long as each brings a group nearer to its spread. Gives the allocations that it has moved. */
export function restoreSpread(draft: Draft, { demand, holders, leaving, firstTurn }: SpreadGroup): Allocation[] {
  const allocator = new Allocator(draft, leaving);
  const mover = new Mover(draft, allocator);
  const search = allocator.search(demand, "after-moves");
  /** Allocations that a search cannot tell apart, so that one speaks for them all. */
  const alike = new Map<string, Set<Allocation>>();
  const file = (alloc: Allocation): void => {
    const key = likeness(demand, alloc, finalNodeOf(draft, alloc));
    alike.set(key, (alike.get(key) ?? new Set<Allocation>()).add(alloc));
  };
  for (const alloc of holders.toReversed()) {
    const [move] = draft.ledger.reservations.movesOf(alloc.id);
    const isFree = move ? move.turn >= firstTurn : !alloc.misplaced && !draft.view.drains.has(alloc.nodeId);
    if (isFree) file(alloc);
  }

  const tryMove = (alloc: Allocation): boolean => {
    const found = mover.betterSpread(alloc, demand);
    if (!found || (alloc.misplaced && found.load.node.id === alloc.nodeId)) return false;
    const last = lastMoveOf(draft, alloc);
    const goesInstead = last !== undefined && !mayBeReliedOn(draft, demand, last);
    if (goesInstead) draft.release(last);
    if (!goesInstead || last.fromNodeId !== found.load.node.id) allocator.reserve(alloc, demand, found);
    return true;
  };

  const moved: Allocation[] = [];
  for (;;) {
    // It takes from the most crowded values first.
    const speakers = [...alike.values()]
      .flatMap((peers) => cheapestOf(draft, demand, peers))
      .map((speaker) => ({ ...speaker, penalty: search.layout.spreadPenalty(finalNodeOf(draft, speaker.alloc)) }))
      .sort((a, b) => b.penalty - a.penalty || a.cost - b.cost);
    const chosen = speakers.find(({ alloc }) => tryMove(alloc));
    if (!chosen) return moved;
    chosen.peers.delete(chosen.alloc);
    file(chosen.alloc);
    moved.push(chosen.alloc);
  }
}

interface Speaker {
  readonly alloc: Allocation;
  readonly peers: Set<Allocation>;
  /** How many more moves there would be: none, if one that is reserved can go elsewhere in the first place. */
  readonly cost: number;
}

function cheapestOf(draft: Draft, demand: Demand, peers: Set<Allocation>): Speaker[] {
  let cheapest: Speaker | undefined;
  for (const alloc of peers) {
    const last = lastMoveOf(draft, alloc);
    // A second move of one slot is the last resort.
    const again = last && mayBeReliedOn(draft, demand, last) ? 2 : 0;
    const cost = last ? again : 1;
    if (cost < (cheapest?.cost ?? Infinity)) cheapest = { alloc, peers, cost };
  }
  return cheapest ? [cheapest] : [];
}

function lastMoveOf({ ledger }: Draft, alloc: Allocation): MoveReservation | undefined {
  return ledger.reservations.movesOf(alloc.id).at(-1);
}

function finalNodeOf(draft: Draft, alloc: Allocation): NodeFacts | undefined {
  return draft.view.node(lastMoveOf(draft, alloc)?.nodeId ?? alloc.nodeId);
}

/** Whether a later move may have taken the room or the distinct value that this one leaves. */
function mayBeReliedOn({ ledger }: Draft, { distinct }: Demand, move: MoveReservation): boolean {
  const { reservations } = ledger;
  const rivals = distinct.some((rule) => rule.spansNodes) ? reservations.ofJob(move) : [];
  return [reservations.on(move.fromNodeId), rivals].some((later) => (later.at(-1)?.turn ?? 0) > move.turn);
}

function likeness(demand: Demand, { index }: Allocation, node: NodeFacts | undefined): string {
  const rules = [...demand.spreads, ...demand.distinct.filter((rule) => rule.spansNodes)];
  return JSON.stringify([rules.map((rule) => node && rule.value(node)), hasVolumePerSlot(demand) && index]);
}
