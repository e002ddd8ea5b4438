import type { Allocation } from "../../model/allocation.ts";
import type { NodeFacts } from "../../model/node.ts";
import type { Reservation } from "../../model/reservation.ts";
import type { Demand } from "./demand.ts";
import { holdsAs, loadOf, type NodeLoad, withAllocation, withReserved } from "./node-load.ts";
import { nodesOf, Reservations } from "./reservations.ts";

/** The records that a ledger accounts for. */
export interface LedgerSource {
  node(id: string): NodeFacts | undefined;
  allocationsOnNode(nodeId: string): Iterable<Allocation>;
  /** Of the version that the allocation runs. */
  demandOf(alloc: Pick<Allocation, "versionId" | "group">): Demand;
}

/** The cluster as it is, or as it will be once every reserved move has been made. */
export type Horizon = "now" | "after-moves";

/**
 * Who holds what on each node, and what is reserved there. The region has one, and tells it of each record that changes.
 * A draft has another on top of it, with only what the draft has changed.
 */
export class Ledger {
  readonly reservations: Reservations;
  readonly #source: LedgerSource;
  readonly #base: Ledger | undefined;
  readonly #loads = new Map<string, NodeLoad>();
  /** The nodes whose load has to be worked out again. */
  readonly #stale = new Set<string>();
  /** Null where it has to be worked out again. */
  readonly #afterMoves = new Map<string, NodeLoad | null>();

  constructor(source: LedgerSource, base?: Ledger) {
    this.#source = source;
    this.#base = base;
    this.reservations = new Reservations(base?.reservations);
  }

  load(nodeId: string, horizon: Horizon = "now"): NodeLoad | undefined {
    if (horizon === "after-moves" && this.reservations.count > 0) return this.#loadAfterMoves(nodeId);
    if (this.#stale.size > 0 && this.#stale.delete(nodeId)) this.#recount(nodeId);
    return this.#loads.get(nodeId) ?? this.#base?.load(nodeId);
  }

  loads(horizon: Horizon = "now"): Iterable<NodeLoad> {
    if (horizon === "after-moves" && this.reservations.count > 0) {
      return Array.from(this.loads(), (load) => this.#loadAfterMoves(load.node.id) ?? load);
    }
    for (const nodeId of this.#stale) this.#recount(nodeId);
    this.#stale.clear();
    if (!this.#base) return this.#loads.values();
    if (this.#loads.size === 0) return this.#base.loads();
    return Array.from(this.#base.loads(), (load) => this.#loads.get(load.node.id) ?? load);
  }

  /** The load that a node would have if some of its allocations were gone. */
  loadWithout(node: NodeFacts, isGone: (alloc: Allocation) => boolean): NodeLoad {
    return this.#loadOf(
      node,
      [...this.#source.allocationsOnNode(node.id)].filter((alloc) => !isGone(alloc)),
    );
  }

  /** The ids of the allocations that reserved moves take off a node, or preempt there. */
  goneAfterMoves(nodeId: string): ReadonlySet<string> {
    return new Set(this.reservations.movesAt(nodeId).flatMap(({ allocId, victims = [] }) => [allocId, ...victims]));
  }

  noteNode(nodeId: string): void {
    this.#stale.add(nodeId);
    this.#afterMoves.set(nodeId, null);
  }

  noteAllocation(before: Allocation | undefined, after: Allocation | undefined): void {
    const nodeId = (after ?? before)?.nodeId;
    if (nodeId === undefined || holdsTheSame(before, after)) return;
    // A new allocation only has to be added.
    const load = !before && holdsAs(after) === "committed" && !this.#stale.has(nodeId) ? this.load(nodeId) : undefined;
    if (load && after) this.#loads.set(nodeId, withAllocation(load, after, this.#source.demandOf(after)));
    else this.#stale.add(nodeId);
    this.#afterMoves.set(nodeId, null);
  }

  noteReservation(before: Reservation | undefined, after: Reservation | undefined): void {
    if (before) this.reservations.remove(before);
    if (after) this.reservations.add(after);
    for (const reservation of [before, after]) {
      for (const nodeId of reservation ? nodesOf(reservation) : []) this.#afterMoves.set(nodeId, null);
    }
  }

  #recount(nodeId: string): void {
    const node = this.#source.node(nodeId);
    if (node) {
      this.#loads.set(nodeId, this.#loadOf(node, this.#source.allocationsOnNode(nodeId)));
    } else {
      this.#loads.delete(nodeId);
      this.#afterMoves.delete(nodeId);
    }
  }

  #loadOf(node: NodeFacts, allocs: Iterable<Allocation>): NodeLoad {
    return loadOf(node, allocs, (alloc) => this.#source.demandOf(alloc));
  }

  #loadAfterMoves(nodeId: string): NodeLoad | undefined {
    const known = this.#afterMoves.get(nodeId);
    if (known) return known;
    if (known === undefined && this.#base) return this.#base.load(nodeId, "after-moves");

    const load = this.load(nodeId);
    const moves = this.reservations.movesAt(nodeId);
    if (!load || moves.length === 0) return load;
    const gone = this.goneAfterMoves(nodeId);
    const staying = moves.filter(
      (move) => move.nodeId === nodeId && this.reservations.movesOf(move.allocId).at(-1) === move,
    );
    const afterMoves = withReserved(
      this.loadWithout(load.node, ({ id }) => gone.has(id)),
      staying,
    );
    this.#afterMoves.set(nodeId, afterMoves);
    return afterMoves;
  }
}

/** An update in place changes no amount, but it may change a time limit. */
function holdsTheSame(before: Allocation | undefined, after: Allocation | undefined): boolean {
  return holdsAs(before) === holdsAs(after) && before?.versionId === after?.versionId;
}
