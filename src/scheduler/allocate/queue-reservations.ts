// The first batch job in the queue reserves room, so that a stream of smaller ones cannot starve it.
import { type Allocation, isActive } from "../../model/allocation.ts";
import { sum } from "../../model/counts.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { jobKey } from "../../model/job-record.ts";
import { takesNewWork } from "../../model/node.ts";
import type { QueueReservation, Reservation } from "../../model/reservation.ts";
import { resourcesNeeded } from "../capacity/claims.ts";
import type { Demand } from "../capacity/demand.ts";
import type { Ledger } from "../capacity/ledger.ts";
import type { NodeLoad } from "../capacity/node-load.ts";
import { amountsBy, amountsOn, DIMENSION_NAMES } from "../capacity/resources.ts";
import { freeAmount, hasRoom } from "../capacity/room.ts";
import type { Draft } from "./draft.ts";
import { type FitOptions, fits } from "./fit.ts";
import { comparePlaces, type Place } from "./queue.ts";
import { compareNodes } from "./score.ts";
import { type ClusterView, priorityOf } from "./view.ts";

const MAX_NODES_PER_GROUP = 100;

/** One group of a batch job that has allocations with no place. */
export interface WaitingGroup {
  readonly demand: Demand;
  readonly place: Place;
  readonly unplaced: number;
  readonly options: FitOptions;
}

/** Whether a reservation is that of a job which is ahead in the queue. */
export function isAhead(view: ClusterView, reservation: Reservation, place: Place): boolean {
  if (reservation.purpose !== "queue") return false;
  return comparePlaces({ priority: priorityOf(view, reservation), arrival: reservation.arrival }, place) < 0;
}

/**
 * Keeps the group's reservations that can still come true, and makes those that it lacks: one node for each allocation,
 * the nearest to having room first. Gives them all.
 */
export function reserveWhileWaiting(draft: Draft, waiting: WaitingGroup): QueueReservation[] {
  const { view, ledger } = draft;
  const { demand, unplaced } = waiting;
  const held = reservationsOf(ledger, demand).filter(({ nodeId }) => willHaveRoom(waiting, ledger.load(nodeId)));
  if (held.length >= MAX_NODES_PER_GROUP || (held.length === 0 && !isFirst(view, waiting))) return held;

  const nearestFirst = [...ledger.loads()]
    .filter((load) => isUnreserved(held, load) && willHaveRoom(waiting, load))
    .map((load) => ({ load, lacking: shareLacking(demand, load) }))
    .sort((a, b) => a.lacking - b.lacking || compareNodes(a.load.node, b.load.node))
    .map(({ load }) => load);
  const missing = unplaced - held.length;
  const chosen = nearestFirst.filter(
    (load, position) => position < missing || isOvertaken(ledger, waiting, held, load),
  );
  return [...held, ...chosen.slice(0, MAX_NODES_PER_GROUP - held.length).map((load) => reserve(draft, waiting, load))];
}

/** Whether `reserveWhileWaiting` might reserve this node. */
export function mightReserve(view: ClusterView, waiting: WaitingGroup, load: NodeLoad): boolean {
  if (!JOB_TYPES[waiting.demand.version.spec.Type].takesTurns || !willHaveRoom(waiting, load)) return false;
  const held = reservationsOf(view.ledger, waiting.demand);
  if (held.length === 0) return isFirst(view, waiting);
  if (held.length >= MAX_NODES_PER_GROUP || !isUnreserved(held, load)) return false;
  return held.length < waiting.unplaced || isOvertaken(view.ledger, waiting, held, load);
}

function reservationsOf(ledger: Ledger, { version, group }: Demand): QueueReservation[] {
  return ledger.reservations
    .ofJob(version)
    .filter((reservation) => reservation.purpose === "queue")
    .filter((reservation) => reservation.group === group.Name && reservation.versionId === version.id);
}

function isUnreserved(held: readonly Reservation[], { node }: NodeLoad): boolean {
  return held.every(({ nodeId }) => nodeId !== node.id);
}

/** It counts only on the room that batch work holds, since a service may never end. */
function willHaveRoom({ demand, options }: WaitingGroup, load: NodeLoad | undefined): boolean {
  if (!load || !takesNewWork(load.node)) return false;
  return hasRoom(demand, { ...load, committed: load.lasting }, options.index) && fits(demand, load.node, options);
}

/** Among the jobs that could use the same nodes. One that waits in another pool stands in nobody's way. */
function isFirst(view: ClusterView, waiting: WaitingGroup): boolean {
  const { ledger } = view;
  const isInTheWay = (reservation: Reservation): boolean =>
    isAhead(view, reservation, waiting.place) && willHaveRoom(waiting, ledger.load(reservation.nodeId));
  return !ledger.reservations.ofQueue().some(isInTheWay);
}

/**
 * Whether it would have room on the node, but for work that has passed it since it first reserved. Nobody knows when
 * the work on its reserved nodes will end, so it is not passed a second time where that has delayed it.
 */
function isOvertaken(ledger: Ledger, waiting: WaitingGroup, held: readonly Reservation[], { node }: NodeLoad): boolean {
  const [first] = held;
  if (!first) return false;
  const hasPassed = (alloc: Allocation): boolean =>
    alloc.createIndex > first.createIndex && JOB_TYPES[alloc.jobType].takesTurns && jobKey(alloc) !== jobKey(first);
  return hasRoom(waiting.demand, ledger.loadWithout(node, hasPassed), waiting.options.index);
}

function shareLacking(demand: Demand, load: NodeLoad): number {
  const needed = amountsOn(load.node, demand.amounts);
  return sum(DIMENSION_NAMES.map((name) => Math.max(0, needed[name] - freeAmount(load, name)) / (needed[name] || 1)));
}

function reserve(draft: Draft, { demand, place, options }: WaitingGroup, { node }: NodeLoad): QueueReservation {
  const { view, ledger } = draft;
  const { amounts, claims } = resourcesNeeded(demand, options.index ?? 0, node);
  const ending = draft
    .allocationsOnNode(node.id)
    .filter((alloc) => isActive(alloc) && JOB_TYPES[alloc.jobType].runsToCompletion)
    .map((alloc) => amountsOn(node, view.demandOf(alloc).amounts));
  // One of those has to end first, and will free at least the least that any holds. Later work may use the rest.
  const stillNeeded = amountsBy((name) => {
    const freed = ending.reduce((least, held) => Math.min(least, held[name]), ending[0]?.[name] ?? 0);
    return Math.max(0, (amounts[name] ?? 0) - freed);
  });

  const reservation: QueueReservation = {
    purpose: "queue",
    turn: ledger.reservations.nextTurn,
    namespace: demand.version.namespace,
    jobId: demand.version.jobId,
    versionId: demand.version.id,
    group: demand.group.Name,
    arrival: place.arrival,
    nodeId: node.id,
    amounts: stillNeeded,
    claims,
    createIndex: 0,
    modifyIndex: 0,
  };
  draft.reserve(reservation);
  return reservation;
}
