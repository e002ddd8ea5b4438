// The first batch job or gang in the queue reserves room, so that a stream of smaller jobs cannot starve it.

import { type Allocation, isActive } from "../../model/allocation.ts";
import { sum } from "../../model/counts.ts";
import type { Job } from "../../model/job/job.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { QueueReservation } from "../../model/reservation.ts";
import { sameData } from "../../model/same-data.ts";
import { resourcesNeeded } from "../capacity/claims.ts";
import type { Demand } from "../capacity/demand.ts";
import type { NodeLoad } from "../capacity/node-load.ts";
import { amountsBy, amountsOn, DIMENSION_NAMES, type Resources } from "../capacity/resources.ts";
import { hasRoom } from "../capacity/room.ts";
import { aheadOf, queueReservationsOf } from "./backfill.ts";
import type { Draft } from "./draft.ts";
import { fits } from "./fit.ts";
import { Neighbours } from "./neighbours.ts";
import { chooseOpenings, type Opening, type OpeningSearch, type WaitingGroup, willHaveRoom } from "./openings.ts";
import { compareNodes } from "./score.ts";
import type { ClusterView } from "./view.ts";

/** For a group whose allocations may start one by one, and for the nodes on which a job was overtaken. */
const MAX_NODES_PER_GROUP = 100;

export interface Wait {
  readonly groups: readonly WaitingGroup[];
  /** They start all at once, or not at all. */
  readonly isGang: boolean;
  /** The region's index. */
  readonly index: number;
}

type Wanted = Pick<QueueReservation, "versionId" | "group" | "nodeId" | "count" | "amounts" | "claims" | "startsAtMs">;

export function reservesRoom({ Type, AllAtOnce }: Job): boolean {
  return JOB_TYPES[Type].takesTurns || (AllAtOnce && !JOB_TYPES[Type].onEveryNode);
}

/** Whether a waiting job might change its reservations because of this node. */
export function mightReserve(view: ClusterView, demand: Demand, load: NodeLoad): boolean {
  return reservesRoom(demand.version.spec) && willHaveRoom(demand, load) && mayReserve(view, demand);
}

/**
 * Makes the job's reservations those that it needs as things stand. With nothing waiting, that is none. True if a gang has
 * just found nodes that hold all of it now, which its next plan will try first.
 */
export function reserveWhileWaiting(draft: Draft, { groups, isGang, index }: Wait): boolean {
  const { view, ledger } = draft;
  const held = queueReservationsOf(view, draft.job);
  const since = held[0]?.since ?? index;
  const isFirst = groups.some(({ demand }) => reservesRoom(demand.version.spec) && mayReserve(view, demand));
  if (!isFirst && held.length === 0) return false;
  const chosen = isFirst ? openingsFor(draft, withinQuota(draft, groups, isGang), isGang) : [];
  // A job that has only now begun to reserve has not been passed.
  const openings = since < index ? [...chosen, ...overtakenOpenings(draft, chosen, since)] : chosen;
  const startsAtMs = lastOf(chosen);
  const missing = summed(openings.map((each) => (isGang ? wantedInFull(each, startsAtMs) : wantedAlone(draft, each))));

  for (const reservation of held) {
    const key = keyOf(reservation);
    if (isMetBy(reservation, missing.get(key))) missing.delete(key);
    else draft.release(reservation);
  }
  const { namespace, jobId } = draft.job;
  for (const wanted of missing.values()) {
    const turn = ledger.reservations.nextTurn;
    draft.reserve({ purpose: "queue", turn, namespace, jobId, since, createIndex: 0, modifyIndex: 0, ...wanted });
  }
  return isGang && startsAtMs === 0 && missing.size > 0;
}

/** The nodes that a gang has reserved for a group, each as often as it has room for an allocation there. */
export function reservedNodeIds(view: ClusterView, { version, group }: Demand): string[] {
  return queueReservationsOf(view, version)
    .filter((reservation) => reservation.group === group.Name)
    .flatMap(({ nodeId, count }) => Array.from({ length: count }, () => nodeId));
}

/** It has begun to, or no job ahead of it has reserved a node that it could use. One in another pool is not in its way. */
function mayReserve(view: ClusterView, demand: Demand): boolean {
  const { ledger } = view;
  if (queueReservationsOf(view, demand.version).length > 0) return true;
  const isAhead = aheadOf(view, demand.version);
  return !ledger.reservations
    .ofQueue()
    .some((other) => isAhead(other) && willHaveRoom(demand, ledger.load(other.nodeId)));
}

/** It reserves no more than its quota would let it use, and a gang nothing unless that is all of it. */
function withinQuota({ quota }: Draft, groups: readonly WaitingGroup[], isGang: boolean): readonly WaitingGroup[] {
  if (!isGang) {
    return groups.map(({ demand, indexes }) => ({
      demand,
      indexes: indexes.slice(0, Math.max(1, quota.headroom(demand).count)),
    }));
  }
  const parts = groups.map(({ demand, indexes }) => indexes.length / (quota.headroom(demand).count + 1));
  return sum(parts) < 1 ? groups : [];
}

function openingsFor(draft: Draft, groups: readonly WaitingGroup[], isGang: boolean): Opening[] {
  const loads = [...draft.ledger.loads()];
  const newSearch = (): OpeningSearch => ({ loads, neighbours: neighboursOf(draft), together: isGang });
  if (isGang) return openingsOfGang(groups, newSearch);
  return groups.flatMap(({ demand, indexes }) =>
    chooseOpenings([{ demand, indexes: indexes.slice(0, MAX_NODES_PER_GROUP) }], newSearch()),
  );
}

