// The order in which waiting jobs are offered room.
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { Demand } from "../capacity/demand.ts";
import { aheadOf, queueReservationsOf } from "./backfill.ts";
import { willHaveRoom } from "./openings.ts";
import { compareWaiting, type WaitingJob } from "./queue.ts";
import { keepsRoom } from "./queue-reservations.ts";
import type { ClusterView } from "./view.ts";

/** Within one priority: a job that room is being kept for, the others in order, and those that could only backfill. */
const STAGES = { reserved: 0, inOrder: 1, backfill: 2 } as const;

export interface Turn {
  readonly job: WaitingJob;
  readonly stage: (typeof STAGES)[keyof typeof STAGES];
  readonly share: number;
  /** The shortest is the likeliest to fit in before a reservation's time. It is 0 at the other stages. */
  readonly timeLimitMs: number;
}

/** Negative if `a` comes first. */
export function compareTurns(a: Turn, b: Turn): number {
  return (
    b.job.priority - a.job.priority ||
    a.stage - b.stage ||
    a.share - b.share ||
    Number(a.timeLimitMs > b.timeLimitMs) - Number(a.timeLimitMs < b.timeLimitMs) ||
    compareWaiting(a.job, b.job)
  );
}

/** Where it stands in the queue. Of this, only its namespace's share is not stored. */
export function turnOf(view: ClusterView, job: WaitingJob): Turn {
  const stage = queueReservationsOf(view, job).some(keepsRoom) ? STAGES.reserved : STAGES.inOrder;
  return { job, stage, share: view.shares.shareOf(job, view.nowMs), timeLimitMs: 0 };
}

/** As `turnOf`, but behind a reservation that has a time, the shortest job comes first. It is never earlier. */
export function turnToBackfill(view: ClusterView, job: WaitingJob): Turn {
  const turn = turnOf(view, job);
  const timed = view.ledger.reservations.ofQueue().filter(({ startsAtMs }) => startsAtMs !== undefined);
  if (turn.stage === STAGES.reserved || timed.length === 0) return turn;

  const demands = job.wants.flatMap(({ versionId, group }) => view.demandsOf(versionId).get(group) ?? []);
  const isAhead = aheadOf(view, job);
  const isBehind = (demand: Demand): boolean =>
    JOB_TYPES[demand.version.spec.Type].takesTurns &&
    timed.some((other) => isAhead(other) && willHaveRoom(demand, view.ledger.load(other.nodeId)));
  if (!demands.some(isBehind)) return turn;
  return { ...turn, stage: STAGES.backfill, timeLimitMs: Math.max(...demands.map(({ timeLimitMs }) => timeLimitMs)) };
}
