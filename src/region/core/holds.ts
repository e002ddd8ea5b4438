import { type Cluster, DEFAULT_HOLD_TTLS, type Hold } from "../../model/cluster.ts";
import type { Node } from "../../model/node.ts";
import type { State } from "../state/state.ts";
import type { Context } from "./context.ts";
import { sameData } from "./same-data.ts";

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

/** Null for a node that says nothing of the link: it has long been gone, or was emptied to be switched off. */
function hasFallenSilent({ state, heartbeats, nowMs }: Context, node: Node, afterMs: number): boolean | null {
  if (!node.eligible && state.indexes.allocationsOnNode.get(node.id).size === 0) return null;
  if (node.hold) return true;
  const isReady = node.status === "ready";
  const silenceMs = isReady ? heartbeats.silenceMs(node.id, nowMs) : heartbeats.ttlMs + nowMs - node.statusUpdatedAtMs;
  if (silenceMs < afterMs) return false;
  const isOldNews = silenceMs >= 2 * heartbeats.ttlMs || nowMs - silenceMs < state.cluster().lastHoldEndedAtMs;
  return isOldNews ? null : true;
}

/** The links that have no hold yet and may be down, if a node counts as silent after `afterMs`. */
export function suspectedLinks(context: Context, afterMs: number): Link[] {
  const { state } = context;
  const held = state.cluster().holds.map((hold) => hold.datacenter);
  if (held.includes(null) || lengthOfHold(context) === 0) return [];

  const counts = { silent: 0, heard: 0 };
  const datacenters = { silent: new Set<string>(), heard: new Set<string>() };
  for (const node of state.all("node")) {
    const isSilent = hasFallenSilent(context, node, afterMs);
    if (isSilent === null) continue;
    const side = isSilent ? "silent" : "heard";
    counts[side]++;
    datacenters[side].add(node.datacenter);
  }
  if (counts.silent >= FEWEST_FOR_REGION && counts.silent > counts.heard) return [null];
  if (counts.heard === 0) return [];
  return [...datacenters.silent].filter((name) => !datacenters.heard.has(name) && !held.includes(name)).sort();
}

export function startHolds(context: Context, links: readonly Link[]): void {
  const { state, nowMs } = context;
  const leftMs = lengthOfHold(context);
  const started = links.map((datacenter) => ({ datacenter, startedAtMs: nowMs, endsAtMs: nowMs + leftMs, leftMs }));
  if (started.length === 0) return;
  // The region's hold takes in those of its datacenters.
  saveHolds(context, links.includes(null) ? started : [...state.cluster().holds, ...started]);
}

/** Whether any node is, or is about to be, under the hold. */
function hasSilentNodes({ state, heartbeats, nowMs }: Context, hold: Hold): boolean {
  for (const node of state.all("node")) {
    if (hold.datacenter !== null && hold.datacenter !== node.datacenter) continue;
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
  const running = reviewed.filter(({ endsAtMs }) => endsAtMs === null || endsAtMs > nowMs);
  const holds = running.filter((hold) => hasSilentNodes(context, hold));
  saveHolds(context, holds, running.length < reviewed.length ? { lastHoldEndedAtMs: nowMs } : {});

  const nextTimeOf = (endsAtMs: number, leftMs: number): number => endsAtMs - Math.max(0, leftMs - heartbeats.ttlMs);
  const times = holds.flatMap(({ endsAtMs, leftMs }) => (endsAtMs === null ? [] : [nextTimeOf(endsAtMs, leftMs)]));
  agenda.deadlines.set("holds:", times.length > 0 ? Math.min(...times) : null);
}

/** After the region has been away, for however long, each hold has as much left as it had before. */
export function resumeHolds(context: Context): void {
  const { state, nowMs } = context;
  const resumed = (hold: Hold): Hold => (hold.endsAtMs === null ? hold : { ...hold, endsAtMs: nowMs + hold.leftMs });
  saveHolds(context, state.cluster().holds.map(resumed));
}

export function endHolds(context: Context): void {
  if (context.state.cluster().holds.length > 0) saveHolds(context, [], { lastHoldEndedAtMs: context.nowMs });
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

function saveHolds({ state }: Context, holds: readonly Hold[], more: Partial<Cluster> = {}): void {
  if (!sameData(holds, state.cluster().holds)) state.put("cluster", { ...state.cluster(), ...more, holds });
}

/** Each node is let go of in a step of its own, so that no commit grows with the size of the region. */
export function followHolds({ state, agenda, nowMs }: Context): void {
  if (state.cluster().holds.length > 0) agenda.deadlines.set("holds:", nowMs);
  for (const node of state.all("node")) {
    if (node.hold && node.hold !== holdOver(state, node)) agenda.deadlines.set(`absence:${node.id}`, nowMs);
  }
}
