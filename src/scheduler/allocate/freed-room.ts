import TinyQueue from "tinyqueue";
import type { Allocation } from "../../model/allocation.ts";
import type { Want } from "../../model/evaluation.ts";
import { jobKey } from "../../model/job-record.ts";
import { takesNewWork } from "../../model/node.ts";
import { hasRoomBeside } from "../capacity/room.ts";
import { queueReservationsOf, yieldedToBy } from "./backfill.ts";
import { capOnWant } from "./caps.ts";
import { fits } from "./fit.ts";
import { victimTest } from "./preempt.ts";
import type { Queue, WaitingJob } from "./queue.ts";
import { comparePlaces, placeOf, placeToBackfill, type QueuePlace, startsWithinShare } from "./queue-order.ts";
import { mightReserve } from "./queue-reservations.ts";
import type { ClusterView } from "./view.ts";

/** The next job of a line to be offered the room. */
interface Next extends QueuePlace {
  /** A job that has reserved room is asked by itself, under its own key. */
  readonly lineKey: string;
  /** The gang before it in its line. If that has found no room, neither will this. */
  readonly follows?: WaitingJob;
}

/**
 * Offers the room that has come free to the queue, in its order. Each job is asked only once those ahead have had their
 * evaluations, so the room that they have taken wakes nobody else.
 */
export class FreedRoom {
  readonly #view: ClusterView;
  readonly #queue: Queue;
  readonly #nodeIds: string[] = [];
  /** By line, how many of those nodes it has no use for. */
  readonly #ruledOut = new Map<string, number>();
  /** The lines that a cap held while room was on offer. Once it lets them go, any node may have room for them. */
  readonly #missedOffers = new Set<string>();
  #isOffering = false;
  /** Undefined while the offer has yet to start, or to start again, from the front. */
  #next: TinyQueue<Next> | undefined;

  constructor(view: ClusterView, queue: Queue) {
    this.#view = view;
    this.#queue = queue;
  }

