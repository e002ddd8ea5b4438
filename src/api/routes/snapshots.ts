import * as z from "zod";
import { savedKeySchema } from "../../model/replies/keyring.ts";
import { entrySchema, MAX_PAGE_RECORDS } from "../../model/snapshot.ts";
import { databaseOf } from "../../store/databases.ts";
import { type Direction, Transfer } from "../../store/transfers.ts";
import { allow } from "../auth/allow.ts";
import { exportKeys, parseKeys, restoreKeys } from "../keyring/saved-keys.ts";
import { sealerOf } from "../keyring/sealing.ts";
import { diskDownloadRoute, diskUploadRoutes } from "../kit/disk-transfer.ts";
import { type Call, type Route, route } from "../kit/route.ts";
import { MAX_LARGE_BODY_BYTES } from "../limits.ts";
import { exported, imported, withUploadedDisks } from "../snapshot/entries.ts";
import { deleteUnusedDisks } from "../snapshot/unused-disks.ts";

const permission = allow.management;

/** Far above any real index, and far below where a number stops being exact. */
const count = z.int().min(0).max(1e15);

/** Restores can leave a region with more keys than rotations can. */
const MAX_SAVED_KEYS = 100;

function open({ env, region }: Call, direction: Direction): Promise<Transfer> {
  return Transfer.open(databaseOf(env, region.name), direction);
}

function transferOf({ env, region, param }: Call, direction: Direction): Transfer {
  return new Transfer(databaseOf(env, region.name), direction, param("id"));
}

export const snapshotRoutes: Route[] = [
  route({
    method: "POST",
    path: "/drover/v1/snapshots",
    summary: "Copy the region as of one index, to be read page by page",
    permission,
    async handle(call) {
      await call.region.execute("recordAct", { note: { type: "cluster", message: "Took a snapshot" } });
      const transfer = await open(call, "snapshot");
      const { index, records } = await transfer.copyRegion();
      return { ID: transfer.id, Region: call.region.name, Index: index, Records: records, ...(await exportKeys(call)) };
    },
  }),
  route({
    method: "POST",
    path: "/drover/v1/snapshots/:id/read",
    summary: "Read a page of a snapshot's records, with its variables in the clear",
    permission,
    body: z.object({ Offset: count }),
    async handle(call) {
      const entries = await transferOf(call, "snapshot").page(call.body.Offset);
      const Entries = await Promise.all(entries.map((entry) => exported(entry, call)));
      return { Entries, Disks: withUploadedDisks(entries) };
    },
  }),
  diskDownloadRoute({
    path: "/drover/v1/snapshots/disks/:allocId",
    subject: "a migrating disk, for a snapshot",
    permission,
  }),
  route({
    method: "DELETE",
    path: "/drover/v1/snapshots/:id",
    summary: "Drop the copy that a snapshot was read from",
    permission,
    async handle(call) {
      await transferOf(call, "snapshot").discard();
      return {};
    },
  }),
];

export const restoreRoutes: Route[] = [
  route({
    method: "POST",
    path: "/drover/v1/restores",
    summary: "Begin a restore, which changes nothing until it is committed",
    permission,
    handle: async (call) => ({ ID: (await open(call, "restore")).id }),
  }),
  route({
    method: "PUT",
    path: "/drover/v1/restores/:id/records",
    summary: "Send a page of a snapshot's records",
    permission,
    body: z.object({ Offset: count, Entries: z.array(entrySchema).min(1).max(MAX_PAGE_RECORDS) }),
    maxBodyBytes: MAX_LARGE_BODY_BYTES,
    async handle(call) {
      const seal = await sealerOf(call);
      const entries = await Promise.all(call.body.Entries.map((entry) => imported(entry, seal)));
      await transferOf(call, "restore").gather(call.body.Offset, entries);
      return {};
    },
  }),
  ...diskUploadRoutes(
    { path: "/drover/v1/restores/:id/disks/:allocId", subject: "a snapshot's disk", permission },
    (call) => transferOf(call, "restore").requireOpen(),
  ),
  route({
    method: "POST",
    path: "/drover/v1/restores/:id/commit",
    summary: "Replace the region with the records that were sent, in one step",
    permission,
    body: z.object({
      Index: count,
      Records: count,
      IdentityKey: savedKeySchema.shape.PrivateKey,
      Keys: z.array(savedKeySchema).min(1).max(MAX_SAVED_KEYS).optional(),
    }),
    async handle(call) {
      const transfer = transferOf(call, "restore");
      const keys = await parseKeys(call.body);
      await transfer.requireWhole(call.body.Records);
      await restoreKeys(call, keys, transfer, (keyring) => call.region.restore(transfer.id, call.body.Index, keyring));
      call.waitUntil(deleteUnusedDisks(call));
      return { Index: call.region.index };
    },
  }),
  route({
    method: "DELETE",
    path: "/drover/v1/restores/:id",
    summary: "Give up a restore",
    permission,
    async handle(call) {
      await transferOf(call, "restore").discard();
      await deleteUnusedDisks(call);
      return {};
    },
  }),
];
