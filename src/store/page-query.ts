import {
  and,
  asc,
  between,
  desc,
  eq,
  gt,
  gte,
  lt,
  lte,
  type Placeholder,
  type Query,
  type SQL,
  type SQLWrapper,
  sql,
} from "drizzle-orm";
import type { SelectedFields, SQLiteColumn } from "drizzle-orm/sqlite-core";
import type { Kind } from "../model/records.ts";
import { isAmong, startsWith } from "./conditions.ts";
import { LAYOUTS, type RecordTable, type SelectedColumn } from "./layouts.ts";
import { jobsAsJson } from "./member-counts.ts";
import { INDEXED_BY_NAMESPACE, isInSomeNamespace, isOnPageOf } from "./namespace-seeks.ts";
import { IS_ORPHAN } from "./orphans.ts";
import { IS_LIVE } from "./retired.ts";
import { EVALUATION_STATUS, HAS_UNUSUAL_STATUS, IN_MEMORY, jobs, RUN_LENGTH } from "./schema.ts";
import type { Selection } from "./selection.ts";
import { builder, type Statement } from "./statements.ts";

// D1 has a Worker's memory, and its reset would fail a commit too. Adding up sizes doubles a query's cost, so at first
// each row gets an equal share, and only a page in which one is larger than that is read again, cut by bytes.

export const SHARED_BYTES = 12_000_000;
/** A page that is cut by bytes ends with the row that takes it to this. */
export const PAGE_BYTES = 4_000_000;

/** All that a page's SQL depends on. */
interface Shape {
  readonly kind: Kind;
  readonly conditions: readonly string[];
  readonly fieldCount: number;
  readonly byCreation: boolean;
  readonly reverse: boolean;
  readonly withDetails: boolean;
  readonly byBytes: boolean;
}

function column(table: RecordTable, field: SelectedColumn): SQLiteColumn {
  const found = table[field];
  if (found === undefined) throw new Error(`these records cannot be selected by ${field}`);
  return found;
}

/** True of every row. It names the runs that are not empty, so that SQLite looks a node up in each. */
function isInSomeRun(table: RecordTable): SQL {
  const firstRunFrom = (seq: SQL): SQL => sql`(SELECT min(seq) / ${RUN_LENGTH} FROM ${table} WHERE seq >= ${seq})`;
  return sql`seq / ${RUN_LENGTH} IN (
    WITH RECURSIVE runs(run) AS (
      SELECT ${firstRunFrom(sql`0`)}
      UNION ALL SELECT ${firstRunFrom(sql`(run + 1) * ${RUN_LENGTH}`)} FROM runs WHERE run IS NOT NULL
    ) SELECT run FROM runs)`;
}

/** SQLite seeks by one bound at each end. A plus keeps it off the prefix's, where a cursor is the tighter. */
function hasKeyPrefix({ key }: RecordTable, prefix: Placeholder, { conditions, byCreation, reverse }: Shape): SQL {
  const unless = (...cursors: string[]): SQLWrapper =>
    !byCreation && conditions.some((name) => cursors.includes(name)) ? sql`+${key}` : key;
  const [start, end] = [unless("after", "from"), unless("through")];
  return reverse ? startsWith(end, prefix, start) : startsWith(start, prefix, end);
}

const CONDITIONS = {
  keys: (table, value) => isAmong(table.key, value),
  keyPrefix: hasKeyPrefix,
  keyPrefixes: (table, value) => sql`seq IN (SELECT member.seq FROM json_each(${value}) AS prefix
    CROSS JOIN ${table} AS member ON ${startsWith(sql`member.key`, sql`prefix.value`)})`,
  jobs: (table, value) => sql`seq IN (SELECT member.seq FROM json_each(${value}) AS job
    CROSS JOIN ${table} AS member ON member.job_id = job.value ->> 0 AND member.namespace = job.value ->> 1)`,
  // A plus keeps SQLite from sorting a whole namespace for every page.
  namespaces: (table, value, { kind }) =>
    isAmong(INDEXED_BY_NAMESPACE.includes(kind) ? sql`+${table.namespace}` : column(table, "namespace"), value),
  jobId: (table, value, { conditions }) =>
    conditions.includes("namespace")
      ? eq(column(table, "jobId"), value)
      : sql`${isInSomeNamespace(table)} AND ${eq(column(table, "jobId"), value)}`,
  namespace: (table, value) => eq(column(table, "namespace"), value),
  nodeId: (table, value) => sql`${isInSomeRun(table)} AND ${eq(column(table, "nodeId"), value)}`,
  unshelved: (_table, value) => sql`${eq(jobs.shelf, value)} AND ${eq(jobs.turn, IN_MEMORY.turn)}`,
  orphans: () => IS_ORPHAN,
  live: (_table, _value, { kind }) => IS_LIVE[kind] ?? sql`true`,
  unusualStatus: (_table, value) => sql`${HAS_UNUSUAL_STATUS} AND ${EVALUATION_STATUS} = ${value}`,
  version: (table, value) => eq(column(table, "version"), value),
  scaled: (table, value) => eq(column(table, "scaled"), value),
  name: (table, value) => eq(column(table, "name"), value),
  namePrefix: (table, value) => startsWith(column(table, "name"), value),
  outcomes: (table, value) => isAmong(sql`${table.body} ->> '$.outcome.kind'`, value),
  after: (table, value, shape) => (shape.reverse ? lt : gt)(cursorOf(table, shape), value),
  from: (table, value, shape) => (shape.reverse ? lte : gte)(cursorOf(table, shape), value),
  through: (table, value, shape) => (shape.reverse ? gte : lte)(cursorOf(table, shape), value),
} satisfies Record<string, (table: RecordTable, value: Placeholder, shape: Shape) => SQL>;

