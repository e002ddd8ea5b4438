// What the records say of a node, and of its allocations, when it falls silent and when it returns.

import { type Allocation, hasExited, isActive } from "../../model/allocation.ts";
import { toMs } from "../../model/job/duration.ts";
import type { Node } from "../../model/node.ts";
import { pollTimeoutMs } from "../../model/protocol/poll.ts";
import { conditionOf, dismissed, isHeld, isServing, reinstated, wasFoundHealthy } from "../../scheduler/index.ts";
import type { State } from "../state/state.ts";
import { saveAllocation } from "./allocations.ts";
import type { Context } from "./context.ts";
import { saveNode } from "./nodes.ts";

/** For a slow machine to act, and for a killed process to go. */
const STOP_MARGIN_MS = 2000;

const REPLACED_UNHEARD = { stopReason: { code: "replaced-while-silent" }, replacedUnheard: true } as const;

/** Whether its `disconnect` block gives its node time to come back. */
function outlastsSilence(state: State, alloc: Allocation): boolean {
  const { Disconnect } = state.demandOf(alloc).group;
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
  const { Disconnect, ShutdownDelay, Tasks } = state.demandOf(alloc).group;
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
  const present = { absence: undefined, stopsByMs: undefined };
  for (const alloc of [...state.allocationsOnNode(node.id)]) {
    if (alloc.absence && alloc.desired === "run") {
      saveAllocation(context, { ...alloc, ...present });
    } else if (!hasRebooted && isStillNeeded(state, alloc)) {
      const rival = membersOfSlot(state, alloc).find(({ role }) => role === "original");
      // A slot has one original, and one that is back is worth more than one that is still silent.
      if (rival) saveAllocation(context, dismissed(rival, REPLACED_UNHEARD));
      saveAllocation(context, reinstated({ ...alloc, ...present }));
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
  const members = membersOfSlot(state, alloc);
  const holder = members.find(({ role }) => role === "holder");
  if (!holder || members.some(({ role, absence }) => role === "original" && !absence)) return false;
  return conditionOf(holder) !== "finished" && !(isServing(holder) && wasFoundHealthy(holder));
}

function membersOfSlot(state: State, { namespace, jobId, group, index }: Allocation): Allocation[] {
  const siblings = [...state.allocationsOfJob({ namespace, jobId })];
  return siblings.filter((alloc) => alloc.role && alloc.group === group && alloc.index === index);
}
