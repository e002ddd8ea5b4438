import { afterAll, afterEach, beforeAll, expect, test, vi } from "vitest";
import { DiskBucket } from "../../src/store/disk-bucket.ts";
import { sweepDisks } from "../../src/store/disk-sweep.ts";
import { Transfer } from "../../src/store/transfers.ts";
import { LocalD1 } from "./local-d1.ts";

const HOUR_MS = 3_600_000;
const d1 = new LocalD1(1, { r2Buckets: ["DISKS"] });
let db: D1Database;
let r2: R2Bucket;
let bucket: DiskBucket;

beforeAll(async () => {
  db = await d1.fresh();
  r2 = await d1.runtime.getR2Bucket("DISKS");
  bucket = new DiskBucket(r2, "global");
});

afterEach(() => vi.useRealTimers());
afterAll(() => d1.runtime.dispose());

const isStored = async (allocId: string) => (await r2.head(bucket.keyOf(allocId))) !== null;

test("a disk that the database knows nothing of stays, unless the region has retired it", async () => {
  for (const id of ["unknown", "retired"]) await r2.put(bucket.keyOf(id), "disk");
  await sweepDisks(bucket, db, ["retired"]);
  expect([await isStored("unknown"), await isStored("retired")]).toEqual([true, false]);
});

test("a restore whose sender has gone away is ended after an hour, and its disks go", async () => {
  const restore = await Transfer.open(db, "restore");
  const upload = await bucket.begin("restored", restore.id);
  await bucket.complete(upload, [await bucket.addPart(upload, 1, new ArrayBuffer(10))]);
  await sweepDisks(bucket, db, ["restored"]);
  expect(await isStored("restored")).toBe(true);

  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + HOUR_MS });
  await sweepDisks(bucket, db);
  expect([await isStored("restored"), await bucket.uploads()]).toEqual([false, []]);
  await expect(restore.requireOpen()).rejects.toThrow(/start it again/);
});