type Condition = keyof typeof CONDITIONS;

/** Narrows a page further. */
export interface Stretch {
  /** The last cursor to look at. */
  readonly through?: string | number;
  /** How many rows to pass over. */
  readonly skip?: number;
  readonly byBytes?: boolean;
}

/** By shape. The routes can ask for only so many. */
const built = new Map<string, Query>();

/**
 * Selects `cursor`, `body` and `details` of up to `limit` rows, from the start or `after` a cursor. A row that is over
 * its share has no `body`. With `byBytes` all have, and `bytes` is the page's size up to and with each.
 */
export function pageStatement(
  kind: Kind,
  selection: Selection,
  after: string | number | null,
  limit: number,
  { through, skip = 0, byBytes = false }: Stretch = {},
): Statement {
  const { keys, namespaces, job, from, reverse = false, withDetails = false } = selection;
  const byCreation = selection.order === "creation";
  const wanted: Record<Condition, string | number | null | undefined> = {
    keys: keys && JSON.stringify(keys),
    keyPrefix: selection.keyPrefix || null,
    keyPrefixes: selection.keyPrefixes && JSON.stringify(selection.keyPrefixes),
    jobs: selection.jobs && jobsAsJson(selection.jobs),
    namespaces: namespaces && JSON.stringify(namespaces),
    jobId: job?.jobId ?? selection.jobId,
    namespace: job?.namespace,
    nodeId: selection.nodeId,
    unshelved: selection.unshelved ? IN_MEMORY.shelf : null,
    orphans: selection.orphans ? 1 : null,
    live: selection.live ? 1 : null,
    unusualStatus: selection.unusualStatus,
    version: selection.version,
    scaled: selection.scaled === undefined ? null : Number(selection.scaled),
    name: selection.name,
    namePrefix: selection.namePrefix || null,
    outcomes: selection.outcomes && JSON.stringify(selection.outcomes),
    after,
    through,
    from: after !== null || from === undefined ? null : byCreation ? Number(from) : from,
  };
  const values: Record<string, string | number> = { limit, skip, share: SHARED_BYTES / limit };
  const conditions: Condition[] = [];
  for (const [name, value] of Object.entries(wanted)) {
    if (value === null || value === undefined) continue;
    conditions.push(name as Condition);
    values[name] = value;
  }
  const fields = Object.entries(selection.fields ?? {});
  for (const [position, [field, value]] of fields.entries()) {
    Object.assign(values, { [`field${position}`]: field, [`value${position}`]: value });
  }

  const shape: Shape = { kind, conditions, fieldCount: fields.length, byCreation, reverse, withDetails, byBytes };
  const key = JSON.stringify(shape);
  const query = built.get(key) ?? build(shape);
  built.set(key, query);
  return { query, values };
}

function cursorOf(table: RecordTable, { byCreation }: Shape): SQLiteColumn {
  return byCreation ? table.seq : table.key;
}

function conditionsOf(shape: Shape): SQL[] {
  const { table } = LAYOUTS[shape.kind];
  const conditions = shape.conditions.map((name) => CONDITIONS[name as Condition](table, sql.placeholder(name), shape));
  for (let position = 0; position < shape.fieldCount; position++) {
    conditions.push(
      sql`${table.body} ->> ${sql.placeholder(`field${position}`)} = ${sql.placeholder(`value${position}`)}`,
    );
  }
  return conditions;
}

/** The key of a job or a variable is its namespace and its name, so an index finds a name's prefix in each namespace. */
function seeksInEachNamespace({ kind, conditions, byCreation }: Shape): boolean {
  const hasOtherIndex = conditions.some((name) => ["unshelved", "orphans", "keyPrefix"].includes(name));
  return (kind === "job" || kind === "variable") && conditions.includes("namePrefix") && !byCreation && !hasOtherIndex;
}

/** Steps from each namespace that has a row to the next. "0" follows "/". */
function namespacesIn(table: RecordTable): SQL {
  const firstFrom = (key: SQL): SQL => sql`(SELECT namespace FROM ${table} WHERE key >= ${key} ORDER BY key LIMIT 1)`;
  return sql`(WITH RECURSIVE spaces(name) AS (
      SELECT ${firstFrom(sql`''`)}
      UNION ALL SELECT ${firstFrom(sql`spaces.name || '0'`)} FROM spaces WHERE spaces.name IS NOT NULL
    ) SELECT name FROM spaces WHERE name IS NOT NULL)`;
}

