import { and, asc, desc, eq, gt, gte, lt, lte, type SQL, sql } from "drizzle-orm";
import { type DrizzleD1Database, drizzle } from "drizzle-orm/d1";
import type { SQLiteColumn } from "drizzle-orm/sqlite-core";
import type { JobRef } from "../model/job-record.ts";
import type { Kind, Records } from "../model/records.ts";
import { isAmong, startsWith } from "./conditions.ts";
import { LAYOUTS, type RecordTable } from "./layouts.ts";
import { commits } from "./schema.ts";

/** Which records to read. Every part that is given must hold. */
export interface Selection {
  readonly keys?: readonly string[];
  readonly keyPrefix?: string;
  /** Null is every namespace. */
  readonly namespaces?: readonly string[] | null;
  /** Of versions, deployments, evaluations, allocations and services. */
  readonly job?: JobRef;
  /** Of allocations. */
  readonly nodeId?: string;
  /** Of versions: the number that users see. */
  readonly version?: number;
  /** A job's id, a service's name, a variable's path or the hash of a token's secret. */
  readonly name?: string;
  readonly namePrefix?: string;
  /** Fields of the record, by name or by JSON path. No index serves these. */
  readonly fields?: Readonly<Record<string, string | number>>;
  /** By key unless given. */
  readonly order?: "key" | "creation";
  readonly reverse?: boolean;
  /** The cursor of the first row wanted. */
  readonly from?: string;
  readonly withDetails?: boolean;
  /** Smaller pages, for a caller that wants only a few rows. */
  readonly pageRows?: number;
}

export interface Row<K extends Kind> {
  readonly record: Records[K];
  /** JSON text. Null if there is none, or the selection did not ask for it. */
  readonly details: string | null;
  readonly cursor: string;
}

interface StoredRow {
  readonly cursor: string | number;
  readonly body: string;
  readonly details: string | null;
}

/** A region's first commit takes the fence, and its second stores the built-in records. */
const FIRST_USABLE_INDEX = 2;

/** One request's view of a region's database. */
export class RecordReader {
  readonly #db: DrizzleD1Database;
  readonly #startRegion: () => Promise<unknown>;
  #index: number | null = null;

  constructor(database: D1Database, startRegion: () => Promise<unknown>) {
    this.#db = drizzle(database);
    this.#startRegion = startRegion;
  }

  /** The index as of the first read. Later reads are no older, so a client that waits on it misses nothing. */
  get index(): number | null {
    return this.#index;
  }

  async get<K extends Kind>(kind: K, key: string): Promise<Records[K] | null> {
    const [row] = await this.first(kind, { keys: [key] }, 1);
    return row?.record ?? null;
  }

  async getWithDetails<K extends Kind>(kind: K, key: string): Promise<Row<K> | null> {
    const [row] = await this.all(kind, { keys: [key], withDetails: true });
    return row ?? null;
  }

  /** Those of the keys that exist, by key. */
  async getMany<K extends Kind>(kind: K, keys: Iterable<string>): Promise<Map<string, Records[K]>> {
    const distinct = [...new Set(keys)];
    if (distinct.length === 0) return new Map();
    const rows = await this.#read(LAYOUTS[kind].table, { keys: distinct }, null, distinct.length);
    return new Map(rows.map((row) => [String(row.cursor), JSON.parse(row.body)]));
  }

  async first<K extends Kind>(kind: K, selection: Selection, most: number): Promise<Row<K>[]> {
    const rows: Row<K>[] = [];
    for await (const page of this.pages(kind, { ...selection, pageRows: most })) {
      rows.push(...page);
      if (rows.length >= most) break;
    }
    return rows.slice(0, most);
  }

  /** Only for selections that are known to be small. */
  async all<K extends Kind>(kind: K, selection: Selection = {}): Promise<Row<K>[]> {
    const rows: Row<K>[] = [];
    for await (const page of this.pages(kind, selection)) rows.push(...page);
    return rows;
  }

  async *pages<K extends Kind>(kind: K, selection: Selection = {}): AsyncGenerator<Row<K>[], void> {
    const { table, pageRows } = LAYOUTS[kind];
    const limit = Math.min(pageRows, selection.pageRows ?? pageRows);
    let after: StoredRow | null = null;
    do {
      const rows: StoredRow[] = await this.#read(table, selection, after, limit);
      yield rows.map(({ cursor, body, details }) => ({ record: JSON.parse(body), details, cursor: String(cursor) }));
      after = rows[limit - 1] ?? null;
    } while (after !== null);
  }

  async #read(table: RecordTable, selection: Selection, after: StoredRow | null, limit: number): Promise<StoredRow[]> {
    const cursor = selection.order === "creation" ? table.seq : table.key;
    const query = this.#db
      .select({ cursor, body: table.body, details: selection.withDetails ? table.details : sql`NULL` })
      .from(table)
      .where(and(...conditionsOf(table, selection), startOf(cursor, selection, after)))
      .orderBy(selection.reverse ? desc(cursor) : asc(cursor))
      .limit(limit);
    if (this.#index !== null) return (await query) as StoredRow[];

    const lastCommit = this.#db.select({ index: sql<number>`coalesce(max(idx), 0)` }).from(commits);
    let [[last], rows] = await this.#db.batch([lastCommit, query]);
    if ((last?.index ?? 0) < FIRST_USABLE_INDEX) {
      await this.#startRegion();
      [[last], rows] = await this.#db.batch([lastCommit, query]);
    }
    this.#index = Math.min(this.#index ?? Infinity, last?.index ?? 0);
    return rows as StoredRow[];
  }
}

function startOf(cursor: SQLiteColumn, { from, reverse, order }: Selection, after: StoredRow | null): SQL | undefined {
  if (after !== null) return (reverse ? lt : gt)(cursor, after.cursor);
  if (from === undefined) return undefined;
  return (reverse ? lte : gte)(cursor, order === "creation" ? Number(from) : from);
}

function conditionsOf(table: RecordTable, selection: Selection): SQL[] {
  const { keys, keyPrefix, namespaces, job, nodeId, version, name, namePrefix, fields = {} } = selection;
  const column = (field: "namespace" | "jobId" | "nodeId" | "version" | "name"): SQLiteColumn => {
    const found = table[field];
    if (found === undefined) throw new Error(`these records cannot be selected by ${field}`);
    return found;
  };
  const conditions = Object.entries(fields).map(([field, value]) => sql`${table.body} ->> ${field} = ${value}`);
  if (keys !== undefined) conditions.push(isAmong(table.key, keys));
  if (keyPrefix) conditions.push(startsWith(table.key, keyPrefix));
  if (namespaces) conditions.push(isAmong(column("namespace"), namespaces));
  if (job !== undefined) conditions.push(eq(column("jobId"), job.jobId), eq(column("namespace"), job.namespace));
  if (nodeId !== undefined) conditions.push(eq(column("nodeId"), nodeId));
  if (version !== undefined) conditions.push(eq(column("version"), version));
  if (name !== undefined) conditions.push(eq(column("name"), name));
  if (namePrefix) conditions.push(startsWith(column("name"), namePrefix));
  return conditions;
}
