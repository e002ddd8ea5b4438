import { getTableColumns, type Query, type SQL, sql } from "drizzle-orm";
import { encode } from "../model/codec.ts";
import type { Change, ChangeOf, Kind } from "../model/records.ts";
import { sameData } from "../model/same-data.ts";
import { withRuns } from "./allocation-runs.ts";
import { isAmong } from "./conditions.ts";
import { LAYOUTS, type RecordTable } from "./layouts.ts";
import { builder, inStatements, type Statement } from "./statements.ts";

/** Escaping could take a larger row past the 2 MB that D1 allows a parameter, so it is bound as it is. */
const BULK_ROW_LENGTH = 100_000;
/** `seq`, `body` and `details`. The others are a row's head: its key, and what queries select by. */
const COLUMNS_BESIDE_HEAD = 3;

interface Upserts {
  /** Takes a row's head, body and details by their positions. */
  readonly one: Query;
  /**
   * Takes `rows` as one object, `{"[...head, details]": body}`. Taking a column from a member parses it again, so the
   * head stands apart, as the name. The long body is the value, which needs no escaping and is parsed only once.
   */
  readonly many: Query;
}

interface Writes {
  /** Takes the keys as `keys`, a JSON array. */
  readonly deletion: Query;
  readonly withHead: Upserts;
  /** SQLite rewrites the indexes of every column that an update sets, even to the value that it has. */
  readonly bodyOnly: Upserts;
}

const built = new Map<Kind, Writes>();

function buildWrites(kind: Kind): Writes {
  const { table, changing = [], appends } = LAYOUTS[kind];
  const details = appends
    ? sql`rtrim(details, ']') || ',' || substr(excluded.details, 2)`
    : sql`coalesce(excluded.details, details)`;
  const deletion = builder.delete(table).where(isAmong(table.key, sql.placeholder("keys")));
  return {
    deletion: deletion.toSQL(),
    withHead: buildUpserts(table, changing, details),
    bodyOnly: buildUpserts(table, [], details),
  };
}

function buildUpserts(table: RecordTable, changing: readonly string[], details: SQL): Upserts {
  const columns = Object.entries(getTableColumns(table));
  const set: Record<string, SQL> = { details };
  for (const [field, column] of columns) {
    if (field === "body" || changing.includes(field)) set[field] = sql.raw(`excluded.${column.name}`);
  }
  // The NULL is for `seq`. Without a WHERE, SQLite would read ON CONFLICT as the start of a join condition.
  const upsert = (source: SQL): Query =>
    builder
      .insert(table)
      .select(sql`SELECT NULL, ${source} WHERE true`)
      .onConflictDoUpdate({ target: table.key, set })
      .toSQL();

  const parameters = columns.slice(1).map((_, position) => sql.placeholder(String(position)));
  const head = Array.from({ length: columns.length - COLUMNS_BESIDE_HEAD }, (_, position) => `key ->> ${position}`);
  const fromMember = sql.raw([...head, "value", `key ->> ${head.length}`].join(", "));
  return {
    one: upsert(sql.join(parameters, sql`, `)),
    many: upsert(sql`${fromMember} FROM json_each(${sql.placeholder("rows")})`),
  };
}

/** A few statements for each kind, each with many rows in one JSON parameter: thrice as fast as a statement a row. */
export function changeStatements(changes: readonly Change[]): Statement[] {
  const kinds = new Set(changes.map((change) => change.kind));
  return [...kinds].flatMap((kind) =>
    statementsOf<Kind>(
      kind,
      changes.filter((change) => change.kind === kind),
    ),
  );
}

function statementsOf<K extends Kind>(kind: K, changes: readonly ChangeOf<K>[]): Statement[] {
  const writes = built.get(kind) ?? buildWrites(kind);
  built.set(kind, writes);
  const deletedKeys = changes.filter(({ deleted }) => deleted).map(({ key }) => key);
  const withHead: ChangeOf<K>[] = [];
  const bodyOnly: ChangeOf<K>[] = [];
  for (const change of changes) {
    if (!change.deleted) (keepsIndexedHead(change) ? bodyOnly : withHead).push(change);
  }
  const inFull = (some: readonly ChangeOf<K>[]): Statement[] => upsertsOf(writes.withHead, some);
  return [
    ...inStatements(deletedKeys).map((keys) => ({ query: writes.deletion, values: { keys: JSON.stringify(keys) } })),
    ...(kind === "allocation" ? withRuns(withHead as never, inFull as never) : inFull(withHead)),
    ...upsertsOf(writes.bodyOnly, bodyOnly),
  ];
}

function keepsIndexedHead<K extends Kind>({ kind, record, previous }: ChangeOf<K>): boolean {
  const { columns, changing } = LAYOUTS[kind];
  return changing !== undefined && previous !== undefined && sameData(columns(previous), columns(record));
}

function upsertsOf<K extends Kind>(upserts: Upserts, changes: readonly ChangeOf<K>[]): Statement[] {
  const members: string[] = [];
  const singles: Statement[] = [];
  for (const { kind, key, record, details = null } of changes) {
    const head = [key, ...LAYOUTS[kind].columns(record)];
    const body = encode(kind, record);
    if (changes.length === 1 || body.length + (details?.length ?? 0) > BULK_ROW_LENGTH) {
      singles.push({ query: upserts.one, values: Object.fromEntries([...head, body, details].entries()) });
    } else {
      // An allocation's details are a JSON object, which `->>` gives back as text with no need for quoting.
      const last = kind === "allocation" && details !== null ? details : JSON.stringify(details);
      members.push(`${JSON.stringify(`${JSON.stringify(head).slice(0, -1)},${last}]`)}:${body}`);
    }
  }
  return [
    ...inStatements(members).map((some) => ({ query: upserts.many, values: { rows: `{${some.join(",")}}` } })),
    ...singles,
  ];
}
