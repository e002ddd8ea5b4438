import { type JobRef, jobKey } from "../../model/job-record.ts";
import type { MoveReservation, QueueReservation, Reservation } from "../../model/reservation.ts";

type ByTurn = Map<number, Reservation>;

const NONE: readonly never[] = [];

function isForMove(reservation: Reservation): reservation is MoveReservation {
  return reservation.purpose === "move";
}

function isForQueue(reservation: Reservation): reservation is QueueReservation {
  return reservation.purpose === "queue";
}

/** The ledger's reservations. Each list is in the order of their turns. */
export class Reservations {
  readonly #base: Reservations | undefined;
  /** A list that is not here is as the base has it. */
  readonly #lists = new Map<string, ByTurn>();
  #count: number;
  #lastTurn: number | undefined;

  constructor(base?: Reservations) {
    this.#base = base;
    this.#count = base?.count ?? 0;
  }

  get count(): number {
    return this.#count;
  }

  /** Those that keep room on the node. */
  on(nodeId: string): readonly Reservation[] {
    return this.#list(nodeId).filter((reservation) => reservation.nodeId === nodeId);
  }

  /** The moves onto the node, and off it. */
  movesAt(nodeId: string): readonly MoveReservation[] {
    return this.#list(nodeId).filter(isForMove);
  }

  movesOf(allocId: string): readonly MoveReservation[] {
    return this.#count === 0 ? NONE : this.#list(`allocation ${allocId}`).filter(isForMove);
  }

  ofJob(job: JobRef): readonly Reservation[] {
    return this.#list(`job ${jobKey(job)}`);
  }

  ofQueue(): readonly QueueReservation[] {
    return this.#list("queue").filter(isForQueue);
  }

  /** It depends only on the reservations that there are, so a preview leaves no trace in it. */
  get nextTurn(): number {
    this.#lastTurn ??= Math.max(0, ...(this.#find("all")?.keys() ?? []));
    return this.#lastTurn + 1;
  }

  add(reservation: Reservation): void {
    for (const name of listsOf(reservation)) this.#writable(name).set(reservation.turn, reservation);
    this.#count++;
    if (this.#lastTurn !== undefined) this.#lastTurn = Math.max(this.#lastTurn, reservation.turn);
  }

  remove(reservation: Reservation): void {
    for (const name of listsOf(reservation)) {
      const list = this.#writable(name);
      list.delete(reservation.turn);
      if (list.size === 0 && !this.#base) this.#lists.delete(name);
    }
    this.#count--;
    if (reservation.turn === this.#lastTurn) this.#lastTurn = undefined;
  }

  #find(name: string): ByTurn | undefined {
    return this.#lists.get(name) ?? (this.#base ? this.#base.#find(name) : undefined);
  }

  #list(name: string): readonly Reservation[] {
    const list = this.#count === 0 ? undefined : this.#find(name);
    return list ? [...list.values()].sort((a, b) => a.turn - b.turn) : NONE;
  }

  #writable(name: string): ByTurn {
    const list = this.#lists.get(name) ?? new Map(this.#find(name));
    this.#lists.set(name, list);
    return list;
  }
}

export function nodesOf(reservation: Reservation): string[] {
  return isForMove(reservation) ? [reservation.nodeId, reservation.fromNodeId] : [reservation.nodeId];
}

function listsOf(reservation: Reservation): string[] {
  const owner = isForMove(reservation) ? `allocation ${reservation.allocId}` : "queue";
  return ["all", owner, `job ${jobKey(reservation)}`, ...nodesOf(reservation)];
}
