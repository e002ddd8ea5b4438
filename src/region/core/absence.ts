// What the records say of a node, and of its allocations, when it falls silent and when it returns.

import { type Allocation, hasExited, isActive } from "../../model/allocation.ts";
import { toMs } from "../../model/job/duration.ts";
import type { Node } from "../../model/node.ts";
import { pollTimeoutMs } from "../../model/protocol/poll.ts";
import { demandOf } from "../../scheduler/placement/demand.ts";
import { isHeld } from "../../scheduler/silence.ts";
import { conditionOf, isServing, isSound } from "../../scheduler/slot.ts";
import type { State } from "../state/state.ts";
import { saveAllocation } from "./allocations.ts";
import type { Context } from "./context.ts";
import { saveNode } from "./nodes.ts";

/** For a slow machine to act, and for a killed process to go. */
const STOP_MARGIN_MS = 2000;

/** Whether its `disconnect` block gives its node time to come back. */
function outlastsSilence(state: State, alloc: Allocation): boolean {
  const { Disconnect } = demandOf(state.version(alloc.versionId), alloc.group).group;
  return isActive(alloc) && Disconnect !== null && (Disconnect.LostAfter > 0 || !Disconnect.Replace);
}

/** A silent node's tasks may well be running, so its allocations keep their claims until it says otherwise. */
export function markSilent(context: Context, node: Node): void {
  const { state, nowMs } = context;
  let isAwaited = false;
  for (const alloc of [...state.allocationsOnNode(node.id)]) {
    if (hasExited(alloc) || alloc.absence) continue;
    const outlasts = outlastsSilence(state, alloc);
    const absence = outlasts || (isActive(alloc) && isHeld(state, alloc, node.hold)) ? "unknown" : "lost";
    isAwaited ||= outlasts;
    saveAllocation(context, { ...alloc, absence, absentSinceMs: nowMs, stopsByMs: stopsByMs(context, alloc) });
  }
  const status = isAwaited ? "disconnected" : "down";
  const company = node.hold === "region" ? "most of the region" : "its whole datacenter";
  const message = `Node heartbeat missed${node.hold ? `, as by ${company}, so its work is held` : ""}`;
  saveNode(context, { ...node, status, statusUpdatedAtMs: nowMs }, message);
}

/** The latest time at which an agent that is cut off now has stopped the allocation by itself, if it does that. */
function stopsByMs({ state, heartbeats, nowMs }: Context, alloc: Allocation): number | undefined {
  const { Disconnect, ShutdownDelay, Tasks } = demandOf(state.version(alloc.versionId), alloc.group).group;
  if (!Disconnect?.StopOnClientAfter) return undefined;
  // The agent may have sent one more poll just as its last was answered, and learns of the cut only when that times out.
  const noticeMs = pollTimeoutMs(heartbeats.ttlMs) - heartbeats.ttlMs / 2 + STOP_MARGIN_MS;
  // At worst its tasks stop one after another.
  const stoppingNs = Tasks.reduce((sum, task) => sum + task.ShutdownDelay + task.KillTimeout, ShutdownDelay);
  return nowMs + noticeMs + toMs(Disconnect.StopOnClientAfter + stoppingNs);
}

/** A node that returns keeps whatever was not replaced while it was away, and whatever its replacement cannot yet do without. */
export function markReturned(context: Context, node: Node, { hasRebooted = false } = {}): void {
  const { state } = context;
  const present = { absence: undefined, stopsByMs: undefined, replacedUnheard: undefined };
  for (const alloc of [...state.allocationsOnNode(node.id)]) {
    if (alloc.absence && alloc.desired === "run") {
      saveAllocation(context, { ...alloc, ...present });
    } else if (!hasRebooted && isStillNeeded(state, alloc)) {
      const rival = seatedWith(state, alloc).find(({ role }) => role === "original");
      if (rival) giveUpSeat(context, rival);
      saveAllocation(context, { ...alloc, ...present, desired: "run", stopReason: undefined, role: "original" });
    } else if (alloc.replacedUnheard) {
      saveAllocation(context, { ...alloc, replacedUnheard: undefined });
    }
  }
  const message = node.status === "disconnected" ? "Node reconnected" : "Node reregistered by heartbeat";
  saveNode(context, { ...node, status: "ready", statusUpdatedAtMs: context.nowMs, hold: undefined }, message);
}

/** Whether it was replaced unheard, and its slot has nothing healthy or finished. The scheduler then chooses between them. */
export function isStillNeeded(state: State, alloc: Allocation): boolean {
  if (!alloc.replacedUnheard || hasExited(alloc)) return false;
  const seated = seatedWith(state, alloc);
  const holder = seated.find(({ role }) => role === "holder");
  if (!holder || seated.some(({ role, absence }) => role === "original" && !absence)) return false;
  return conditionOf(holder) !== "finished" && !(isServing(holder) && isSound(holder));
}

function seatedWith(state: State, { namespace, jobId, group, index }: Allocation): Allocation[] {
  const siblings = [...state.allocationsOfJob({ namespace, jobId })];
  return siblings.filter((alloc) => alloc.role && alloc.group === group && alloc.index === index);
}

/** A slot has room for one original, and one that is back is worth more than one that is still silent. */
function giveUpSeat(context: Context, original: Allocation): void {
  const order = { desired: "stop", stopReason: "it was replaced while its node was silent" } as const;
  saveAllocation(context, { ...original, ...order, role: undefined, absence: "lost", replacedUnheard: true });
}
