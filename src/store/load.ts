import { and, gt, sql } from "drizzle-orm";
import type { DrizzleD1Database } from "drizzle-orm/d1";
import { decode } from "../model/codec.ts";
import { type StoredVersion, withSpecs } from "../model/derived-version.ts";
import { KINDS, type Kind } from "../model/records.ts";
import { isAmong } from "./conditions.ts";
import type { RecordSink } from "./contract.ts";
import { IS_LIVE } from "./history.ts";
import { LAYOUTS } from "./layouts.ts";
import { versions } from "./schema.ts";

/** A load reads no details, so its pages hold more rows than a listing's. */
const PAGE_FACTOR = 5;
const VERSION_PAGE_LENGTH = 4_000_000;

export async function loadLiveRecords(db: DrizzleD1Database, sink: RecordSink): Promise<void> {
  for (const kind of KINDS) {
    await (kind === "version" ? loadVersions(db, sink) : loadKind(db, kind, sink));
  }
}

async function loadKind(db: DrizzleD1Database, kind: Kind, sink: RecordSink): Promise<void> {
  const { table, pageRows } = LAYOUTS[kind];
  const limit = pageRows * PAGE_FACTOR;
  let after = 0;
  for (;;) {
    const rows = (await db
      .select({ seq: table.seq, body: table.body })
      .from(table)
      .where(and(gt(table.seq, after), IS_LIVE[kind]))
      .orderBy(table.seq)
      .limit(limit)
      .values()) as [number, string][];
    for (const [seq, body] of rows) {
      sink(kind, decode(kind, body));
      after = seq;
    }
    if (rows.length < limit) return;
  }
}

/** Versions range from a kilobyte to a megabyte, so their pages are cut by size. */
async function loadVersions(db: DrizzleD1Database, sink: RecordSink): Promise<void> {
  const page = sql<number>`sum(length(${versions.body})) OVER (ORDER BY ${versions.seq}) / ${sql.raw(String(VERSION_PAGE_LENGTH))}`;
  const live = await db.select({ key: versions.key, page }).from(versions).where(IS_LIVE.version);
  const stored: StoredVersion[] = [];
  for (const number of new Set(live.map((row) => row.page))) {
    const keys = live.filter((row) => row.page === number).map((row) => row.key);
    const rows = await db
      .select({ body: versions.body })
      .from(versions)
      .where(isAmong(versions.key, JSON.stringify(keys)));
    for (const { body } of rows) stored.push(decode("version", body));
  }
  for (const version of withSpecs(stored).values()) sink("version", version);
}
