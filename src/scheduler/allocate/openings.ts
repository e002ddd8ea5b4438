// Where and when waiting allocations will have room, as the batch work that holds it now comes to an end.

import TinyQueue from "tinyqueue";
import { isActive } from "../../model/allocation.ts";
import { sum } from "../../model/counts.ts";
import { takesNewWork } from "../../model/node.ts";
import { resourcesNeeded } from "../capacity/claims.ts";
import { type Demand, hasVolumePerSlot } from "../capacity/demand.ts";
import { devicesLacking } from "../capacity/device-room.ts";
import { type NodeLoad, withLasting } from "../capacity/node-load.ts";
import { amountsOn, DIMENSION_NAMES, Total } from "../capacity/resources.ts";
import { freeAmount, hasRoom } from "../capacity/room.ts";
import type { Draft } from "./draft.ts";
import { fits } from "./fit.ts";
import { Neighbours } from "./neighbours.ts";
import { compareNodes } from "./score.ts";

/** The slots of one group that have no place. */
export interface WaitingGroup {
  readonly demand: Demand;
  readonly indexes: readonly number[];
}

export interface Opening {
  readonly demand: Demand;
  readonly index: number;
  /** With the openings that were chosen there before it. */
  readonly load: NodeLoad;
  /** 0 if there is room now, and Infinity if it takes the end of work that has no time limit. */
  readonly atMs: number;
  /** How far the node is from having room: the parts of what is needed that it lacks, added up. */
  readonly lacking: number;
}

export interface OpeningSearch {
  readonly loads: readonly NodeLoad[];
  /** The job's allocations. Those that are chosen are added. */
  readonly neighbours: Neighbours;
  /** Whether a node that has been chosen may be chosen again, for its `further` opening. */
  readonly takesFurther: (chosen: Opening, further: Opening) => boolean;
  readonly compare: (a: Opening, b: Opening) => number;
}

/** It counts only on the room that batch work holds, since a service may never end. */
export function willHaveRoom(demand: Demand, load: NodeLoad | undefined, index?: number): boolean {
  if (!load || !takesNewWork(load.node)) return false;
  return hasRoom(demand, { ...load, committed: load.lasting }, index) && fits(demand, load.node, { index });
}

export function soonestFirst(a: Opening, b: Opening): number {
  return Number(a.atMs > b.atMs) - Number(a.atMs < b.atMs) || a.lacking - b.lacking;
}

/** An opening for each waiting slot, group after group. A slot that could never have one is left out. */
export function chooseOpenings(groups: readonly WaitingGroup[], search: OpeningSearch): Opening[] {
  const { loads, neighbours, takesFurther, compare } = search;
  const promised = new Map<string, NodeLoad>();
  const chosen: Opening[] = [];

  for (const { demand, indexes } of groups) {
    const usable = loads.filter((load) => willHaveRoom(demand, load));
    const openingsFor = (index: number): TinyQueue<Opening> => {
      const all = usable.flatMap((load) => openingOn(demand, promised.get(load.node.id) ?? load, index) ?? []);
      return new TinyQueue(all, (a, b) => compare(a, b) || compareNodes(a.load.node, b.load.node));
    };
    let openings: TinyQueue<Opening> | undefined;
    for (const index of indexes) {
      if (!openings || hasVolumePerSlot(demand)) openings = openingsFor(index);
      let best = openings.pop();
      while (best && !fits(demand, best.load.node, { index, neighbours })) best = openings.pop();
      if (!best) continue;

      const { node } = best.load;
      const load = withLasting(best.load, resourcesNeeded(demand, index, best.load));
      chosen.push({ ...best, index });
      neighbours.add(demand.distinct, node);
      promised.set(node.id, load);
      const further = openingOn(demand, load, index);
      if (further && takesFurther(best, further)) openings.push(further);
    }
  }
  return chosen;
}

/** When the last of them opens. */
export function lastOf(openings: readonly Opening[]): number {
  return openings.reduce((last, { atMs }) => Math.max(last, atMs), 0);
}

/** Whether an opening's time is one that time limits have given. */
export function isTimed(atMs: number): boolean {
  return atMs > 0 && atMs < Infinity;
}

/** Where a job's allocations are now. */
export function neighboursOf(draft: Draft): Neighbours {
  const { view } = draft;
  const neighbours = new Neighbours();
  for (const alloc of draft.allocationsOfJob()) {
    const node = isActive(alloc) && !alloc.absence ? view.node(alloc.nodeId) : undefined;
    if (node) neighbours.add(view.demandOf(alloc).distinct, node);
  }
  return neighbours;
}

function openingOn(demand: Demand, load: NodeLoad, index: number): Opening | null {
  if (hasRoom(demand, load, index)) return { demand, index, load, atMs: 0, lacking: 0 };
  if (!hasRoom(demand, { ...load, committed: load.lasting }, index)) return null;

  const later = { ...load, committed: new Total(load.committed) };
  const last = load.endings.find((ending) => {
    later.committed.add(ending, -1);
    return hasRoom(demand, later, index);
  });
  const needed = amountsOn(load.node, demand.amounts);
  const ofAmounts = sum(
    DIMENSION_NAMES.map((name) => Math.max(0, needed[name] - freeAmount(load, name)) / (needed[name] || 1)),
  );
  const lacking = ofAmounts + devicesLacking(demand.requirements.devices, load);
  return { demand, index, load, atMs: last?.atMs ?? Infinity, lacking };
}
