import { bucketOf, databaseOf } from "../../store/databases.ts";
import { DiskBucket } from "../../store/disk-bucket.ts";
import { deleteStored, holdsDisk, sweepDisks } from "../../store/disk-sweep.ts";
import type { Call } from "../kit/route.ts";

/** Deletes the disks that no live allocation has sent: those of a region that was replaced, or of a restore given up. */
export async function deleteUnusedDisks({ env, region, store }: Call): Promise<void> {
  const bucket = new DiskBucket(bucketOf(env, region.name), region.name);
  const underWay = await sweepDisks(bucket, databaseOf(env, region.name));
  await deleteStored(bucket, store, underWay, (owner) => !holdsDisk(owner));
}