/** None if it could never fit whole. It takes the nodes that come free last before its start, and leaves the idle ones to others. */
function openingsOfGang(groups: readonly WaitingGroup[], newSearch: () => OpeningSearch): Opening[] {
  const soonest = chooseOpenings(groups, newSearch());
  if (soonest.length < groups.flatMap(({ indexes }) => indexes).length) return [];
  const startsAtMs = lastOf(soonest);
  if (!isTimed(startsAtMs)) return soonest;

  const rank = ({ atMs }: Opening): number => (atMs <= startsAtMs ? atMs : -1);
  const latest = chooseOpenings(groups, { ...newSearch(), compare: (a, b) => rank(b) - rank(a) });
  return latest.length === soonest.length && lastOf(latest) <= startsAtMs ? latest : soonest;
}

/**
 * Nobody knows when work without a time limit will end. So a job that waits for some also reserves each node that would
 * have room for it, but for work that has passed it. It is not passed a second time where that has delayed it.
 */
function overtakenOpenings(draft: Draft, chosen: readonly Opening[], since: number): Opening[] {
  const { ledger } = draft;
  const hasPassed = (alloc: Allocation): boolean =>
    alloc.createIndex > since && JOB_TYPES[alloc.jobType].takesTurns && !draft.isOwn(alloc);
  const untimed = new Map(chosen.filter(({ atMs }) => atMs === Infinity).map((opening) => [opening.demand, opening]));

  return [...untimed.values()].flatMap((opening) => {
    const { demand, index } = opening;
    const options = { index, neighbours: neighboursOf(draft) };
    const taken = new Set(chosen.filter((other) => other.demand === demand).map(({ load }) => load.node.id));
    return [...ledger.loads()]
      .filter(({ node }) => !taken.has(node.id) && [...draft.view.allocationsOnNode(node.id)].some(hasPassed))
      .filter((load) => willHaveRoom(demand, load, index) && fits(demand, load.node, options))
      .filter(({ node }) => hasRoom(demand, ledger.loadWithout(node, hasPassed), index))
      .sort((a, b) => compareNodes(a.node, b.node))
      .slice(0, MAX_NODES_PER_GROUP)
      .map((load) => ({ ...opening, load }));
  });
}

function wantedInFull({ demand, index, load: { node } }: Opening, atMs: number): Wanted {
  const { amounts, claims } = resourcesNeeded(demand, index, node);
  const startsAtMs = isTimed(atMs) ? atMs : undefined;
  return {
    versionId: demand.version.id,
    group: demand.group.Name,
    nodeId: node.id,
    count: 1,
    amounts,
    claims,
    startsAtMs,
  };
}

/** Some batch work there has to end first, which frees at least the least that any holds. Later work may use the rest. */
function wantedAlone(draft: Draft, opening: Opening): Wanted {
  const { node } = opening.load;
  const inFull = wantedInFull(opening, opening.atMs);
  if (opening.atMs === 0) return inFull;
  const ending = draft
    .allocationsOnNode(node.id)
    .filter((alloc) => isActive(alloc) && JOB_TYPES[alloc.jobType].runsToCompletion)
    .map((alloc) => amountsOn(node, draft.view.demandOf(alloc).amounts));
  const amounts = amountsBy((name) => {
    const freed = ending.reduce((least, held) => Math.min(least, held[name]), ending[0]?.[name] ?? 0);
    return Math.max(0, (inFull.amounts[name] ?? 0) - freed);
  });
  const beyondNextExit = { ...inFull, amounts, startsAtMs: undefined };
  return isTimed(opening.atMs) && keepsRoom(beyondNextExit) ? inFull : beyondNextExit;
}

/** False if the next exit will do for its job. That room then goes to whoever is first in the queue at the time. */
export function keepsRoom({ amounts, claims }: Resources): boolean {
  return claims.length > 0 || Object.values(amounts).some((amount) => amount > 0);
}

/** One for each group on each node. */
function summed(each: readonly Wanted[]): Map<string, Wanted> {
  const sums = new Map<string, Wanted>();
  for (const wanted of each) {
    const key = keyOf(wanted);
    const known = sums.get(key);
    sums.set(key, known ? plus(known, wanted) : wanted);
  }
  return sums;
}

function plus(a: Wanted, b: Wanted): Wanted {
  const amounts = amountsBy((name) => (a.amounts[name] ?? 0) + (b.amounts[name] ?? 0));
  return { ...a, count: a.count + b.count, amounts, claims: [...a.claims, ...b.claims] };
}

function keyOf({ nodeId, versionId, group }: Wanted): string {
  return `${nodeId} ${versionId} ${group}`;
}

function isMetBy(held: QueueReservation, wanted: Wanted | undefined): boolean {
  if (held.count !== wanted?.count || held.startsAtMs !== wanted.startsAtMs) return false;
  return (
    DIMENSION_NAMES.every((name) => held.amounts[name] === wanted.amounts[name]) && sameData(held.claims, wanted.claims)
  );
}

function neighboursOf(draft: Draft): Neighbours {
  const { view } = draft;
  const neighbours = new Neighbours();
  for (const alloc of draft.allocationsOfJob()) {
    const node = isActive(alloc) && !alloc.absence ? view.node(alloc.nodeId) : undefined;
    if (node) neighbours.add(view.demandOf(alloc).distinct, node);
  }
  return neighbours;
}

function lastOf(openings: readonly Opening[]): number {
  return openings.reduce((last, { atMs }) => Math.max(last, atMs), 0);
}

function isTimed(atMs: number): boolean {
  return atMs > 0 && atMs < Infinity;
}
