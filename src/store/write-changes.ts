import { getTableColumns, getTableName } from "drizzle-orm";
import { type Change, type ChangeOf, KINDS, type Kind } from "../model/records.ts";
import { LAYOUTS } from "./layouts.ts";
import { isAmong, type Parameter, type Sql } from "./sql.ts";

/** In UTF-16 units, of up to three bytes each. */
const STATEMENT_LENGTH = 300_000;
/** Escaping could take a larger row past the 2 MB that D1 allows a parameter, so it is bound as it is. */
const BULK_ROW_LENGTH = 100_000;
/** `seq`, `body` and `details`. The others are a row's head: its key, and what queries select by. */
const COLUMNS_BESIDE_HEAD = 3;

interface Upserts {
  /** Takes a row's head, body and details as parameters. */
  readonly one: string;
  /**
   * Takes many rows as one object, `{body: [...head, details]}`. SQLite hands over a member's name as it is, but parses
   * its value again to take a column from it, so the long body is the name. That saves a third of a commit's time.
   */
  readonly many: string;
}

function upsertsOf(kind: Kind): Upserts {
  const { table, changing = [] } = LAYOUTS[kind];
  const columns = Object.entries(getTableColumns(table));
  const updates = columns
    .filter(([field]) => field === "body" || changing.includes(field))
    .map(([, { name }]) => `${name} = excluded.${name}`);
  // Without a WHERE, SQLite would read ON CONFLICT as the start of a join condition.
  const upsert = (source: string): string =>
    `INSERT INTO ${getTableName(table)} SELECT NULL, ${source} WHERE true
      ON CONFLICT (key) DO UPDATE SET ${updates.join(", ")}, details = coalesce(excluded.details, details)`;
  const head = Array.from({ length: columns.length - COLUMNS_BESIDE_HEAD }, (_, position) => `value ->> ${position}`);
  return {
    one: upsert(`${"?, ".repeat(head.length)}?, ?`),
    many: upsert(`${head.join(", ")}, key, value ->> ${head.length} FROM json_each(?)`),
  };
}

const UPSERTS = Object.fromEntries(KINDS.map((kind) => [kind, upsertsOf(kind)])) as Record<Kind, Upserts>;

/** A few statements for each kind, each with many rows in one JSON parameter: thrice as fast as a statement a row. */
export function changeStatements(changes: readonly Change[]): Sql[] {
  const kinds = new Set(changes.map((change) => change.kind));
  return [...kinds].flatMap((kind) => {
    const ofKind = changes.filter((change) => change.kind === kind);
    const deleted = ofKind.filter((change) => change.deleted).map((change) => change.key);
    const written = ofKind.filter((change) => !change.deleted);
    return [...inStatements(deleted).map((keys) => deletion(kind, keys)), ...upserts<Kind>(kind, written)];
  });
}

function deletion(kind: Kind, keys: readonly string[]): Sql {
  const { text, parameters } = isAmong("key", keys);
  return { text: `DELETE FROM ${getTableName(LAYOUTS[kind].table)} WHERE ${text}`, parameters };
}

function upserts<K extends Kind>(kind: K, changes: readonly ChangeOf<K>[]): Sql[] {
  const { one, many } = UPSERTS[kind];
  const members: string[] = [];
  const singles: Sql[] = [];
  for (const { key, record, details = null } of changes) {
    const head: Parameter[] = [key, ...LAYOUTS[kind].columns(record)];
    const body = JSON.stringify(record);
    if (changes.length === 1 || body.length + (details?.length ?? 0) > BULK_ROW_LENGTH) {
      singles.push({ text: one, parameters: [...head, body, details] });
    } else {
      head.push(details);
      members.push(`${JSON.stringify(body)}:${JSON.stringify(head)}`);
    }
  }
  return [...inStatements(members).map((some) => ({ text: many, parameters: [`{${some.join(",")}}`] })), ...singles];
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
