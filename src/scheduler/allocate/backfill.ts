// Whom the reservations of the queue keep out, and who may pass them.
import type { Allocation } from "../../model/allocation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import type { QueueReservation, Reservation } from "../../model/reservation.ts";
import type { Demand } from "../capacity/demand.ts";
import { type ClusterView, priorityOf } from "./view.ts";

export type ReservationTest = (reservation: Reservation) => boolean;

export function queueReservationsOf({ ledger }: ClusterView, job: JobRef): QueueReservation[] {
  return ledger.reservations.ofJob(job).filter((reservation) => reservation.purpose === "queue");
}

/**
 * Tells the reservations of the jobs that are ahead of this one: by priority, and then by who reserved first. That is one
 * order for all nodes, so no two jobs can each wait for the other.
 */
export function aheadOf(view: ClusterView, job: JobRef): ReservationTest {
  const [key, priority] = [jobKey(job), priorityOf(view, job)];
  const since = queueReservationsOf(view, job)[0]?.since ?? Infinity;
  return (other) => {
    if (other.purpose !== "queue") return false;
    const lead = priorityOf(view, other) - priority || since - other.since;
    return lead === 0 ? jobKey(other) < key : lead > 0;
  };
}

/** Tells the reservations that a new allocation has to leave room for: those ahead of it that it would outlast. */
export function yieldedToBy(view: ClusterView, { version, timeLimitMs }: Demand, nowMs: number): ReservationTest {
  if (!JOB_TYPES[version.spec.Type].takesTurns) return () => false;
  const isAhead = aheadOf(view, version);
  const endsInTime = (other: Reservation): boolean =>
    other.purpose === "queue" && nowMs + timeLimitMs <= (other.startsAtMs ?? 0);
  return (other) => isAhead(other) && !endsInTime(other);
}

/** The jobs that may do better to reserve other nodes, now that these allocations have been placed. */
export function reserversAffectedBy(view: ClusterView, placed: readonly Allocation[]): JobRef[] {
  const { reservations } = view.ledger;
  if (reservations.count === 0 || placed.length === 0) return [];
  const reservers = new Map(reservations.ofQueue().map((reservation) => [jobKey(reservation), reservation]));
  return [...reservers].flatMap(([key, first]) => {
    const isAffectedBy = (alloc: Allocation): boolean => {
      const endsAtMs = alloc.createdAtMs + view.demandOf(alloc).timeLimitMs;
      const there = reservations.on(alloc.nodeId).find((other) => jobKey(other) === key);
      if (there?.purpose === "queue") return endsAtMs > (there.startsAtMs ?? 0);
      // A gang reserves the nodes that come free last before its start, and this may be one of those now.
      return endsAtMs <= (first.startsAtMs ?? 0) && view.version(first.versionId).spec.AllAtOnce;
    };
    return placed.some(isAffectedBy) ? first : [];
  });
}
