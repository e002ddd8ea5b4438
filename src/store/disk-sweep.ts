import type { Allocation } from "../model/allocation.ts";
import { Refusal } from "../model/refusal.ts";
import type { DiskBucket, NotedUpload } from "./disk-bucket.ts";
import { RecordReader } from "./reader.ts";
import { readRows } from "./statements.ts";
import { Transfer } from "./transfers.ts";

/** A sender that has added no part for this long has gone away. */
const GIVEN_UP_AFTER_MS = 3_600_000;

/** Whether a stored disk belongs to this record. */
export function holdsDisk(alloc: Allocation | undefined): boolean {
  return alloc?.upload !== undefined && !isSpent(alloc);
}

function isSpent({ retired, upload }: Allocation): boolean {
  return retired === true || upload === "failed";
}

/**
 * Drops the uploads that nobody will complete, what restores that were given up have brought, and the disks of retired
 * allocations. A disk that the database merely knows nothing of stays. Gives the uploads that are still under way.
 */
export async function sweepDisks(
  bucket: DiskBucket,
  database: D1Database,
  retiredIds: readonly string[] = [],
): Promise<NotedUpload[]> {
  const store = new RecordReader(
    (queries) => readRows(database, queries),
    async () => {},
  );
  const uploads = await bucket.uploads();
  // Before the records are read, as a restore ends in the same step that stores its records.
  const restores = await restoresUnderWay(uploads, database);
  const allocs = await store.getMany(
    "allocation",
    uploads.map(({ allocId }) => allocId),
  );
  const nodes = await store.getMany(
    "node",
    [...allocs.values()].map(({ nodeId }) => nodeId),
  );
  const isUnderWay = ({ allocId, restoreId, activeAtMs }: NotedUpload): boolean => {
    if (restoreId !== "") return restores.has(restoreId);
    const alloc = allocs.get(allocId);
    const isWanted = alloc?.upload === "wanted" && !alloc.retired;
    return isWanted && nodes.get(alloc.nodeId)?.status === "ready" && isRecent(activeAtMs);
  };

  const underWay = uploads.filter(isUnderWay);
  for (const upload of uploads.filter((each) => !isUnderWay(each))) {
    const { allocId, restoreId } = upload;
    await bucket.abort(upload);
    const isNeeded = holdsDisk(allocs.get(allocId)) || underWay.some((other) => other.allocId === allocId);
    if (restoreId !== "" && !isNeeded) await bucket.delete([allocId]);
    await bucket.forget(upload);
  }
  const retired = new Set(retiredIds);
  await deleteStored(bucket, store, underWay, (owner, id) => (owner ? isSpent(owner) : retired.has(id)));
  return underWay;
}

/** Deletes the stored disks that `isUnused` picks by their allocation's record, unless one is being sent or restored. */
export async function deleteStored(
  bucket: DiskBucket,
  store: RecordReader,
  underWay: readonly NotedUpload[],
  isUnused: (owner: Allocation | undefined, allocId: string) => boolean,
): Promise<void> {
  const spared = new Set(underWay.map(({ allocId }) => allocId));
  for await (const ids of bucket.stored()) {
    const owners = await store.getMany("allocation", ids);
    await bucket.delete(ids.filter((id) => !spared.has(id) && isUnused(owners.get(id), id)));
  }
}

function isRecent(atMs: number): boolean {
  return Date.now() - atMs < GIVEN_UP_AFTER_MS;
}

/** One whose sender has gone away is ended here, so that it cannot be committed without its disks. */
async function restoresUnderWay(uploads: readonly NotedUpload[], database: D1Database): Promise<Set<string>> {
  const underWay = new Set<string>();
  for (const id of new Set(uploads.map(({ restoreId }) => restoreId).filter(Boolean))) {
    const transfer = new Transfer(database, "restore", id);
    const isActive = uploads.some(({ restoreId, activeAtMs }) => restoreId === id && isRecent(activeAtMs));
    if (!isActive) await transfer.discard();
    else if (await isOpen(transfer)) underWay.add(id);
  }
  return underWay;
}

async function isOpen(transfer: Transfer): Promise<boolean> {
  try {
    await transfer.requireOpen();
    return true;
  } catch (error) {
    if (error instanceof Refusal) return false;
    throw error;
  }
}
