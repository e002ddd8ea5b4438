// A cap holds a job back although a node may have room for it. Such a job reserves nothing, and holds up nobody else.
import type { Want } from "../../model/evaluation.ts";
import type { JobRef } from "../../model/job-record.ts";
import type { Cap } from "../../model/reasons.ts";
import type { Demand } from "../capacity/demand.ts";
import type { Draft } from "./draft.ts";
import type { ClusterView } from "./view.ts";

/** What the caps ask about one more allocation. */
export interface CapQuery {
  readonly demand: Demand;
  readonly kind: Want["kind"];
}

/** The cap that one more allocation would pass, on top of those that the draft adds. Null if there is none. */
export function capOnRequest(draft: Draft, query: CapQuery): Cap | null {
  const { view } = draft;
  return maxRunningOf(view, query.demand) ?? regionLimitOn(view, query, draft.addedCount + 1);
}

/** The cap that holds back what a waiting job wants, as things are now. It may err, though only towards null. */
export function capOnWant(view: ClusterView, want: Want): Cap | null {
  const demand = view.demandsOf(want.versionId).get(want.group);
  if (!demand) return null;
  // An evaluation collects finished children to get under the region's limit, so that holds only a job that has had one.
  return maxRunningOf(view, demand) ?? (want.capped ? regionLimitOn(view, { demand, kind: want.kind }, 1) : null);
}

/** Where this is equal, the same caps apply, whether or not any is set. */
export function capScope({ version: { namespace, spec } }: Demand): string {
  return JSON.stringify([namespace, spec.Dispatched ? spec.ParentID : ""]);
}

/** The jobs that have reserved room in the queue, and that a cap has come to hold since. */
export function cappedReservers(view: ClusterView): JobRef[] {
  return view.ledger.reservations
    .ofQueue()
    .filter(({ versionId, group }) => capOnWant(view, { versionId, group, kind: "new" }) !== null);
}

function regionLimitOn(view: ClusterView, { demand, kind }: CapQuery, allocations: number): Cap | null {
  const limit = view.allocationLimit(demand.version, allocations, kind !== "new");
  return limit === null ? null : { code: "region-limit", limit };
}

/** A child that runs is counted already, so nothing that it needs is held. */
function maxRunningOf(view: ClusterView, { version }: Demand): Cap | null {
  const { namespace, spec } = version;
  if (!spec.Dispatched || view.runningChildren.has(version)) return null;
  const parentRef = { namespace, jobId: spec.ParentID };
  const parent = view.job(parentRef);
  // The children of a parent that is gone keep the limit that they were dispatched under.
  const limit = (parent ? view.version(parent.versionId).spec : spec).ParameterizedJob?.MaxRunning;
  if (!limit || view.runningChildren.countOf(parentRef) < limit) return null;
  return { code: "max-running", parent: spec.ParentID, limit };
}
