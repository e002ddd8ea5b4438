import { type Allocation, hasExited, isActive } from "../../model/allocation.ts";
import type { Drain, DrainWait, FormerNode, Node, NodeEvent } from "../../model/node.ts";
import type { Reason } from "../../model/reasons.ts";
import { sameData } from "../../model/same-data.ts";
import type { Unstamped } from "../../model/stamped.ts";
import { hasOnlyLastWork, isDrained, isStranded } from "../../scheduler/index.ts";
import type { State } from "../state/state.ts";
import { saveAllocation, settleAllocation } from "./allocations.ts";
import { plainPool } from "./built-ins.ts";
import { type Context, markDirty } from "./context.ts";
import { revokeNode } from "./revocations.ts";
import { settleVolumes } from "./volumes.ts";

const MAX_NODE_EVENTS = 10;
const MAX_DRAIN_WAITS = 20;

export function saveNode(
  { state, nowMs }: Context,
  node: Unstamped<Node>,
  message: string,
  subsystem: NodeEvent["subsystem"] = "Cluster",
): void {
  const events = [...node.events, { atMs: nowMs, subsystem, message }].slice(-MAX_NODE_EVENTS);
  state.put("node", { ...node, events });
}

/** Its allocations' claims go with it. Their slots are then filled again elsewhere. */
export function removeNode(context: Context, node: Node | FormerNode, { purged }: { purged: boolean }): void {
  const { state, nowMs } = context;
  state.delete("node", node.id);
  for (const alloc of [...state.allocationsOnNode(node.id)]) writeOff(context, alloc);
  context.heartbeats.forget(node.id);
  const { id, name, allowedPool, restoreId } = node;
  state.put("formerNode", { id, name, allowedPool, restoreId, purged, leftAtMs: nowMs });
  if (purged) revokeNode(context, node.id);
}

/** A restore keeps the nodes that joined since, whose pools it may lack, and leaves out those that were purged since. */
export function settleRestoredNodes(context: Context): void {
  const { state } = context;
  for (const { pool } of [...state.all("node")]) if (!state.pool(pool)) state.put("pool", plainPool(pool, ""));
  for (const alloc of [...state.all("allocation")]) if (!state.node(alloc.nodeId)) writeOff(context, alloc);
  const withVolumes = [...state.all("node")].filter(({ volumes }) => volumes).map(({ id }) => id);
  for (const nodeId of [...withVolumes, ...state.indexes.volumesOnNode.keys()]) settleVolumes(context, nodeId);
}

function writeOff(context: Context, alloc: Allocation): void {
  if (hasExited(alloc)) settleAllocation(context, alloc.id);
  else saveAllocation(context, { ...alloc, absence: "lost", stopsByMs: undefined, exitedAtMs: context.nowMs });
}

/** Draws the consequences for a node of what has happened to its allocations and volumes. */
export function settleNode(context: Context, nodeId: string): void {
  const { state, nowMs } = context;
  settleVolumes(context, nodeId);
  const node = state.node(nodeId);
  if (node?.drain) settleDrain(context, node, node.drain);

  const latest = state.node(nodeId);
  if (latest?.status !== "disconnected") return;
  if ([...state.allocationsOnNode(nodeId)].some((alloc) => alloc.absence === "unknown")) return;
  saveNode(context, { ...latest, status: "down", statusUpdatedAtMs: nowMs }, "Node did not reconnect in time");
}

function drainedAllocations(state: State, node: Node, drain: Drain): Allocation[] {
  return [...state.allocationsOnNode(node.id)].filter((alloc) => isDrained(alloc, drain));
}

function settleDrain(context: Context, node: Node, drain: Drain): void {
  const { state, agenda, nowMs } = context;
  const allocs = drainedAllocations(state, node, drain);
  if (hasOnlyLastWork(state, node.id)) {
    for (const alloc of allocs.filter(isActive)) markDirty(context, alloc, "node-drain", node.id);
  }

  const waits = new Map<string, DrainWait>();
  for (const alloc of allocs) {
    const reason = whyDrainWaits(node, alloc);
    if (!reason) continue;
    const { namespace, jobId, group } = alloc;
    const isStuck = isActive(alloc) && (isStranded(alloc) || node.status !== "ready");
    const wait = { work: { namespace, jobId, group }, reason, isStuck };
    // The stuck ones sort first.
    waits.set(JSON.stringify([!isStuck, wait]), wait);
  }
  const drainWaits = [...waits.keys()]
    .sort()
    .slice(0, MAX_DRAIN_WAITS)
    .flatMap((key) => waits.get(key) ?? []);
  if (waits.size === 0) agenda.deadlines.set(`drain:${node.id}`, nowMs);
  else if (!sameData(drainWaits, node.drainWaits)) state.put("node", { ...node, drainWaits });
}

/** This is a step of its own, as the `nomad` CLI waits for an index later than that of the order to drain. */
export function completeDrain(context: Context, nodeId: string): void {
  const { state, nowMs } = context;
  const node = state.node(nodeId);
  if (!node?.drain || drainedAllocations(state, node, node.drain).some((alloc) => whyDrainWaits(node, alloc))) return;
  const lastDrain = node.lastDrain && { ...node.lastDrain, status: "complete" as const, updatedAtMs: nowMs };
  saveNode(context, { ...node, drain: null, drainWaits: undefined, lastDrain }, "Node drain complete", "Drain");
}

function whyDrainWaits(node: Node, alloc: Allocation): Reason | null {
  if (node.status !== "ready") {
    // It would run on if the node came back, so the drain is not over until its slot has moved.
    return isActive(alloc) ? { code: "silent-unreplaced" } : null;
  }
  if (hasExited(alloc)) return alloc.upload === "wanted" ? { code: "uploading" } : null;
  return isActive(alloc) ? (alloc.drainWait ?? { code: "about-to-move" }) : { code: "stopping" };
}
