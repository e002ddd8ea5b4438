// The first batch job or gang in the queue reserves room, so that a stream of smaller jobs cannot starve it.

import type { Job } from "../../model/job/job.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { QueueReservation } from "../../model/reservation.ts";
import { sameData } from "../../model/same-data.ts";
import type { Demand } from "../capacity/demand.ts";
import type { NodeLoad } from "../capacity/node-load.ts";
import { DIMENSION_NAMES } from "../capacity/resources.ts";
import { aheadOf, queueReservationsOf } from "./backfill.ts";
import type { Draft } from "./draft.ts";
import { willHaveRoom } from "./openings.ts";
import type { ClusterView } from "./view.ts";
import { type Wait, type WantedRoom, wantedRoom } from "./wanted-room.ts";

export interface Occasion {
  /** The region's. */
  readonly index: number;
  /** The job is evaluated because its turn in the queue has come. */
  readonly wasWoken: boolean;
}

/** Whether a waiting job might change its reservations because of this node. */
export function mightReserve(view: ClusterView, demand: Demand, load: NodeLoad): boolean {
  if (!isOfReservingType(demand.version.spec) || !willHaveRoom(demand, load)) return false;
  if (queueReservationsOf(view, demand.version).length > 0) return true;
  return !rivalsOf(view, [demand]).some((rival) => willHaveRoom(rival, load));
}

/** Makes the job's reservations those that it needs as things stand. With nothing waiting, none. */
export function reserveWhileWaiting(draft: Draft, wait: Omit<Wait, "since">, { index, wasWoken }: Occasion): void {
  const { view, ledger } = draft;
  const held = queueReservationsOf(view, draft.job);
  const since = held[0]?.since;
  const missing = new Map(roomInItsTurn(draft, { ...wait, since }, wasWoken).map((wanted) => [keyOf(wanted), wanted]));

  for (const reservation of held) {
    const key = keyOf(reservation);
    if (isMetBy(reservation, missing.get(key))) missing.delete(key);
    else draft.release(reservation);
  }
  const { namespace, jobId } = draft.job;
  for (const wanted of missing.values()) {
    const stamps = { turn: ledger.reservations.nextTurn, since: since ?? index, createIndex: 0, modifyIndex: 0 };
    draft.reserve({ purpose: "queue", namespace, jobId, ...stamps, ...wanted });
  }
}

function isOfReservingType({ Type, AllAtOnce }: Job): boolean {
  return JOB_TYPES[Type].takesTurns || (AllAtOnce && !JOB_TYPES[Type].onEveryNode);
}

/**
 * It reserves on the nodes where it is first: those that no rival could use. A job that has begun to reserve goes on
 * wherever it can, and so does a gang that is first on only some of the nodes that it needs.
 */
function roomInItsTurn(draft: Draft, wait: Wait, wasWoken: boolean): WantedRoom[] {
  const demands = wait.groups.map(({ demand }) => demand);
  if (!demands.some(({ version }) => isOfReservingType(version.spec))) return [];
  const loads = [...draft.ledger.loads()];
  const rivals = rivalsOf(draft.view, demands);
  if (rivals.length === 0) return wantedRoom(draft, wait, loads);
  // An older job may be first on the same nodes, and learn so only when room is next offered there.
  if (wait.since === undefined && !wasWoken) return [];

  const isUsableBy = (some: readonly Demand[], load: NodeLoad): boolean =>
    some.some((each) => willHaveRoom(each, load));
  const uncontested = loads.filter((load) => !isUsableBy(rivals, load) && isUsableBy(demands, load));
  const wanted = uncontested.length > 0 ? wantedRoom(draft, wait, uncontested) : [];
  const goesOn = wait.since !== undefined || (wait.isGang && uncontested.length > 0);
  return wanted.length === 0 && goesOn ? wantedRoom(draft, wait, loads) : wanted;
}

/** The groups of the jobs ahead that have reserved a node which one of these, of one job, could use. */
function rivalsOf(view: ClusterView, demands: readonly Demand[]): Demand[] {
  const { ledger } = view;
  const [first] = demands;
  const isAhead = first && aheadOf(view, first.version);
  const rivals = new Set<Demand>();
  for (const other of ledger.reservations.ofQueue()) {
    const rival = view.demandsOf(other.versionId).get(other.group);
    if (!rival || rivals.has(rival) || !isAhead?.(other)) continue;
    if (demands.some((demand) => willHaveRoom(demand, ledger.load(other.nodeId)))) rivals.add(rival);
  }
  return [...rivals];
}

function keyOf({ nodeId, versionId, group }: WantedRoom): string {
  return `${nodeId} ${versionId} ${group}`;
}

function isMetBy(held: QueueReservation, wanted: WantedRoom | undefined): boolean {
  if (held.count !== wanted?.count || held.startsAtMs !== wanted.startsAtMs) return false;
  return (
    DIMENSION_NAMES.every((name) => held.amounts[name] === wanted.amounts[name]) && sameData(held.claims, wanted.claims)
  );
}
