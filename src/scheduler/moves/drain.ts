import type { Allocation, Leg } from "../../model/allocation.ts";
import { type JobRecord, jobKey } from "../../model/job-record.ts";
import { departureOf } from "../reconcile/departure.ts";
import type { ClusterView } from "../view.ts";
import { UNBOOKED } from "./itinerary.ts";
import { Mover } from "./mover.ts";
import { inOrderOfClaim, Timetable } from "./timetable.ts";

/** Booking is one step and one commit, so it is bounded. The rest of a larger drain takes room as it finds it. */
const MAX_BOOKINGS = 2000;
const MAX_NODES_RANKED = 2_000_000;

/** Where each service on a draining node is to go, of those that have no booking yet. `allocs` are all the region's. */
export function bookDrains(view: ClusterView, allocs: readonly Allocation[]): Map<Allocation, readonly Leg[]> {
  const mustLeave = (alloc: Allocation): boolean => {
    const drain = view.drain(alloc.nodeId);
    // What is drained by force stops at once, and is placed again in the order of its job's priority.
    return !!drain && drain.deadlineMs >= 0 && departureOf(view, alloc)?.manner !== "own-end";
  };
  const jobs = new Map<string, JobRecord>();
  for (const alloc of allocs) {
    const job = alloc.jobType === "service" && mustLeave(alloc) ? view.job(alloc) : undefined;
    if (job && !job.stop) jobs.set(jobKey(job), job);
  }
  if (jobs.size === 0) return new Map();

  const timetable = new Timetable(view, allocs);
  const mover = new Mover(timetable);
  const nodeCount = [...view.hosts()].length;
  const taken = new Map<string, Allocation>();
  const rankedGroups = new Set<string>();
  const takes = (alloc: Allocation): boolean => {
    if (!mustLeave(alloc)) return false;
    if (taken.size < MAX_BOOKINGS && rankedGroups.size * nodeCount < MAX_NODES_RANKED) {
      taken.set(alloc.id, alloc);
      rankedGroups.add(`${jobKey(alloc)}.${alloc.group}`);
    }
    return taken.has(alloc.id);
  };

  // A move can make a place for one that came before it, by the distinct value that it leaves or by preempting.
  for (let [left, turn] = [inOrderOfClaim(jobs.values()), -1]; turn < timetable.turn; ) {
    turn = timetable.turn;
    left = left.filter((job) => mover.book(job, takes));
  }
  const itineraries = timetable.itineraries();
  return new Map(Array.from(taken.values(), (alloc) => [alloc, itineraries.get(alloc) ?? UNBOOKED]));
}
