import { sql } from "drizzle-orm";
import { type DrizzleD1Database, drizzle } from "drizzle-orm/d1";
import { decode } from "../model/codec.ts";
import { type StoredVersion, withSpecs } from "../model/derived-version.ts";
import { KINDS, type Kind } from "../model/records.ts";
import { isAmong } from "./conditions.ts";
import type { RecordSink } from "./contract.ts";
import { PAGE_BYTES, pageStatement } from "./page-query.ts";
import { IS_LIVE } from "./retired.ts";
import { versions } from "./schema.ts";
import { bind } from "./statements.ts";

/** A load reads no details, so its pages hold more rows than a listing's. They too are cut by size. */
const PAGE_ROWS = 5000;
const VERSION_PAGE_LENGTH = 4_000_000;

type LoadedRow<Body = string | null> = [cursor: number, body: Body, details: null, bytes?: number];

export async function loadLiveRecords(database: D1Database, sink: RecordSink): Promise<void> {
  for (const kind of KINDS) {
    await (kind === "version" ? loadVersions(drizzle(database), sink) : loadKind(database, kind, sink));
  }
}

async function loadKind(database: D1Database, kind: Kind, sink: RecordSink): Promise<void> {
  let after = 0;
  let byBytes = false;
  for (;;) {
    const page = pageStatement(kind, { live: true, order: "creation" }, after, PAGE_ROWS, { byBytes });
    const rows = await bind(database, page).raw<LoadedRow>();
    if (!rows.every(isWhole)) {
      byBytes = true;
      continue;
    }
    for (const [, body] of rows) sink(kind, decode(kind, body));
    const [cursor = after, , , bytes = 0] = rows.at(-1) ?? [];
    if (rows.length < PAGE_ROWS && bytes < PAGE_BYTES) return;
    after = cursor;
  }
}

function isWhole(row: LoadedRow): row is LoadedRow<string> {
  return row[1] !== null;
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
