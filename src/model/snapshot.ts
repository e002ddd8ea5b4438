import * as z from "zod";
import { KINDS } from "./records.ts";

/** Raise it when an older Drover would misread a snapshot, and go on reading every earlier one. 2 has derived versions. */
export const SNAPSHOT_VERSION = 2;

/** One request carries at most this many records, and stops taking more at this length. */
export const MAX_PAGE_RECORDS = 1000;
export const PAGE_LENGTH = 1_000_000;

/** One stored record, live or retired. `body` and `details` are JSON text; a variable's items are in the clear. */
export const entrySchema = z.object({ kind: z.enum(KINDS), body: z.string(), details: z.string().nullable() });

export type Entry = z.infer<typeof entrySchema>;
