// Which room a waiting job reserves.

import { type Allocation, isActive } from "../../model/allocation.ts";
import { sum } from "../../model/counts.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { QueueReservation } from "../../model/reservation.ts";
import { resourcesNeeded } from "../capacity/claims.ts";
import { claimsBeyond } from "../capacity/device-room.ts";
import type { NodeLoad } from "../capacity/node-load.ts";
import { amountsBy, amountsOn, type Resources } from "../capacity/resources.ts";
import { hasRoom } from "../capacity/room.ts";
import { isSharedClaim } from "../capacity/volume-room.ts";
import type { Draft } from "./draft.ts";
import { fits } from "./fit.ts";
import { openingsOfGang } from "./gang-layout.ts";
import {
  chooseOpenings,
  isTimed,
  lastOf,
  neighboursOf,
  type Opening,
  soonestFirst,
  type WaitingGroup,
  willHaveRoom,
} from "./openings.ts";
import { compareNodes } from "./score.ts";

/** For a group whose allocations may start one by one, and for the nodes on which a job was overtaken. */
const MAX_OPENINGS_PER_GROUP = 100;

/** For one group on one node. */
export type WantedRoom = Pick<
  QueueReservation,
  "versionId" | "group" | "nodeId" | "count" | "amounts" | "claims" | "startsAtMs"
>;

export interface Wait {
  readonly groups: readonly WaitingGroup[];
  /** They start all at once, or not at all. */
  readonly isGang: boolean;
  /** The index at which it began to reserve. Undefined if that is now. */
  readonly since: number | undefined;
}

/** On these nodes. */
export function wantedRoom(draft: Draft, wait: Wait, loads: readonly NodeLoad[]): WantedRoom[] {
  const { isGang, since } = wait;
  const groups = withinQuota(draft, wait.groups, isGang);
  const chosen = isGang
    ? openingsOfGang(draft, groups, loads)
    : groups.flatMap((group) => openingsOfGroup(draft, group, loads));
  const overtaken = since === undefined ? [] : overtakenOpenings(draft, chosen, loads, since);

  const byNode = new Map<string, [Opening, ...Opening[]]>();
  for (const opening of [...chosen, ...overtaken]) {
    const key = `${opening.load.node.id} ${opening.demand.version.id} ${opening.demand.group.Name}`;
    if (!byNode.get(key)?.push(opening)) byNode.set(key, [opening]);
  }
  const startsAtMs = lastOf(chosen);
  return Array.from(byNode.values(), (openings) =>
    isGang ? inFull(openings, startsAtMs) : beyondNextExit(draft, openings),
  );
}

/** False if the next exit will do for its job. That room then goes to whoever is first in the queue at the time. */
export function keepsRoom({ amounts, claims }: Resources): boolean {
  return !claims.every(isSharedClaim) || Object.values(amounts).some((amount) => amount > 0);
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

/** On each node, the room that comes free first. That is for several allocations only if their time is known. */
function openingsOfGroup(draft: Draft, { demand, indexes }: WaitingGroup, loads: readonly NodeLoad[]): Opening[] {
  return chooseOpenings([{ demand, indexes: indexes.slice(0, MAX_OPENINGS_PER_GROUP) }], {
    loads,
    neighbours: neighboursOf(draft),
    takesFurther: (chosen, further) => isTimed(chosen.atMs) && further.atMs === chosen.atMs,
    compare: soonestFirst,
  });
}

/**
 * Nobody knows when work without a time limit will end. So a job that waits for some also reserves each node that would
 * have room for it, but for work that has passed it. It is not passed a second time where that has delayed it.
 */
function overtakenOpenings(
  draft: Draft,
  chosen: readonly Opening[],
  loads: readonly NodeLoad[],
  since: number,
): Opening[] {
  const { ledger } = draft;
  const hasPassed = (alloc: Allocation): boolean =>
    alloc.createIndex > since && JOB_TYPES[alloc.jobType].takesTurns && !draft.isOwn(alloc);
  const untimed = new Map(chosen.filter(({ atMs }) => atMs === Infinity).map((opening) => [opening.demand, opening]));

  return [...untimed.values()].flatMap((opening) => {
    const { demand, index } = opening;
    const options = { index, neighbours: neighboursOf(draft) };
    const taken = new Set(chosen.filter((other) => other.demand === demand).map(({ load }) => load.node.id));
    return loads
      .filter(({ node }) => !taken.has(node.id) && [...draft.view.allocationsOnNode(node.id)].some(hasPassed))
      .filter((load) => willHaveRoom(demand, load, index) && fits(demand, load.node, options))
      .filter(({ node }) => hasRoom(demand, ledger.loadWithout(node, hasPassed), index))
      .sort((a, b) => compareNodes(a.node, b.node))
      .slice(0, MAX_OPENINGS_PER_GROUP)
      .map((load) => ({ ...opening, load }));
  });
}

/** All that these openings, which are on one node, need. */
function inFull(openings: readonly [Opening, ...Opening[]], atMs: number): WantedRoom {
  const [{ demand, load }] = openings;
  const each = openings.map((opening) => resourcesNeeded(demand, opening.index, opening.load));
  return {
    versionId: demand.version.id,
    group: demand.group.Name,
    nodeId: load.node.id,
    count: each.length,
    amounts: amountsBy((name) => (each[0]?.amounts[name] ?? 0) * each.length),
    claims: each.flatMap(({ claims }) => claims),
    startsAtMs: isTimed(atMs) ? atMs : undefined,
  };
}

/**
 * Some batch work on the node has to end first, which frees at least the least that any holds. So only the rest has to be
 * kept. Where there is a rest and time limits say when it is needed, reserving all from that time lets more work pass.
 */
function beyondNextExit(draft: Draft, openings: readonly [Opening, ...Opening[]]): WantedRoom {
  const [{ atMs, load }] = openings;
  const all = inFull(openings, atMs);
  if (atMs === 0) return all;
  const batch = draft
    .allocationsOnNode(load.node.id)
    .filter((alloc) => isActive(alloc) && JOB_TYPES[alloc.jobType].runsToCompletion);
  const ending = batch.map((alloc) => amountsOn(load.node, draft.view.demandOf(alloc).amounts));
  const amounts = amountsBy((name) => {
    const freed = ending.reduce((least, held) => Math.min(least, held[name]), ending[0]?.[name] ?? 0);
    return Math.max(0, (all.amounts[name] ?? 0) - freed);
  });
  const rest = { ...all, amounts, claims: claimsBeyond(all.claims, batch), startsAtMs: undefined };
  return isTimed(atMs) && keepsRoom(rest) ? all : rest;
}
