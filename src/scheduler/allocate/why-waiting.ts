// A waiting job is evaluated only when that could help it, so the reason that it stored may be out of date.
import { sum } from "../../model/counts.ts";
import { causeOf, type Want } from "../../model/evaluation.ts";
import { takesNewWork } from "../../model/node.ts";
import type { Reason } from "../../model/reasons.ts";
import { hasRoom, hasRoomBeside } from "../capacity/room.ts";
import { yieldedToBy } from "./backfill.ts";
import { capOnWant, ROUNDING, turnsLeft } from "./caps.ts";
import { fits } from "./fit.ts";
import type { Queue, WaitingJob } from "./queue.ts";
import { QuotaCheck } from "./quota-check.ts";
import type { ClusterView } from "./view.ts";

/** Why it waits, as things are now. */
export function whyWaiting(view: ClusterView, queue: Queue, job: WaitingJob): Reason {
  const [cap] = job.wants.flatMap((want) => capOnWant(view, want) ?? []);
  if (cap) return cap;
  // Once a cap has eased, only the first in the line has looked for room.
  const witness = job.wants.some(({ capped }) => capped) ? queue.firstInLineOf(job) : job;
  const [failure] = Object.values(queue.blockedEvaluation(witness)?.failures ?? {});
  const stored: Reason = failure ? causeOf(failure) : { code: "group-wants-it" };
  const isKeptOff = stored.code === "nodes-ruled-out" && job.wants.some((want) => isKeptOffRoom(view, want));
  return isKeptOff ? { code: "reserved-for-queue" } : stored;
}

/** Those of the jobs, which are in order, that their caps would let start beside all that run and all those ahead. */
export function withinCaps(view: ClusterView, jobs: readonly WaitingJob[]): WaitingJob[] {
  /** By cap, the part of what it has left that the jobs so far take. */
  const taken = new Map<string, number>();
  return jobs.filter((job) => {
    const parts = partsOfCaps(view, job).map(([cap, part]) => [cap, part + (taken.get(cap) ?? 0)] as const);
    if (parts.some(([, part]) => part > 1 + ROUNDING)) return false;
    for (const [cap, part] of parts) taken.set(cap, part);
    return true;
  });
}

function partsOfCaps(view: ClusterView, job: WaitingJob): [cap: string, part: number][] {
  const record = view.job(job);
  const demands = job.wants.flatMap(({ versionId, group }) => view.demandsOf(versionId).get(group) ?? []);
  const [first] = demands;
  if (!record || !first) return [];
  const check = new QuotaCheck(view, job);
  const queuedIn = new Map(Object.entries(record.summary).map(([group, { queued }]) => [group, queued]));
  const ofQuota = demands.map((demand) => (queuedIn.get(demand.group.Name) || 1) / check.headroom(demand).count);
  return [
    [`children ${job.namespace}/${record.parentId}`, 1 / turnsLeft(view, first).count],
    [`quota ${view.quotaOf(job.namespace)?.name}`, sum(ofQuota)],
  ];
}

/** Whether some node has room for it, but for what jobs ahead of it have reserved. */
function isKeptOffRoom(view: ClusterView, { kind, versionId, group }: Want): boolean {
  const { ledger } = view;
  const demand = view.demandsOf(versionId).get(group);
  if (!demand || kind !== "new") return false;
  const yieldsTo = yieldedToBy(view, demand, view.nowMs);
  const nodeIds = new Set(ledger.reservations.ofQueue().map(({ nodeId }) => nodeId));
  return [...nodeIds].some((nodeId) => {
    const load = ledger.load(nodeId);
    if (!load || !takesNewWork(load.node) || !hasRoom(demand, load) || !fits(demand, load.node, {})) return false;
    return !hasRoomBeside(demand, load, ledger.reservations.on(nodeId).filter(yieldsTo));
  });
}
