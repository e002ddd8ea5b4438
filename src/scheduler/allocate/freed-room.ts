import TinyQueue from "tinyqueue";
import type { Allocation } from "../../model/allocation.ts";
import type { Want } from "../../model/evaluation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { jobKey } from "../../model/job-record.ts";
import { takesNewWork } from "../../model/node.ts";
import { own } from "../../model/own.ts";
import { withReserved } from "../capacity/node-load.ts";
import { hasRoom } from "../capacity/room.ts";
import { capOnWant } from "./caps.ts";
import { fits } from "./fit.ts";
import { victimTest } from "./preempt.ts";
import { compareWaiting, type Queue, type WaitingJob } from "./queue.ts";
import { isAhead, mightReserve } from "./queue-reservations.ts";
import type { ClusterView } from "./view.ts";

/** The next job of a line to be offered the room. */
interface Next {
  readonly lineKey: string;
  readonly job: WaitingJob;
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
    this.noteEasedCap();
  }

  /** A cap has been raised, or counts less than it did. */
  noteEasedCap(): void {
    if (this.#queue.isEmpty) return;
    this.#isOffering = true;
    this.#next = undefined;
  }

  /** The first job that could now be placed, or could reserve room. */
  peek(): WaitingJob | undefined {
    if (!this.#isOffering) return undefined;
    this.#next ??= this.#fromTheFront();
    for (let next = this.#next.peek(); next; next = this.#next.peek()) {
      // It may have been evaluated for another reason, and left the queue.
      if (!this.#queue.blockedEvaluation(next.job)) this.advance();
      else if (this.#hasUseForSome(next)) return next.job;
      else this.#next.pop();
    }
    this.#isOffering = false;
    this.#nodeIds.length = 0;
    this.#ruledOut.clear();
    for (const lineKey of this.#missedOffers) {
      if (!this.#queue.lines().has(lineKey)) this.#missedOffers.delete(lineKey);
    }
    return undefined;
  }

  /** Goes on to the job behind the one that `peek` gave. */
  advance(): void {
    const passed = this.#next?.pop();
    const job = passed && this.#queue.lines().get(passed.lineKey)?.after(passed.job);
    if (job) this.#next?.push({ lineKey: passed.lineKey, job });
  }

  #fromTheFront(): TinyQueue<Next> {
    const firsts = [...this.#queue.lines()].flatMap(([lineKey, line]) => {
      const job = line.after(undefined);
      return job ? { lineKey, job } : [];
    });
    return new TinyQueue(firsts, (a, b) => compareWaiting(a.job, b.job));
  }

  #hasUseForSome({ lineKey, job }: Next): boolean {
    const wants = job.wants.filter((want) => capOnWant(this.#view, want) === null);
    const isHeld = wants.length < job.wants.length;
    if (isHeld) this.#missedOffers.add(lineKey);
    if (wants.length === 0) return false;
    // It has never looked for room. What the first finds out goes for the whole line.
    const isFirst = this.#queue.lines().get(lineKey)?.after(undefined)?.key === job.key;
    if (isFirst && wants.some(({ capped }) => capped)) return true;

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

  const takesTurns = want.kind === "new" && JOB_TYPES[demand.version.spec.Type].takesTurns;
  const ahead = takesTurns
    ? ledger.reservations.on(nodeId).filter((reservation) => isAhead(view, reservation, job))
    : [];
  const isVictim = victimTest(view, demand);
  const givesWay = (alloc: Allocation): boolean =>
    (want.kind === "replacement" && jobKey(alloc) === job.key) || (isVictim?.(alloc) ?? false);
  const mayFindMore = want.kind === "replacement" || isVictim !== null;
  const isRoomy =
    hasRoom(demand, withReserved(load, ahead)) ||
    (mayFindMore && hasRoom(demand, withReserved(ledger.loadWithout(load.node, givesWay), ahead)));
  if (isRoomy) return fits(demand, load.node, {});

  const unplaced = own(view.job(job)?.summary ?? {}, want.group)?.queued ?? 0;
  return mightReserve(view, { demand, place: job, unplaced, options: {} }, load);
}
