// Finds nodes for all of a gang at once. No quick method finds every layout that exists, so it tries a few.
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { Demand } from "../capacity/demand.ts";
import { type NodeLoad, withReserved } from "../capacity/node-load.ts";
import { yieldedToBy } from "./backfill.ts";
import type { Draft } from "./draft.ts";
import {
  chooseOpenings,
  isTimed,
  lastOf,
  neighboursOf,
  type Opening,
  type OpeningSearch,
  soonestFirst,
  type WaitingGroup,
  willHaveRoom,
} from "./openings.ts";
import { victimTest } from "./preempt.ts";

/** By group name, the id of a node for each of its waiting slots. */
export type GangLayout = ReadonlyMap<string, readonly string[]>;

/**
 * The soonest that it has room whole, or none if it never could. Where that time is known, it takes the nodes that come
 * free last before it, and leaves the idle ones to others.
 */
export function openingsOfGang(draft: Draft, groups: readonly WaitingGroup[], loads: readonly NodeLoad[]): Opening[] {
  const soonest = whole(draft, groups, loads, soonestFirst);
  const startsAtMs = lastOf(soonest);
  if (!isTimed(startsAtMs)) return soonest;
  const rank = ({ atMs }: Opening): number => (atMs <= startsAtMs ? atMs : -1);
  const latest = whole(draft, groups, loads, (a, b) => rank(b) - rank(a));
  return latest.length > 0 && lastOf(latest) <= startsAtMs ? latest : soonest;
}

/** A layout that it can have now, where ranking the nodes for one allocation at a time has found none. */
export function layoutNow(draft: Draft, groups: readonly WaitingGroup[], nowMs: number): GangLayout | undefined {
  const { view, ledger } = draft;
  const [first] = groups;
  if (!first || JOB_TYPES[first.demand.version.spec.Type].onEveryNode) return undefined;
  // One group's allocations are alike, so none of them can take a node that another needs.
  if (groups.length === 1 && first.demand.distinct.length < 2) return undefined;
  const yieldsTo = groups.map(({ demand }) => yieldedToBy(view, demand, nowMs));
  const unreserved = (load: NodeLoad): NodeLoad =>
    withReserved(
      load,
      ledger.reservations.on(load.node.id).filter((other) => yieldsTo.some((test) => test(other))),
    );
  const asItStays = (load: NodeLoad): NodeLoad => ({ ...load, lasting: load.committed });
  const loads = Array.from(ledger.loads(), unreserved);
  const isVictim = victimTest(view, first.demand);

  const tries = [
    // This is how it reserves, so it can always take what it has reserved.
    () => loads,
    () => loads.map(asItStays),
    () => (isVictim ? loads.map(({ node }) => asItStays(unreserved(ledger.loadWithout(node, isVictim)))) : []),
  ];
  for (const loadsToTry of tries) {
    const openings = whole(draft, groups, loadsToTry(), soonestFirst);
    if (openings.length === 0 || lastOf(openings) > 0) continue;
    const nodeIdsOf = (name: string): string[] =>
      openings.filter(({ demand }) => demand.group.Name === name).map(({ load }) => load.node.id);
    return new Map(groups.map(({ demand: { group } }) => [group.Name, nodeIdsOf(group.Name)]));
  }
  return undefined;
}

/** A group that could go anywhere must not take the only nodes that another can use. */
export function hardestFirst(groups: readonly WaitingGroup[], loads: readonly NodeLoad[]): readonly WaitingGroup[] {
  if (groups.length === 1) return groups;
  const counted = groups.map((group) => ({
    group,
    nodes: loads.filter((load) => willHaveRoom(group.demand, load)).length,
  }));
  return counted.sort((a, b) => a.nodes - b.nodes || largestFirst(a.group, b.group)).map(({ group }) => group);
}

/** An opening for every slot, or none. */
function whole(
  draft: Draft,
  groups: readonly WaitingGroup[],
  loads: readonly NodeLoad[],
  compare: OpeningSearch["compare"],
): Opening[] {
  const hardest = hardestFirst(groups, loads);
  const orders = groups.length > 1 ? [hardest, groups.toSorted(largestFirst), hardest.toReversed()] : [groups];
  for (const order of orders) {
    for (const fit of groups.length > 1 ? [1, -1] : [1]) {
      const openings = chooseOpenings(order, {
        loads,
        neighbours: neighboursOf(draft),
        takesFurther: () => true,
        compare: (a, b) => compare(a, b) || fit * (roomOn(a) - roomOn(b)),
      });
      if (openings.length === groups.flatMap(({ indexes }) => indexes).length) return openings;
    }
  }
  return [];
}

function largestFirst(a: WaitingGroup, b: WaitingGroup): number {
  const size = ({ amounts }: Demand): number => amounts.memory + amounts.cpu;
  return size(b.demand) - size(a.demand);
}

/** In allocations of its group, by the resource that runs out first, once all batch work there has ended. */
function roomOn({ demand: { amounts }, load: { usable, lasting } }: Opening): number {
  const times = (name: "memory" | "cpu" | "cores"): number =>
    amounts[name] > 0 ? (usable[name] - lasting.amounts[name]) / amounts[name] : Infinity;
  return Math.min(times("memory"), times("cpu"), times("cores"));
}
