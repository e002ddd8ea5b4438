import type { Allocation } from "../../model/allocation.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import type { Demand, DistinctRule } from "../placement/demand.ts";
import { type Host, withAllocation } from "../placement/host.ts";
import { hasRoom } from "../placement/room.ts";
import type { ClusterView } from "../view.ts";
import { append } from "./forecast.ts";
import { arrivalOf } from "./itinerary.ts";

/** One move of a timetable, between two nodes' ids. */
export interface Trip {
  readonly alloc: Allocation;
  readonly demand: Demand;
  readonly from: string;
  readonly to: string;
  readonly turn: number;
}

/** Finds the moves that must keep their order. One that has its place even if nothing leaves first waits for none. */
export class Precedence {
  readonly #view: ClusterView;
  /** Each node with all that has arrived, as if nothing had left. */
  readonly #fullest = new Map<string, Host>();
  /** By node, the jobs that have moved something off or onto it. */
  readonly #traffic = new Map<string, Map<string, JobRef>>();
  readonly #tripsOfJob = new Map<string, Trip[]>();

  constructor(view: ClusterView) {
    this.#view = view;
  }

  /** Call in the order of turns. Gives the jobs whose earlier moves this one has to follow. */
  add(trip: Trip): JobRef[] {
    const { alloc, demand, from, to } = trip;
    const host = this.#fullest.get(to) ?? this.#view.host(to);
    if (!host) return [];
    const [key, job] = [jobKey(alloc), { namespace: alloc.namespace, jobId: alloc.jobId }];
    const after = new Map(hasRoom(demand, host, alloc.index) ? [] : this.#traffic.get(to));
    if (this.#followsItsOwnJob(trip)) after.set(key, job);

    this.#fullest.set(to, withAllocation(host, arrivalOf(alloc, demand, host), demand));
    for (const nodeId of [from, to]) this.#traffic.set(nodeId, (this.#traffic.get(nodeId) ?? new Map()).set(key, job));
    append(this.#tripsOfJob, key, trip);
    return [...after.values()];
  }

  /** It takes a distinct value that an earlier move leaves, or its leaving would make that move look needless. */
  #followsItsOwnJob({ alloc, demand, from, to }: Trip): boolean {
    const counts = (rule: DistinctRule, earlier: Trip): boolean => rule.wholeJob || earlier.alloc.group === alloc.group;
    const earlierTrips = this.#tripsOfJob.get(jobKey(alloc)) ?? [];
    return demand.distinct.some((rule) => {
      const [left, taken] = [this.#valueOn(from, rule), this.#valueOn(to, rule)];
      return earlierTrips.some((earlier) => {
        const value = this.#valueOn(earlier.from, rule);
        return counts(rule, earlier) && (value === taken || (value === left && earlier.alloc.misplaced !== undefined));
      });
    });
  }

  #valueOn(nodeId: string, rule: DistinctRule): string | undefined {
    const node = this.#view.node(nodeId);
    return node && rule.value(node);
  }
}
