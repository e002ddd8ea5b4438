import { getTableName } from "drizzle-orm";
import { KINDS, type Kind } from "../model/records.ts";
import type { RecordSink } from "./contract.ts";
import { IS_LIVE } from "./history.ts";
import { LAYOUTS } from "./layouts.ts";
import { isAmong } from "./sql.ts";

/** A load reads no details, so its pages hold more rows than a listing's. */
const PAGE_FACTOR = 4;
const VERSION_PAGE_LENGTH = 4_000_000;

export async function loadLiveRecords(database: D1Database, sink: RecordSink): Promise<void> {
  for (const kind of KINDS) {
    await (kind === "version" ? loadVersions(database, sink) : loadKind(database, kind, sink));
  }
}

async function loadKind(database: D1Database, kind: Kind, sink: RecordSink): Promise<void> {
  const { table, pageRows } = LAYOUTS[kind];
  const limit = pageRows * PAGE_FACTOR;
  const page = database.prepare(
    `SELECT seq, body FROM ${getTableName(table)} WHERE seq > ? AND ${IS_LIVE[kind] ?? "true"} ORDER BY seq LIMIT ?`,
  );
  let after = 0;
  for (;;) {
    const rows = await page.bind(after, limit).raw<[number, string]>();
    for (const [seq, body] of rows) {
      sink(kind, JSON.parse(body));
      after = seq;
    }
    if (rows.length < limit) return;
  }
}

/** Versions range from a kilobyte to a megabyte, so their pages are cut by size. */
async function loadVersions(database: D1Database, sink: RecordSink): Promise<void> {
  const pageNumber = `sum(length(body)) OVER (ORDER BY seq) / ${VERSION_PAGE_LENGTH}`;
  const live = await database
    .prepare(`SELECT key, ${pageNumber} FROM versions WHERE ${IS_LIVE.version}`)
    .raw<[string, number]>();
  for (const number of new Set(live.map(([, page]) => page))) {
    const keys = live.filter(([, page]) => page === number).map(([key]) => key);
    const { text, parameters } = isAmong("key", keys);
    const query = database.prepare(`SELECT body FROM versions WHERE ${text}`).bind(...parameters);
    for (const [body] of await query.raw<[string]>()) sink("version", JSON.parse(body));
  }
}
