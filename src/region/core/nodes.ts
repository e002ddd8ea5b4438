import { type Allocation, hasExited, isActive } from "../../model/allocation.ts";
import type { Drain, FormerNode, Node, NodeEvent } from "../../model/node.ts";
import type { Unstamped } from "../../model/stamped.ts";
import { hasForegroundWork, isDrained } from "../../scheduler/reconcile/departure.ts";
import type { State } from "../state/state.ts";
import { saveAllocation, settleAllocation } from "./allocations.ts";
import { plainPool } from "./built-ins.ts";
import { type Context, markDirty } from "./context.ts";
import { revokeNode } from "./revocations.ts";
import { sameData } from "./same-data.ts";

const MAX_NODE_EVENTS = 10;
const MAX_DRAIN_NOTES = 20;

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
}

function writeOff(context: Context, alloc: Allocation): void {
  if (hasExited(alloc)) settleAllocation(context, alloc.id);
  else saveAllocation(context, { ...alloc, absence: "lost", stopsByMs: undefined, exitedAtMs: context.nowMs });
}

/** Draws the consequences for a node of what has happened to its allocations. */
export function settleNode(context: Context, nodeId: string): void {
  const { state, nowMs } = context;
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
  if (!hasForegroundWork(state, node.id)) {
    for (const alloc of allocs.filter(isActive)) markDirty(context, alloc, "node-drain", node.id);
  }

  const notes = new Set<string>();
  const stuckNotes = new Set<string>();
  const namespaces = new Set<string>();
  for (const alloc of allocs) {
    const cause = whyDrainWaits(node, alloc);
    if (!cause) continue;
    const note = `${alloc.jobId}.${alloc.group}: ${cause}`;
    notes.add(note);
    if (isActive(alloc) && (alloc.stranded || node.status !== "ready")) stuckNotes.add(note);
    namespaces.add(alloc.namespace);
  }
  const waitingFor = [...notes].sort().slice(0, MAX_DRAIN_NOTES);
  const noted = { ...drain, waitingFor, waitingIn: [...namespaces].sort(), stuckOn: [...stuckNotes].sort()[0] };
  if (notes.size === 0) agenda.deadlines.set(`drain:${node.id}`, nowMs);
  else if (!sameData(noted, drain)) state.put("node", { ...node, drain: noted });
}

/** This is a step of its own, as the `nomad` CLI waits for an index later than that of the order to drain. */
export function completeDrain(context: Context, nodeId: string): void {
  const { state, nowMs } = context;
  const node = state.node(nodeId);
  if (!node?.drain || drainedAllocations(state, node, node.drain).some((alloc) => whyDrainWaits(node, alloc))) return;
  const lastDrain = node.lastDrain && { ...node.lastDrain, status: "complete" as const, updatedAtMs: nowMs };
  saveNode(context, { ...node, drain: null, lastDrain }, "Node drain complete", "Drain");
}

function whyDrainWaits(node: Node, alloc: Allocation): string | null {
  if (node.status !== "ready") {
    // It would run on if the node came back, so the drain is not over until its slot has moved.
    return isActive(alloc) ? "its node is silent, and it has not been replaced yet" : null;
  }
  if (hasExited(alloc)) return alloc.upload === "wanted" ? "its disk is being uploaded" : null;
  return isActive(alloc) ? (alloc.drainWait ?? "it is about to move") : "it is stopping";
}
