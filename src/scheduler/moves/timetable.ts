import type { Allocation, Leg } from "../../model/allocation.ts";
import { type JobRecord, type JobRef, jobKey } from "../../model/job-record.ts";
import { takesNewWork } from "../../model/node.ts";
import { Draft } from "../draft.ts";
import { type Demand, demandOf } from "../placement/demand.ts";
import type { Site } from "../placement/search.ts";
import type { ClusterView } from "../view.ts";
import { append, Forecast } from "./forecast.ts";
import { arrivalOf } from "./itinerary.ts";
import { Precedence, type Trip } from "./precedence.ts";

/** Jobs have their claim on room by priority, and then the older first. */
export function inOrderOfClaim(jobs: Iterable<JobRecord>): JobRecord[] {
  return [...jobs].sort((a, b) => b.priority - a.priority || a.createIndex - b.createIndex);
}

/** Moves of many jobs in one order, each with a place in the cluster as those before it leave it. */
export class Timetable {
  readonly #present: ClusterView;
  readonly #forecast: Forecast;
  /** Those that were booked already, which stand. */
  readonly #booked: Trip[] = [];
  /** In order, by the id of what stands for the allocation at its destination. */
  readonly #trips = new Map<string, Trip>();
  /** The latest turn that has moved something onto a node, or of a job. */
  readonly #lastTurnOn = new Map<string, number>();
  readonly #lastTurnOf = new Map<string, number>();
  #turn = 0;

  /** `allocs` are all the region's. A booking of a node that has closed since is void. */
  constructor(present: ClusterView, allocs: Iterable<Allocation>) {
    this.#present = present;
    this.#forecast = new Forecast(present);
    const changes: Allocation[] = [];
    for (const alloc of allocs) {
      if (!alloc.itinerary) continue;
      for (const { turn } of alloc.itinerary) this.#turn = Math.max(this.#turn, turn);
      const host = present.host(alloc.itinerary.at(-1)?.nodeId ?? "");
      if (!host || !takesNewWork(host.node)) continue;
      const demand = this.demandOf(alloc);
      for (const { nodeId, turn } of alloc.itinerary)
        this.#booked.push({ alloc, demand, from: alloc.nodeId, to: nodeId, turn });
      changes.push({ ...alloc, desired: "stop", role: undefined });
      changes.push({ ...arrivalOf(alloc, demand, host), id: `${alloc.id} booked` });
    }
    this.#forecast.apply(changes);
  }

  /** It rises with each move. */
  get turn(): number {
    return this.#turn;
  }

  demandOf(alloc: Allocation): Demand {
    return demandOf(this.#present.version(alloc.versionId), alloc.group);
  }

  /** Lets `plan` move one job's allocations, on a draft of the cluster as the moves so far leave it. */
  visit(job: JobRef, plan: (draft: Draft) => void): void {
    const draft = new Draft(this.#forecast, job);
    plan(draft);
    this.#forecast.apply(draft.changes());
  }

  /** Whether an allocation of a draft only stands for one that an earlier drain or rebalance has booked. */
  wasBooked(alloc: Allocation): boolean {
    return !this.#present.allocation(alloc.id) && !this.#trips.has(alloc.id);
  }

  /** How many more moves there would be if this one went elsewhere: none, if it can go there in the first place. */
  costOfMoving(alloc: Allocation): number {
    const trip = this.#trips.get(alloc.id);
    if (!trip || trip.from === trip.to) return 1;
    // A second move of one slot is the last resort.
    return this.#mayBeReliedOn(trip) ? 2 : 0;
  }

  /** Books the next move, and gives what stands for the allocation at its destination. */
  move(draft: Draft, alloc: Allocation, { host, victims }: Site): Allocation {
    const demand = this.demandOf(alloc);
    const earlier = this.#trips.get(alloc.id);
    const supersedes = earlier !== undefined && !this.#mayBeReliedOn(earlier);
    if (supersedes) this.#trips.delete(alloc.id);

    const turn = ++this.#turn;
    const traveller = earlier?.alloc ?? alloc;
    const from = supersedes ? earlier.from : alloc.nodeId;
    for (const victim of victims) draft.amend(victim, { desired: "evict" });
    draft.amend(alloc, { desired: "stop", role: undefined });
    const arrived = arrivalOf(alloc, demand, draft.host(host.node.id) ?? host);
    const standIn = { ...arrived, id: `${traveller.id} ${turn}`, misplaced: undefined, itinerary: undefined };
    draft.add(standIn);

    this.#trips.set(standIn.id, { alloc: traveller, demand, from, to: host.node.id, turn });
    this.#lastTurnOn.set(host.node.id, turn);
    this.#lastTurnOf.set(jobKey(alloc), turn);
    return standIn;
  }

  /** For each allocation that this timetable moves. */
  itineraries(): Map<Allocation, Leg[]> {
    const precedence = new Precedence(this.#present);
    for (const trip of this.#booked) precedence.add(trip);
    const itineraries = new Map<Allocation, Leg[]>();
    for (const trip of this.#trips.values()) {
      if (trip.from === trip.to) continue;
      const after = precedence.add(trip);
      append(itineraries, trip.alloc, { nodeId: trip.to, turn: trip.turn, ...(after.length > 0 && { after }) });
    }
    return itineraries;
  }

  /** Whether a later move may have taken the room or the distinct value that this one left. */
  #mayBeReliedOn({ alloc, demand, from, turn }: Trip): boolean {
    if ((this.#lastTurnOn.get(from) ?? 0) > turn) return true;
    return demand.distinct.some((rule) => rule.spansNodes) && (this.#lastTurnOf.get(jobKey(alloc)) ?? 0) > turn;
  }
}
