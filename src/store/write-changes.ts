import { getTableColumns, type SQL, sql } from "drizzle-orm";
import type { BatchItem } from "drizzle-orm/batch";
import type { DrizzleD1Database } from "drizzle-orm/d1";
import { type Change, type ChangeOf, KINDS, type Kind } from "../model/records.ts";
import { isAmong } from "./conditions.ts";
import { LAYOUTS } from "./layouts.ts";

export type Statement = BatchItem<"sqlite">;

/** In UTF-16 units, of up to three bytes each. */
const STATEMENT_LENGTH = 300_000;
/** Escaping could take a larger row past the 2 MB that D1 allows a parameter, so it is bound as it is. */
const BULK_ROW_LENGTH = 100_000;

interface EncodedRow {
  /** The key, then the columns that come before the body. */
  readonly head: readonly (string | number | null)[];
  readonly body: string;
  readonly details: string | null;
}

/** A few statements for each kind, each with many rows in one JSON parameter: thrice as fast as a statement a row. */
export function changeStatements(db: DrizzleD1Database, changes: readonly Change[]): Statement[] {
  return KINDS.flatMap((kind) => {
    const { table } = LAYOUTS[kind];
    const ofKind = changes.filter((change) => change.kind === kind);
    const deleted = ofKind.filter((change) => change.deleted).map((change) => change.key);
    const rows = ofKind.filter((change) => !change.deleted).map((change) => encodeRow<Kind>(change));
    const isLarge = ({ body, details }: EncodedRow): boolean => body.length + (details?.length ?? 0) > BULK_ROW_LENGTH;
    return [
      ...inStatements(deleted).map((keys) => db.delete(table).where(isAmong(table.key, keys))),
      ...bulkSelects(rows.filter((row) => !isLarge(row))).map((select) => upsert(db, kind, select)),
      ...rows.filter(isLarge).map((row) => upsert(db, kind, sql`SELECT NULL, ${parametersOf(row)}`)),
    ];
  });
}

function encodeRow<K extends Kind>({ kind, key, record, details }: ChangeOf<K>): EncodedRow {
  return { head: [key, ...LAYOUTS[kind].columns(record)], body: JSON.stringify(record), details: details ?? null };
}

function parametersOf({ head, body, details }: EncodedRow): SQL {
  const values = [...head, body, details].map((value) => sql`${value}`);
  return sql.join(values, sql`, `);
}

/**
 * The rows travel as one object, `{body: [...head, details]}`. SQLite hands over a member's name as it is, but parses
 * its value again to take a column from it, so the long body is the name. That saves a third of a commit's time.
 */
function bulkSelects(rows: readonly EncodedRow[]): SQL[] {
  const head = rows[0]?.head ?? [];
  const columns = [...head.map((_, position) => `value ->> ${position}`), "key", `value ->> ${head.length}`];
  const members = rows.map((row) => `${JSON.stringify(row.body)}:${JSON.stringify([...row.head, row.details])}`);
  return inStatements(members).map(
    (some) => sql`SELECT NULL, ${sql.raw(columns.join(", "))} FROM json_each(${`{${some.join(",")}}`})`,
  );
}

function inStatements(items: readonly string[]): string[][] {
  const statements: string[][] = [];
  let room = 0;
  for (const item of items) {
    if (item.length > room) {
      statements.push([]);
      room = STATEMENT_LENGTH;
    }
    statements.at(-1)?.push(item);
    room -= item.length + 1;
  }
  return statements;
}

/** `select` gives every column, with NULL for `seq`. */
function upsert(db: DrizzleD1Database, kind: Kind, select: SQL): Statement {
  const { table, changing = [] } = LAYOUTS[kind];
  const set: Record<string, SQL> = { details: sql`coalesce(excluded.details, details)` };
  for (const [field, column] of Object.entries(getTableColumns(table))) {
    if (field === "body" || changing.includes(field)) set[field] = sql.raw(`excluded.${column.name}`);
  }
  // Without a WHERE, SQLite would read ON CONFLICT as the start of a join condition.
  return db.insert(table).select(sql`${select} WHERE true`).onConflictDoUpdate({ target: table.key, set });
}
