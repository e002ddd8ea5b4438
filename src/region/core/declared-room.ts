// What was placed on a node before it declared its batch work may have been promised the room that this work holds.
import { type Allocation, hasExited, isActive } from "../../model/allocation.ts";
import type { Node } from "../../model/node.ts";
import { hasRoomFor, holdsAs, needsWhatIsStopping, resourcesOf, stopped } from "../../scheduler/index.ts";
import { saveAllocation } from "./allocations.ts";
import type { Context } from "./context.ts";
import { hasReachedNode } from "./declared.ts";

/** Those that the node already has come first, as they fitted beside its other work. */
function byClaimToRoom(a: Allocation, b: Allocation): number {
  const byArrival = Number(hasReachedNode(b)) - Number(hasReachedNode(a));
  return byArrival || a.createIndex - b.createIndex || a.id.localeCompare(b.id);
}

/**
 * For when a node has declared everything, as only then is its load known, and until then it takes no orders. Whatever
 * has yet to start there is stopped if it no longer fits, so that its slot is placed again.
 */
export function yieldToDeclared(context: Context, node: Node): void {
  const { state } = context;
  const allocs = [...state.allocationsOnNode(node.id)];
  // No evaluation has placed what a node declared.
  if (!allocs.some((alloc) => !hasExited(alloc) && alloc.evalId === "")) return;

  const stoppingIds = allocs.filter((alloc) => holdsAs(alloc) === "stopping").map(({ id }) => id);
  const unstarted = allocs.filter((alloc) => isActive(alloc) && alloc.reported === "pending").sort(byClaimToRoom);
  const unadmitted = new Set(unstarted.map(({ id }) => id));
  for (const alloc of unstarted) {
    const { waitsFor = [] } = alloc;
    const load = state.ledger.loadWithout(node, ({ id }) => unadmitted.has(id) || waitsFor.includes(id));
    const resources = resourcesOf(alloc, state.demandOf(alloc), node);
    if (!hasRoomFor(resources, load)) {
      saveAllocation(context, stopped(alloc, { stopReason: { code: "room-taken-since-snapshot" } }));
      continue;
    }
    unadmitted.delete(alloc.id);
    if (needsWhatIsStopping(resources, load)) {
      saveAllocation(context, { ...alloc, waitsFor: [...new Set([...waitsFor, ...stoppingIds])] });
    }
  }
}