/** True of a page's worth of the wanted rows of each namespace, and so of all that the page can have. */
function isFirstInItsNamespace(shape: Shape): SQL {
  const { table } = LAYOUTS[shape.kind];
  const cursors = (...names: Condition[]): Placeholder[] =>
    names.filter((name) => shape.conditions.includes(name)).map((name) => sql.placeholder(name));
  const [starts, ends] = [cursors("after", "from"), cursors("through")];
  // SQLite seeks by one bound at each end, so the prefix's and the cursor's are made one.
  const prefix = sql`space.name || '/' || ${sql.placeholder("namePrefix")}`;
  const [low] = shape.reverse ? ends : starts;
  const [high] = shape.reverse ? starts : ends;
  const lowest = low ? sql`max(${prefix}, ${low})` : prefix;
  const highest = high ? sql`min(${prefix} || char(0x10FFFF), ${high})` : sql`${prefix} || char(0x10FFFF)`;
  const others = shape.conditions.filter((name) => !["after", "from", "through"].includes(name));
  const wanted = and(between(table.key, lowest, highest), ...conditionsOf({ ...shape, conditions: others }));
  // One more, as the row at the cursor may be among them.
  const most = sql`${sql.placeholder("limit")} + ${sql.placeholder("skip")} + 1`;
  const order = (shape.reverse ? desc : asc)(table.key);
  return sql`seq IN (SELECT found.seq FROM ${namespacesIn(table)} AS space CROSS JOIN ${table} AS found
    ON found.seq IN (SELECT seq FROM ${table} WHERE ${wanted} ORDER BY ${order} LIMIT ${most}))`;
}

/** Whether only their namespaces could keep a query from going through the whole table. */
function listsNamespaces({ kind, conditions, byCreation }: Shape): boolean {
  const narrowing = conditions.filter((name) => !["after", "from", "through"].includes(name));
  return INDEXED_BY_NAMESPACE.includes(kind) && byCreation && narrowing.join() === "namespaces";
}

function isOnPageOfNamespaces(shape: Shape): SQL {
  const { table } = LAYOUTS[shape.kind];
  const order = (shape.reverse ? desc : asc)(table.seq);
  const scan = (limit: SQL): SQL =>
    sql`SELECT seq FROM ${table} WHERE ${and(...conditionsOf(shape))} ORDER BY ${order} LIMIT ${limit}`;
  return isOnPageOf(
    table,
    sql.placeholder("namespaces"),
    sql`${sql.placeholder("limit")} + ${sql.placeholder("skip")}`,
    scan,
  );
}

function build(shape: Shape): Query {
  const { table } = LAYOUTS[shape.kind];
  const cursor = cursorOf(table, shape);
  const conditions = conditionsOf(shape);
  if (seeksInEachNamespace(shape)) conditions.push(isFirstInItsNamespace(shape));
  if (listsNamespaces(shape)) conditions.push(isOnPageOfNamespaces(shape));
  const inOrder = shape.reverse ? desc : asc;
  const rows = (fields: SelectedFields): SQLWrapper & { toSQL(): Query } =>
    builder
      .select(fields)
      .from(table)
      .where(and(...conditions))
      .orderBy(inOrder(cursor))
      .limit(sql.placeholder("limit"))
      .offset(sql.placeholder("skip"));
  const details = shape.withDetails ? sql`details` : sql`NULL`;
  if (!shape.byBytes) {
    const ifSmall = (text: SQL): SQL => sql`CASE WHEN ${sizeOf(shape)} <= ${sql.placeholder("share")} THEN ${text} END`;
    return rows({
      cursor: sql`${cursor}`.as("cursor"),
      body: ifSmall(sql`body`).as("body"),
      details: (shape.withDetails ? ifSmall(details) : details).as("details"),
    }).toSQL();
  }

  const sized = rows({ id: sql`seq`.as("id"), cursor: sql`${cursor}`.as("cursor"), size: sizeOf(shape).as("size") });
  const summed = sql`SELECT *, sum(size) OVER (ORDER BY ${inOrder(sql`cursor`)} ROWS UNBOUNDED PRECEDING) AS bytes FROM ${sized}`;
  return builder
    .select({ cursor: sql`cursor`, body: sql`body`, details: details.as("details"), bytes: sql`bytes` })
    .from(sql`(${summed}) AS page CROSS JOIN ${table} ON seq = id`)
    .where(sql`bytes - size < ${sql.raw(String(PAGE_BYTES))}`)
    .orderBy(inOrder(sql`cursor`))
    .toSQL();
}

/** SQLite knows these lengths without reading the text. A derived version will need its base too. */
function sizeOf({ kind, withDetails }: Shape): SQL {
  const ofBase = "SELECT octet_length(base.body) FROM versions AS base WHERE base.key = CAST(versions.base_id AS TEXT)";
  const parts = ["octet_length(body)"];
  if (withDetails) parts.push("coalesce(octet_length(details), 0)");
  if (kind === "version") parts.push(`coalesce((${ofBase}), 0)`);
  return sql.raw(parts.join(" + "));
}
