import { type Allocation, DISK_RETENTION_MS, type DiskSource, hasExited, isActive } from "../../model/allocation.ts";
import { ownsVersion } from "../../model/job-record.ts";
import { keyOf } from "../../model/records.ts";
import { type Changes, conditionOf, isIrreplaceable, isWorthAwaiting, stopsLast } from "../../scheduler/index.ts";
import type { State } from "../state/state.ts";
import { concernsAgent } from "./assignments.ts";
import type { Context } from "./context.ts";

/** The one way to write an allocation, so that no change that its agent must hear of goes without a new revision. */
export function saveAllocation({ state, nowMs }: Context, alloc: Allocation, details?: string): Allocation {
  const before = state.allocation(alloc.id);
  if (!before) return state.put("allocation", alloc, details);
  const revision = before.revision + Number(concernsAgent(before, alloc));
  const saved = { ...alloc, revision, modifiedAtMs: nowMs };
  return state.put(
    "allocation",
    leavesSlotDisk(state, before, alloc) ? { ...saved, leftSlotDisk: true } : saved,
    details,
  );
}

/** Writes what a plan or a rebalance has decided. */
export function saveChanges(context: Context, { allocations, released, reserved }: Changes): void {
  const { state } = context;
  for (const alloc of allocations) saveAllocation(context, alloc);
  for (const reservation of released) state.delete("reservation", keyOf("reservation", reservation));
  for (const reservation of reserved) state.put("reservation", reservation);
}

/** A holder gives up its slot to nobody, and its job has not been purged. */
function leavesSlotDisk(state: State, before: Allocation, after: Allocation): boolean {
  if (before.role !== "holder" || after.role || after.nextId) return false;
  const job = state.job(after);
  const isOfJob = job !== undefined && ownsVersion(job, after.versionId);
  return isOfJob && state.demandOf(after).sticky;
}

/** Draws the consequences of evidence for one allocation: whether it may start, where its disk is, whether it is retired. */
export function settleAllocation(context: Context, id: string): void {
  const { state } = context;
  const alloc = state.allocation(id);
  if (!alloc) return;

  if (isActive(alloc)) {
    const waitsFor = stillAwaited(state, alloc);
    const disk = alloc.disk && resolveDisk(context, alloc, alloc.disk);
    if (waitsFor !== alloc.waitsFor || disk !== alloc.disk) saveAllocation(context, { ...alloc, waitsFor, disk });
  } else if (hasExited(alloc)) {
    settleExited(context, alloc);
  }
}

function settleExited(context: Context, alloc: Allocation): void {
  const { state, agenda, nowMs } = context;
  const isNeeded = alloc.role !== undefined || state.indexes.dependants.get(alloc.id).size > 0;
  const hasDisk = alloc.diskBytes !== undefined && state.node(alloc.nodeId) !== undefined;
  if (!isNeeded && !hasDisk) {
    // It never took delivery, so what it leaves to its slot is the disk that it was to be given.
    const source = alloc.leftSlotDisk && alloc.disk && state.allocation(alloc.disk.allocId);
    if (source) saveAllocation(context, { ...source, leftSlotDisk: true });
    saveAllocation(context, { ...alloc, retired: true, waitsFor: undefined });
    return;
  }
  const upload = mustLeaveWithItsNode(state, alloc) ? "wanted" : alloc.upload;
  const keptUntilMs = isNeeded ? undefined : (alloc.keptUntilMs ?? nowMs + DISK_RETENTION_MS);
  if (keptUntilMs !== undefined && !alloc.discardDisk) agenda.deadlines.set(`disk:${alloc.id}`, keptUntilMs);
  if (upload === alloc.upload && keptUntilMs === alloc.keptUntilMs && !alloc.waitsFor) return;
  saveAllocation(context, { ...alloc, upload, keptUntilMs, waitsFor: undefined });
}

/** No evidence will come from a silent node, so work elsewhere waits for it only if its group forbids a second. */
function stillAwaited(state: State, alloc: Allocation): Allocation["waitsFor"] {
  const remaining = alloc.waitsFor?.filter((id) => {
    const other = state.allocation(id);
    if (!other || hasExited(other)) return false;
    if (other.nodeId === alloc.nodeId || isWorthAwaiting(state, other)) return true;
    return isIrreplaceable(state, other);
  });
  if (remaining?.length === alloc.waitsFor?.length) return alloc.waitsFor;
  return remaining?.length ? remaining : undefined;
}

/** A drained node may be switched off, so a migrating disk goes to R2 even before its slot has a new place. */
function mustLeaveWithItsNode(state: State, alloc: Allocation): boolean {
  if (alloc.upload || alloc.disk || !state.drains.has(alloc.nodeId) || conditionOf(alloc) === "finished") return false;
  // The slot's holder may have been stopped before it could take the disk over.
  const heirs = [...state.indexes.dependants.get(alloc.id).values()].filter(({ disk }) => disk?.allocId === alloc.id);
  const isLeftForSlot = alloc.leftSlotDisk && alloc.diskBytes !== undefined && !alloc.discardDisk && heirs.length === 0;
  const holder = isLeftForSlot ? alloc : [alloc, ...heirs].find((each) => each.role === "holder" && !isActive(each));
  return holder !== undefined && !stopsLast(alloc) && state.demandOf(holder).group.EphemeralDisk.Migrate;
}

function resolveDisk(context: Context, alloc: Allocation, disk: DiskSource): DiskSource {
  if (disk.via !== "undecided") return disk;
  const { state } = context;
  const { allocId } = disk;
  const empty = (note: string): DiskSource => ({ allocId, via: "empty", note });

  const source = state.allocation(allocId);
  if (!source) return empty("the previous allocation is gone");
  const isLocal = source.nodeId === alloc.nodeId;
  const isSilent = !isLocal && !isWorthAwaiting(state, source);
  if (!hasExited(source) && (!isSilent || stillAwaited(state, alloc)?.includes(allocId))) return disk;

  // It never took delivery, so the disk is still where it was to come from.
  if (source.disk?.via === "empty") return source.disk;
  if (source.disk) return resolveDisk(context, alloc, { allocId: source.disk.allocId, via: "undecided" });

  if (source.discardDisk) return empty("the previous allocation's disk was deleted");
  if (isLocal) return { allocId, via: "local" };
  if (source.upload === "done") return { allocId, via: "download" };
  if (!state.demandOf(alloc).group.EphemeralDisk.Migrate) {
    return empty(`the disk was left behind on node ${source.nodeName}, as ephemeral_disk.migrate is not set`);
  }
  if (isSilent) return empty(`node ${source.nodeName} is down, and had not uploaded the disk`);
  if (source.upload === "failed") return empty(`node ${source.nodeName} could not upload the disk`);
  if (!source.upload) saveAllocation(context, { ...source, upload: "wanted" });
  return disk;
}
