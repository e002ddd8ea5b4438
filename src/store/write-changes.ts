import { getTableColumns, type SQL, sql } from "drizzle-orm";
import type { BatchItem } from "drizzle-orm/batch";
import type { DrizzleD1Database } from "drizzle-orm/d1";
import { type Change, type ChangeOf, KINDS, type Kind } from "../model/records.ts";
import { LAYOUTS } from "./layouts.ts";

export type Statement = BatchItem<"sqlite">;

/** In UTF-16 units, of up to three bytes each. A larger row gets a statement to itself. */
const STATEMENT_LENGTH = 300_000;

/** A few statements for each kind, each with one JSON array as its parameter: thrice as fast as a statement a row. */
export function changeStatements(db: DrizzleD1Database, changes: readonly Change[]): Statement[] {
  return KINDS.flatMap((kind) => {
    const ofKind = changes.filter((change) => change.kind === kind);
    const deleted = ofKind.filter((change) => change.deleted).map((change) => JSON.stringify(change.key));
    const written = ofKind.filter((change) => !change.deleted).map((change) => encodeRow<Kind>(change));
    const { table } = LAYOUTS[kind];
    return [
      ...packArrays(deleted).map((keys) =>
        db.delete(table).where(sql`${table.key} IN (SELECT value FROM json_each(${keys}))`),
      ),
      ...packArrays(written).map((rows) => upsert(db, kind, rows)),
    ];
  });
}

/** `[key, ...columns, body, details?]`. The last two are embedded as JSON, so that nothing is escaped twice. */
function encodeRow<K extends Kind>({ kind, key, record, details }: ChangeOf<K>): string {
  const row = JSON.stringify([key, ...LAYOUTS[kind].columns(record), record]);
  return details === undefined ? row : `${row.slice(0, -1)},${details}]`;
}

function packArrays(items: readonly string[]): string[] {
  const arrays: string[][] = [];
  let room = 0;
  for (const item of items) {
    if (item.length > room) {
      arrays.push([]);
      room = STATEMENT_LENGTH;
    }
    arrays.at(-1)?.push(item);
    room -= item.length + 1;
  }
  return arrays.map((array) => `[${array.join(",")}]`);
}

function upsert(db: DrizzleD1Database, kind: Kind, rows: string): Statement {
  const { table, changing = [] } = LAYOUTS[kind];
  const columns = Object.entries(getTableColumns(table));
  const values = columns.map(([field], position) => {
    if (field === "seq") return "NULL";
    return `value ${field === "body" || field === "details" ? "->" : "->>"} ${position - 1}`;
  });
  const set: Record<string, SQL> = { details: sql`coalesce(excluded.details, details)` };
  for (const [field, column] of columns) {
    if (field === "body" || changing.includes(field)) set[field] = sql.raw(`excluded.${column.name}`);
  }
  // Without a WHERE, SQLite would read ON CONFLICT as the start of a join condition.
  return db
    .insert(table)
    .select(sql`SELECT ${sql.raw(values.join(", "))} FROM json_each(${rows}) WHERE true`)
    .onConflictDoUpdate({ target: table.key, set });
}
