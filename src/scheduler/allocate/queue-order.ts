// The one order in which waiting jobs get room.
import { ALL_POOLS } from "../../model/configuration.ts";
import { sum } from "../../model/counts.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { Demand } from "../capacity/demand.ts";
import { aheadOf, queueReservationsOf } from "./backfill.ts";
import { willHaveRoom } from "./openings.ts";
import { compareWaiting, type WaitingJob } from "./queue.ts";
import type { ClusterView } from "./view.ts";
import { keepsRoom } from "./wanted-room.ts";

/**
 * Within one priority: services and repairs, the batch job that room is being kept for, other batch jobs, and those that
 * could only backfill.
 */
const STAGES = { exempt: 0, reserved: 1, inOrder: 2, backfill: 3 } as const;

export interface QueuePlace {
  readonly job: WaitingJob;
  readonly stage: (typeof STAGES)[keyof typeof STAGES];
  readonly share: number;
  /** The shortest is the likeliest to fit in before a reservation's time. It is 0 at the other stages. */
  readonly timeLimitMs: number;
}

/** Negative if `a` comes first. */
export function comparePlaces(a: QueuePlace, b: QueuePlace): number {
  return (
    b.job.priority - a.job.priority ||
    a.stage - b.stage ||
    a.share - b.share ||
    Number(a.timeLimitMs > b.timeLimitMs) - Number(a.timeLimitMs < b.timeLimitMs) ||
    compareWaiting(a.job, b.job)
  );
}

/** Where it stands in the queue. All of this follows from stored records. */
export function placeOf(view: ClusterView, job: WaitingJob): QueuePlace {
  const isRepair = job.wants.length > 0 && job.wants.every(({ kind, capped }) => kind !== "new" && !capped);
  if (isRepair || !JOB_TYPES[job.jobType].takesTurns) return { job, stage: STAGES.exempt, share: 0, timeLimitMs: 0 };
  const stage = queueReservationsOf(view, job).some(keepsRoom) ? STAGES.reserved : STAGES.inOrder;
  return { job, stage, share: view.shares.shareOf(job), timeLimitMs: 0 };
}

/** As `placeOf`, but behind a reservation that has a time, the shortest job comes first. It is never further ahead. */
export function placeToBackfill(view: ClusterView, job: WaitingJob): QueuePlace {
  const place = placeOf(view, job);
  if (place.stage !== STAGES.inOrder) return place;
  const timed = view.ledger.reservations.ofQueue().filter(({ startsAtMs }) => startsAtMs !== undefined);
  if (timed.length === 0) return place;

  const demands = demandsOfJob(view, job);
  const isAhead = aheadOf(view, job);
  const isBehind = (demand: Demand): boolean =>
    timed.some((other) => isAhead(other) && willHaveRoom(demand, view.ledger.load(other.nodeId)));
  if (!demands.some(isBehind)) return place;
  return { ...place, stage: STAGES.backfill, timeLimitMs: Math.max(...demands.map(({ timeLimitMs }) => timeLimitMs)) };
}

/** How many allocations a batch job may start before its namespace's share has passed that of one of these. */
export function startsWithinShare(view: ClusterView, job: WaitingJob, others: readonly QueuePlace[]): number {
  const demands = demandsOfJob(view, job);
  if (sum(demands.map(({ group }) => group.Count)) <= 1) return Infinity;
  const isRival = ({ job: other, stage }: QueuePlace): boolean =>
    stage !== STAGES.exempt &&
    other.priority === job.priority &&
    other.namespace !== job.namespace &&
    (other.pool === job.pool || other.pool === ALL_POOLS || job.pool === ALL_POOLS);
  const lowest = others.filter(isRival).reduce((least, { share }) => Math.min(least, share), Infinity);
  if (lowest === Infinity) return Infinity;
  return Math.min(...demands.map((demand) => view.shares.startsToReach(job, demand, lowest)));
}

function demandsOfJob(view: ClusterView, job: WaitingJob): Demand[] {
  return [...view.demandsOf(view.job(job)?.versionId ?? 0).values()];
}
