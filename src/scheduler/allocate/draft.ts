import { type Allocation, isActive } from "../../model/allocation.ts";
import type { JobRef } from "../../model/job-record.ts";
import type { Reservation } from "../../model/reservation.ts";
import { Ledger } from "../capacity/ledger.ts";
import { QuotaCheck } from "./quota-check.ts";
import type { ClusterView } from "./view.ts";

/** What a draft asks the region to write. */
export interface Changes {
  /** New and changed ones, other jobs' preempted ones included. */
  readonly allocations: readonly Allocation[];
  /** To be deleted before any is made, as a turn may be used again. */
  readonly released: readonly Reservation[];
  readonly reserved: readonly Reservation[];
}

/** An allocation, and the node that its reserved moves take it to. */
export interface Whereabouts {
  readonly alloc: Allocation;
  readonly destinationId: string | undefined;
}

export interface Edit {
  readonly before: Whereabouts | undefined;
  readonly after: Whereabouts;
}

/** The cluster as it would be with the changes planned so far for one job. */
export class Draft {
  readonly view: ClusterView;
  readonly job: JobRef;
  readonly ledger: Ledger;
  readonly quota: QuotaCheck;
  /** Every edit that changes what is held or reserved, in order, for those who keep counts. */
  readonly edits: Edit[] = [];
  readonly #changed = new Map<string, Allocation>();
  readonly #added: string[] = [];
  readonly #addedOnNode = new Map<string, string[]>();
  readonly #reserved = new Set<Reservation>();
  readonly #released = new Set<Reservation>();

  constructor(view: ClusterView, job: JobRef) {
    this.view = view;
    this.job = job;
    this.quota = new QuotaCheck(view, job);
    this.ledger = new Ledger(
      {
        node: (id) => view.node(id),
        demandOf: (alloc) => view.demandOf(alloc),
        allocationsOnNode: (nodeId) => this.allocationsOnNode(nodeId),
      },
      view.ledger,
    );
  }

  get addedCount(): number {
    return this.#added.length;
  }

  get changeCount(): number {
    return this.#changed.size + this.#reserved.size + this.#released.size;
  }

  changes(): Changes {
    return { allocations: [...this.#changed.values()], released: [...this.#released], reserved: [...this.#reserved] };
  }

  allocation(id: string): Allocation | undefined {
    return this.#changed.get(id) ?? this.view.allocation(id);
  }

  /** The same allocation with the changes planned so far. */
  latest(alloc: Allocation): Allocation {
    return this.allocation(alloc.id) ?? alloc;
  }

  allocationsOfJob(): Allocation[] {
    return this.#overlaid(this.view.allocationsOfJob(this.job), this.#added);
  }

  allocationsOnNode(nodeId: string): Allocation[] {
    return this.#overlaid(this.view.allocationsOnNode(nodeId), this.#addedOnNode.get(nodeId) ?? []);
  }

  whereaboutsOf(alloc: Allocation): Whereabouts {
    return { alloc, destinationId: this.ledger.reservations.movesOf(alloc.id).at(-1)?.nodeId };
  }

  /** False for another job's allocation, which a plan touches only to preempt it. */
  isOwn(alloc: Allocation): boolean {
    return alloc.jobId === this.job.jobId && alloc.namespace === this.job.namespace;
  }

  add(alloc: Allocation): void {
    this.#changed.set(alloc.id, alloc);
    this.#added.push(alloc.id);
    const onNode = this.#addedOnNode.get(alloc.nodeId);
    if (onNode) onNode.push(alloc.id);
    else this.#addedOnNode.set(alloc.nodeId, [alloc.id]);
    this.quota.noteAdded(alloc);
    this.ledger.noteAllocation(undefined, alloc);
    this.edits.push({ before: undefined, after: { alloc, destinationId: undefined } });
  }

  /** Changes an allocation that is stored, or has been added. */
  put(after: Allocation): void {
    const stored = this.view.allocation(after.id);
    const before = this.#changed.get(after.id) ?? stored;
    if (!before) throw new Error(`allocation ${after.id} is changed before it is added`);
    if (after === before) return;
    if (after === stored) this.#changed.delete(after.id);
    else this.#changed.set(after.id, after);
    this.ledger.noteAllocation(before, after);
    if (isActive(before) === isActive(after)) return;
    this.edits.push({ before: this.whereaboutsOf(before), after: this.whereaboutsOf(after) });
  }

  /** Gives what `look` finds in the cluster as it would be if these allocations had been told to stop. */
  supposingStopped<Found>(allocs: readonly Allocation[], look: () => Found): Found {
    if (allocs.length === 0) return look();
    const running = allocs.map((alloc) => this.latest(alloc)).filter(isActive);
    for (const alloc of running) this.put({ ...alloc, desired: "stop" } as Allocation);
    const found = look();
    for (const alloc of running) this.put(alloc);
    return found;
  }

  reserve(reservation: Reservation): void {
    this.#reserved.add(reservation);
    this.#noteReservation(undefined, reservation);
  }

  release(reservation: Reservation): void {
    if (!this.#reserved.delete(reservation)) this.#released.add(reservation);
    this.#noteReservation(reservation, undefined);
  }

  #noteReservation(before: Reservation | undefined, after: Reservation | undefined): void {
    const reservation = before ?? after;
    const alloc = reservation?.purpose === "move" ? this.allocation(reservation.allocId) : undefined;
    const whereabouts = alloc && this.whereaboutsOf(alloc);
    this.ledger.noteReservation(before, after);
    if (alloc) this.edits.push({ before: whereabouts, after: this.whereaboutsOf(alloc) });
  }

  #overlaid(stored: Iterable<Allocation>, addedIds: readonly string[]): Allocation[] {
    const added = addedIds.flatMap((id) => this.#changed.get(id) ?? []);
    return Array.from(stored, (alloc) => this.#changed.get(alloc.id) ?? alloc).concat(added);
  }
}
