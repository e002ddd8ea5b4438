import { DEFAULT_HOLD_TTLS, type Hold } from "../../model/cluster.ts";
import type { Node } from "../../model/node.ts";
import { sameData } from "../../model/same-data.ts";
import type { State } from "../state/state.ts";
import type { Context } from "./context.ts";

/** A datacenter's name, or null for the whole region. */
type Link = Hold["datacenter"];

const FEWEST_FOR_REGION = 2;

export function lengthOfHold({ state, heartbeats }: Context): number {
  return state.cluster().holdMs ?? DEFAULT_HOLD_TTLS * heartbeats.ttlMs;
}

export function holdOver(state: State, { datacenter }: Node): Node["hold"] {
  const { holds } = state.cluster();
  if (holds.some((hold) => hold.datacenter === null)) return "region";
  return holds.some((hold) => hold.datacenter === datacenter) ? "datacenter" : undefined;
}

function covers(hold: Hold, node: Node): boolean {
  return hold.datacenter === null || hold.datacenter === node.datacenter;
}

/**
 * What a node says about its link, if it counts as silent after `afterMs`. One that is `held` has a hold for its
 * silence already. One that has long been gone, or was emptied to be switched off, says `nothing`.
 */
function evidenceOf(context: Context, node: Node, afterMs: number): "heard" | "silent" | "held" | "nothing" {
  const { state, heartbeats, nowMs } = context;
  if (!node.eligible && state.indexes.allocationsOnNode.get(node.id).size === 0) return "nothing";
  if (node.hold) return "held";
  const isReady = node.status === "ready";
  const silenceMs = isReady ? heartbeats.silenceMs(node.id, nowMs) : heartbeats.ttlMs + nowMs - node.statusUpdatedAtMs;
  if (silenceMs < afterMs) return "heard";

  const { holds, endedHoldBeganAtMs } = state.cluster();
  const heardAtMs = nowMs - silenceMs;
  if (silenceMs >= 2 * heartbeats.ttlMs || heardAtMs < endedHoldBeganAtMs) return "nothing";
  return holds.some((hold) => covers(hold, node) && heardAtMs < hold.startedAtMs) ? "held" : "silent";
}

/** The links that may have gone down, for the first time or again. */
export function suspectedLinks(context: Context, afterMs: number): Link[] {
  const { state } = context;
  if (lengthOfHold(context) === 0) return [];
  const datacenters = { heard: [] as string[], silent: [] as string[], held: [] as string[], nothing: [] as string[] };
  for (const node of state.all("node")) datacenters[evidenceOf(context, node, afterMs)].push(node.datacenter);
  const { heard, silent, held } = datacenters;

  const isRegionHeld = state.cluster().holds.some((hold) => hold.datacenter === null);
  const missed = isRegionHeld ? silent.length : silent.length + held.length;
  if (silent.length > 0 && missed >= FEWEST_FOR_REGION && missed > heard.length) return [null];
  if (isRegionHeld || heard.length === 0) return [];
  const linked = new Set(heard);
  return [...new Set(silent)].filter((name) => !linked.has(name)).sort();
}

/** A link that has a hold gets a new one, of the whole length. The region's takes in those of its datacenters. */
export function startHolds(context: Context, links: readonly Link[]): void {
  const { state, nowMs } = context;
  const leftMs = lengthOfHold(context);
  const started = links.map((datacenter) => ({ datacenter, startedAtMs: nowMs, endsAtMs: nowMs + leftMs, leftMs }));
  const others = state.cluster().holds.filter((hold) => !links.includes(hold.datacenter) && !links.includes(null));
  saveHolds(context, [...others, ...started]);
}

/** Whether any node is, or is about to be, under the hold. */
function hasSilentNodes({ state, heartbeats, nowMs }: Context, hold: Hold): boolean {
  for (const node of state.all("node")) {
    if (!covers(hold, node)) continue;
    if (node.hold) return true;
    if (node.status === "ready" && nowMs - heartbeats.silenceMs(node.id, nowMs) < hold.startedAtMs) return true;
  }
  return false;
}

function withClock({ state, heartbeats, nowMs }: Context, hold: Hold): Hold {
  if (state.indexes.readyNodes === 0) return { ...hold, endsAtMs: null };
  if (hold.endsAtMs === null) return { ...hold, endsAtMs: nowMs + hold.leftMs };
  const leftMs = hold.endsAtMs - nowMs;
  return leftMs <= hold.leftMs - heartbeats.ttlMs ? { ...hold, leftMs } : hold;
}

/** Runs, stops and ends the holds' clocks. */
export function reviewHolds(context: Context): void {
  const { state, agenda, heartbeats, nowMs } = context;
  const reviewed = state.cluster().holds.map((hold) => withClock(context, hold));
  const ended = reviewed.filter(({ endsAtMs }) => endsAtMs !== null && endsAtMs <= nowMs);
  const holds = reviewed.filter((hold) => !ended.includes(hold) && hasSilentNodes(context, hold));
  saveHolds(context, holds, ended);

  const nextTimeOf = (endsAtMs: number, leftMs: number): number => endsAtMs - Math.max(0, leftMs - heartbeats.ttlMs);
  const times = holds.flatMap(({ endsAtMs, leftMs }) => (endsAtMs === null ? [] : [nextTimeOf(endsAtMs, leftMs)]));
  agenda.deadlines.set("holds:", times.length > 0 ? Math.min(...times) : null);
}

/** Gives each hold back the time for which the region was away. After a restart, that is not known. */
export function resumeHolds(context: Context, awayMs: number | null): void {
  const { state, nowMs } = context;
  const resumed = (hold: Hold): Hold => {
    if (hold.endsAtMs === null) return hold;
    return { ...hold, endsAtMs: awayMs === null ? nowMs + hold.leftMs : hold.endsAtMs + awayMs };
  };
  saveHolds(context, state.cluster().holds.map(resumed));
}

export function endHolds(context: Context): void {
  saveHolds(context, [], context.state.cluster().holds);
}

/** Holds that are under way get longer or shorter by the difference. */
export function setLengthOfHolds(context: Context, holdMs: number | null): void {
  const { state } = context;
  const beforeMs = lengthOfHold(context);
  state.put("cluster", { ...state.cluster(), holdMs });
  if (holdMs === 0) {
    endHolds(context);
    return;
  }
  const moreMs = lengthOfHold(context) - beforeMs;
  const adjusted = ({ endsAtMs, leftMs, ...hold }: Hold): Hold => ({
    ...hold,
    endsAtMs: endsAtMs === null ? null : endsAtMs + moreMs,
    leftMs: Math.max(0, leftMs + moreMs),
  });
  saveHolds(context, state.cluster().holds.map(adjusted));
}

function saveHolds({ state }: Context, holds: readonly Hold[], ended: readonly Hold[] = []): void {
  const cluster = state.cluster();
  const endedHoldBeganAtMs = Math.max(cluster.endedHoldBeganAtMs, ...ended.map(({ startedAtMs }) => startedAtMs));
  if (!sameData(holds, cluster.holds)) state.put("cluster", { ...cluster, holds, endedHoldBeganAtMs });
}

/** Each node is let go of in a step of its own, so that no commit grows with the size of the region. */
export function followHolds({ state, agenda, nowMs }: Context): void {
  if (state.cluster().holds.length > 0) agenda.deadlines.set("holds:", nowMs);
  for (const node of state.all("node")) {
    if (node.hold && node.hold !== holdOver(state, node)) agenda.deadlines.set(`absence:${node.id}`, nowMs);
  }
}