  note(nodeId: string): void {
    if (this.#queue.isEmpty) return;
    this.#nodeIds.push(nodeId);
    this.offerAgain();
  }

  /** From the front, as when a cap has eased or a job has given way. */
  offerAgain(): void {
    if (this.#queue.isEmpty) return;
    this.#isOffering = true;
    this.#next = undefined;
  }

  /** The first job that could now be placed, or could reserve room. */
  peek(): WaitingJob | undefined {
    if (!this.#isOffering) return undefined;
    this.#next ??= this.#fromTheFront();
    for (let next = this.#next.peek(); next; next = this.#next.peek()) {
      const { job, lineKey, follows } = next;
      // It may have been evaluated for another reason, and left the queue.
      const isGone = !this.#queue.blockedEvaluation(job);
      if (follows && this.#queue.blockedEvaluation(follows)) this.#next.pop();
      else if (isGone || (lineKey !== job.key && queueReservationsOf(this.#view, job).length > 0)) this.advance();
      else if (!this.#hasUseForSome(next)) this.#next.pop();
      else if (!this.#putBack(next)) return job;
    }
    this.#isOffering = false;
    this.#nodeIds.length = 0;
    this.#ruledOut.clear();
    for (const lineKey of this.#missedOffers) {
      if (!this.#queue.lines().has(lineKey)) this.#missedOffers.delete(lineKey);
    }
    return undefined;
  }

  /** Whether a job other than this one, and ahead of it, has yet to be offered room that it could use. */
  isOfferedAhead(job: WaitingJob): boolean {
    const first = this.peek() && this.#next?.peek();
    return (
      first !== undefined && first.job.key !== job.key && comparePlaces(first, placeToBackfill(this.#view, job)) < 0
    );
  }

  /** How many allocations the job may start before the room that is on offer is somebody else's to take. */
  startsFor(job: WaitingJob): number {
    if (this.isOfferedAhead(job)) return 0;
    return this.#isOffering ? startsWithinShare(this.#view, job, this.#next?.data ?? []) : Infinity;
  }

  /** Goes on to the job behind the one that `peek` gave. */
  advance(): void {
    const passed = this.#next?.pop();
    const job = passed && this.#queue.lines().get(passed.lineKey)?.after(passed.job);
    if (!job) return;
    const follows = passed.job.isGang ? passed.job : undefined;
    this.#next?.push({ ...placeOf(this.#view, job), lineKey: passed.lineKey, follows });
  }

  #fromTheFront(): TinyQueue<Next> {
    const firsts = new Map([...this.#queue.lines()].map(([lineKey, line]) => [lineKey, line.after(undefined)]));
    for (const reservation of this.#view.ledger.reservations.ofQueue()) {
      firsts.set(jobKey(reservation), this.#queue.waitingJob(reservation));
    }
    const places = [...firsts].flatMap(([lineKey, job]) => (job ? { ...placeOf(this.#view, job), lineKey } : []));
    return new TinyQueue(places, comparePlaces);
  }

  /** True if it has fallen back, as its namespace has been served, or a job ahead of it has reserved room. */
  #putBack(next: Next): boolean {
    const place = placeToBackfill(this.#view, next.job);
    if (comparePlaces(place, next) <= 0) return false;
    this.#next?.pop();
    this.#next?.push({ ...next, ...place });
    return true;
  }

  #hasUseForSome({ lineKey, job }: Next): boolean {
    const wants = job.wants.filter((want) => capOnWant(this.#view, want) === null);
    const isHeld = wants.length < job.wants.length;
    const wasHeld = wants.some(({ capped }) => capped);
    if (isHeld || wasHeld) this.#missedOffers.add(lineKey);
    if (wants.length === 0) return false;
    // Even with no room anywhere, the first is evaluated, so that its line no longer shows the cap as its reason.
    if (wasHeld && this.#queue.firstInLineOf(job).key === job.key) return true;

    let position = this.#ruledOut.get(lineKey) ?? 0;
    const isOfUse = (nodeId: string): boolean => wants.some((want) => hasUseFor(this.#view, job, want, nodeId));
    while (position < this.#nodeIds.length && !isOfUse(this.#nodeIds[position] ?? "")) position++;
    this.#ruledOut.set(lineKey, position);
    if (position < this.#nodeIds.length) return true;

    if (!this.#missedOffers.has(lineKey)) return false;
    for (const { node } of this.#view.ledger.loads()) {
      if (isOfUse(node.id)) return true;
    }
    if (!isHeld) this.#missedOffers.delete(lineKey);
    return false;
  }
}

/** It asks what the allocator would, but for what depends on one slot. So it may err, though only towards yes. */
function hasUseFor(view: ClusterView, job: WaitingJob, want: Want, nodeId: string): boolean {
  const { ledger } = view;
  if (want.kind === "anything") return true;
  const demand = view.demandsOf(want.versionId).get(want.group);
  const load = ledger.load(nodeId, want.kind === "move" ? "after-moves" : "now");
  if (!demand || !load || !takesNewWork(load.node)) return false;

  const reserved = want.kind === "new" ? ledger.reservations.on(nodeId) : [];
  const ahead = reserved.length > 0 ? reserved.filter(yieldedToBy(view, demand, view.nowMs)) : reserved;
  const isVictim = victimTest(view, demand);
  const givesWay = (alloc: Allocation): boolean =>
    (want.kind === "replacement" && jobKey(alloc) === job.key) || (isVictim?.(alloc) ?? false);
  const mayFindMore = want.kind === "replacement" || isVictim !== null;
  const isRoomy =
    hasRoomBeside(demand, load, ahead) ||
    (mayFindMore && hasRoomBeside(demand, ledger.loadWithout(load.node, givesWay), ahead));
  return isRoomy ? fits(demand, load.node, {}) : mightReserve(view, demand, load);
}
