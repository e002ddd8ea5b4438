// Which allocation has the disk that a slot's next holder is to go on with.
import { type Allocation, hasExited } from "../../model/allocation.ts";
import type { Draft } from "../allocate/draft.ts";
import { fits } from "../allocate/fit.ts";
import type { Demand } from "../capacity/demand.ts";
import type { Slot } from "../slots/slot.ts";

/** The holder, unless a later one has left the slot a disk: as its job stopped, or before a restore. */
export function diskOwnerOf(draft: Draft, slot: Slot, demand: Demand): Allocation | undefined {
  let owner: Allocation | undefined = slot.state.holder;
  for (const alloc of slot.allocIds.flatMap((id) => draft.allocation(id) ?? [])) {
    const hasDisk = !alloc.discardDisk && (!hasExited(alloc) || alloc.diskBytes !== undefined || alloc.disk);
    if (!alloc.leftSlotDisk || !hasDisk || !isLater(alloc, owner)) continue;
    // An older disk is better than a newer one that cannot be had.
    if (owner?.diskBytes === undefined || canReach(draft, slot, demand, alloc)) owner = alloc;
  }
  return owner;
}

/** An allocation that never received its disk has it where its own source has it. */
export function diskNodeOf(draft: Draft, alloc: Allocation): string {
  const source = alloc.disk && alloc.disk.via !== "empty" ? draft.allocation(alloc.disk.allocId) : undefined;
  return source ? diskNodeOf(draft, source) : alloc.nodeId;
}

function canReach(draft: Draft, { index }: Slot, demand: Demand, owner: Allocation): boolean {
  const node = draft.view.node(diskNodeOf(draft, owner));
  return demand.group.EphemeralDisk.Migrate || (node !== undefined && fits(demand, node, { index }));
}

function isLater(alloc: Allocation, other: Allocation | undefined): boolean {
  return !other || (alloc.createdAtMs - other.createdAtMs || alloc.createIndex - other.createIndex) > 0;
}
