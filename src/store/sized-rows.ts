// For reads that are not pages. Each row gets an equal share of one reply, and those that are larger follow in others.
import { type SQL, sql } from "drizzle-orm";
import { isAmong } from "./conditions.ts";
import type { RecordTable } from "./layouts.ts";
import { PAGE_BYTES, SHARED_BYTES } from "./page-query.ts";
import { bind, builder, type Statement } from "./statements.ts";

/** It has no body if that is over its share. */
export type SizedRow = [seq: number, bytes: number, body: string | null];

/** A query may select more after the sized columns. */
type Row = readonly [...SizedRow, ...unknown[]];

export function sizedColumns(table: RecordTable): Record<"seq" | "bytes" | "body", SQL> {
  const bytes = sql`octet_length(${table.body})`;
  const body = sql`CASE WHEN ${bytes} <= ${sql.placeholder("share")} THEN ${table.body} END`;
  return { seq: sql`${table.seq}`, bytes, body };
}

export function sizedRows<Found extends Row = SizedRow>(
  database: D1Database,
  { query, values }: Statement,
  mostRows: number,
): Promise<Found[]> {
  return bind(database, { query, values: { ...values, share: SHARED_BYTES / mostRows } }).raw<Found>();
}

/** In the order of the rows. One that has been deleted meanwhile is left out. */
export async function bodiesOf(database: D1Database, table: RecordTable, rows: readonly Row[]): Promise<string[]> {
  const large = new Map<number, string>();
  for (const seqs of inReplies(rows.filter(([, , body]) => body === null))) {
    const query = builder
      .select({ seq: table.seq, body: table.body })
      .from(table)
      .where(isAmong(table.seq, JSON.stringify(seqs)))
      .toSQL();
    for (const [seq, body] of await bind(database, { query, values: {} }).raw<[number, string]>()) large.set(seq, body);
  }
  return rows.flatMap(([seq, , body]) => body ?? large.get(seq) ?? []);
}

function inReplies(rows: readonly Row[]): number[][] {
  const replies: number[][] = [];
  let room = 0;
  for (const [seq, bytes] of rows) {
    if (room <= 0) {
      replies.push([]);
      room = PAGE_BYTES;
    }
    replies.at(-1)?.push(seq);
    room -= bytes;
  }
  return replies;
}
