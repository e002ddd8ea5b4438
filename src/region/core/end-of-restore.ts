// When the region has waited long enough for its nodes after a restore, and what it then lets go on.

import type { Allocation } from "../../model/allocation.ts";
import { longestRetryMs } from "../../model/protocol/poll.ts";
import { slotKeyOf, stopped } from "../../scheduler/index.ts";
import type { State } from "../state/state.ts";
import { saveAllocation } from "./allocations.ts";
import { type Context, markDirty } from "./context.ts";
import { hasReachedNode, STOPPED_SINCE } from "./declared.ts";
import { isWithheld, lacksWorkAfter } from "./restore.ts";

const RETRY_MARGIN_MS = 2000;
/** By then a node that is silent is down. One that is not, and has declared nothing, has an agent too old to. */
const PATIENCE_TTLS = 2;
const REVIEW_EVERY_MS = 1000;

export function reviewRestore(context: Context): void {
  const { state, agenda, heartbeats, nowMs } = context;
  const { restore, ...cluster } = state.cluster();
  if (!restore?.awaitsNodes) return;
  // Nodes that joined after the snapshot are not in the records until they try again.
  const allHaveTriedMs = heartbeats.returnedAtMs + longestRetryMs(heartbeats.ttlMs) + RETRY_MARGIN_MS;
  if (nowMs < allHaveTriedMs) {
    agenda.deadlines.set("restore:", allHaveTriedMs);
    return;
  }
  if (mayHearMore(context, restore.id)) {
    // With every node silent there is nothing to schedule, and the first to return brings this back.
    if (state.indexes.readyNodes > 0) agenda.deadlines.set("restore:", nowMs + REVIEW_EVERY_MS);
    return;
  }

  for (const node of [...state.all("node")].filter(({ restoreId }) => restoreId !== restore.id)) {
    state.put("node", { ...node, undeclaredAfterIndex: lacksWorkAfter(node, restore) });
  }
  for (const job of state.all("job")) markDirty(context, job, "scheduled");
  for (const alloc of [...state.all("allocation")].filter((each) => isWithheld(state, each))) {
    // Writing it wakes its node.
    if (wouldMissLaterDisk(state, alloc)) saveAllocation(context, stopped(alloc, STOPPED_SINCE));
    else state.put("allocation", alloc);
  }
  state.put("cluster", { ...cluster, restore: { ...restore, awaitsNodes: false } });
}

/** It has yet to start, and a later allocation has left its slot a disk. Only a new placement can be given that. */
function wouldMissLaterDisk(state: State, alloc: Allocation): boolean {
  if (alloc.role !== "holder" || alloc.absence || hasReachedNode(alloc) || !state.demandOf(alloc).sticky) return false;
  const isOfSlot = (other: Allocation): boolean => other.group === alloc.group && slotKeyOf(other) === slotKeyOf(alloc);
  return [...state.allocationsOfJob(alloc)].some(
    (other) => other.leftSlotDisk && other.createdAtMs > alloc.createdAtMs && isOfSlot(other),
  );
}

function mayHearMore({ state, heartbeats, nowMs }: Context, restoreId: string): boolean {
  const { ttlMs, returnedAtMs } = heartbeats;
  for (const node of state.all("node")) {
    if (node.restoreId === restoreId) continue;
    const patienceEndsMs = Math.max(returnedAtMs, node.statusUpdatedAtMs) + PATIENCE_TTLS * ttlMs;
    if (node.hold || (node.status === "ready" && nowMs < patienceEndsMs)) return true;
  }
  return false;
}
