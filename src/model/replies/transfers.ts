import * as z from "zod";
import { entrySchema } from "../snapshot.ts";
import { list, number, text, textList } from "./fields.ts";
import { savedKeySchema } from "./keyring.ts";

// Snapshots, restores and disks, which travel in pieces.

/** A copy of a region as of one index, waiting to be read. */
export const snapshotCopySchema = z.object({
  ID: text,
  Region: text,
  Index: number,
  Records: number,
  IdentityKey: text.describe("The private key that now signs its tasks' identities."),
  Keys: list(savedKeySchema).describe("All the keys that sign identities and sidecars' certificates."),
});

export const snapshotPageSchema = z.object({
  Entries: list(entrySchema),
  Disks: textList.describe("The allocations among them whose disks are in R2."),
});

export const restoreBegunSchema = z.object({ ID: text });
export const diskUploadSchema = z.object({ uploadId: text });
export const diskPartSchema = z.object({ partNumber: number, etag: text });

export type SnapshotCopy = z.infer<typeof snapshotCopySchema>;
export type SnapshotPage = z.infer<typeof snapshotPageSchema>;
export type DiskUpload = z.infer<typeof diskUploadSchema>;
export type DiskPart = z.infer<typeof diskPartSchema>;
