// A cap holds a job back although a node may have room for it. Such a job reserves nothing, and holds up nobody else.
import { hasExited } from "../../model/allocation.ts";
import { sum } from "../../model/counts.ts";
import type { Want } from "../../model/evaluation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import type { Cap } from "../../model/reasons.ts";
import type { Demand } from "../capacity/demand.ts";
import { slotName } from "../capacity/quota-usage.ts";
import { queueReservationsOf } from "./backfill.ts";
import type { Draft } from "./draft.ts";
import { type Headroom, QuotaCheck, UNLIMITED } from "./quota-check.ts";
import type { ClusterView } from "./view.ts";

/** By so much, parts of a cap that fill it exactly may add up to more than the whole. */
export const ROUNDING = 1e-9;

/** What the caps ask about one more allocation. */
export interface CapQuery {
  readonly demand: Demand;
  readonly kind: Want["kind"];
  readonly index: number;
  readonly only?: string;
}

/** The cap that one more allocation would pass, on top of those that the draft adds. Null if there is none. */
export function capOnRequest(draft: Draft, query: CapQuery): Cap | null {
  const { view } = draft;
  const { demand, index, only } = query;
  const slot = slotName(demand.group.Name, index, JOB_TYPES[demand.version.spec.Type].onEveryNode ? only : undefined);
  return (
    ifExhausted(turnsLeft(view, demand)) ??
    ifExhausted(draft.quota.headroom(demand, slot)) ??
    regionLimitOn(view, query, draft.addedCount + 1)
  );
}

/** The cap that holds back what a waiting job wants, as things are now. It may err, though only towards null. */
export function capOnWant(view: ClusterView, want: Want): Cap | null {
  const demand = view.demandsOf(want.versionId).get(want.group);
  if (!demand) return null;
  const { version } = demand;
  // What a replacement asks of a quota depends on its slot.
  const asksInFull = want.kind === "new" || holdsNothing(view, version);
  const cap =
    ifExhausted(turnsLeft(view, demand)) ??
    (asksInFull ? ifExhausted(new QuotaCheck(view, version).headroom(demand)) : null);
  // An evaluation may itself free memory, so the region's budget holds only a job that has had one.
  return cap ?? (want.capped ? regionLimitOn(view, { demand, kind: want.kind }, 1) : null);
}

/** It is batch work with nothing on any node, so what it waits for is like new work, even if that is a retry. */
export function holdsNothing(view: ClusterView, job: JobRef): boolean {
  for (const alloc of view.allocationsOfJob(job)) {
    if (!hasExited(alloc) || !JOB_TYPES[alloc.jobType].runsToCompletion) return false;
  }
  return true;
}

/** Where this is equal, the same caps apply, whether or not any is set. */
export function capScope({ version: { namespace, spec } }: Demand): string {
  return JSON.stringify([namespace, spec.Dispatched ? spec.ParentID : ""]);
}

/** The jobs that have reserved more room in the queue than their caps now let them use. */
export function cappedReservers(view: ClusterView): JobRef[] {
  const { reservations } = view.ledger;
  const jobs = new Map(reservations.ofQueue().map((reservation) => [jobKey(reservation), reservation]));
  return [...jobs.values()].filter((job) => {
    const quota = new QuotaCheck(view, job);
    const parts = queueReservationsOf(view, job).map(({ versionId, group, count }) => {
      const demand = view.demandsOf(versionId).get(group);
      if (!demand) return 0;
      return turnsLeft(view, demand).count < 1 ? Infinity : count / quota.headroom(demand).count;
    });
    return sum(parts) > 1 + ROUNDING;
  });
}

function ifExhausted({ count, cap }: Headroom): Cap | null {
  return count < 1 ? cap : null;
}

function regionLimitOn(
  view: ClusterView,
  { demand, kind }: Pick<CapQuery, "demand" | "kind">,
  allocations: number,
): Cap | null {
  const limit = view.allocationLimit(demand, allocations, kind !== "new");
  return limit === null ? null : { code: "region-limit", limit };
}

/** How many more children its parent's `max_running` allows. One that runs is counted already, so it is never held. */
export function turnsLeft(view: ClusterView, { version }: Demand): Headroom {
  const { namespace, spec } = version;
  if (!spec.Dispatched || view.runningChildren.has(version)) return UNLIMITED;
  const parentRef = { namespace, jobId: spec.ParentID };
  const parent = view.job(parentRef);
  // The children of a parent that is gone keep the limit that they were dispatched under.
  const limit = (parent ? view.version(parent.versionId).spec : spec).ParameterizedJob?.MaxRunning;
  if (!limit) return UNLIMITED;
  const count = Math.max(0, limit - view.runningChildren.countOf(parentRef));
  return { count, cap: { code: "max-running", parent: spec.ParentID, limit } };
}
