import { eq, type Query, sql } from "drizzle-orm";
import { decode } from "../model/codec.ts";
import { withSpecs } from "../model/derived-version.ts";
import type { JobRef } from "../model/job-record.ts";
import type { Kind, Records } from "../model/records.ts";
import { lastIndex } from "./conditions.ts";
import {
  HISTORY_SIZE,
  type HistorySize,
  PAGES_PER_READ,
  type PageSearch,
  type StoredPage,
  stretchQueries,
} from "./history-pages.ts";
import { LAYOUTS } from "./layouts.ts";
import { type MemberCounts, memberCountsQuery } from "./member-counts.ts";
import { PAGE_BYTES, pageStatement, type Stretch } from "./page-query.ts";
import type { Selection } from "./selection.ts";
import { type BoundQuery, builder, filledIn } from "./statements.ts";

export interface Row<K extends Kind> {
  readonly record: Records[K];
  /** JSON text. Null if there is none, or the selection did not ask for it. */
  readonly details: string | null;
  readonly cursor: string;
  /** Of its stored text, with its details. */
  readonly length: number;
}

/** Gives the rows of each query, as of one moment. */
export type ReadRows = (queries: readonly BoundQuery[]) => Promise<object[][]>;

type Cursor = string | number;

interface StoredRow {
  readonly cursor: Cursor;
  readonly body: string;
  readonly details: string | null;
  readonly bytes?: number;
}

interface LookedUpRow {
  readonly last: number;
  readonly body: string | null;
  readonly details: string | null;
}

/** A region's first commit takes the fence, and its second stores the built-in records. */
const FIRST_USABLE_INDEX = 2;

/** How many jobs one query looks through for those that no index finds. */
const JOBS_PER_STRETCH = 50_000;

function mayScanShelves(kind: Kind, { unshelved, orphans, keys, outcomes, fields, namespaces }: Selection): boolean {
  return kind === "job" && !unshelved && !orphans && !keys && Boolean(outcomes || fields || namespaces);
}

const NO_TABLE = sql`(SELECT 1)`;
const LAST_COMMIT = builder
  .select({ cursor: lastIndex.as("cursor") })
  .from(NO_TABLE)
  .toSQL();

const builtLookups = new Map<string, Query>();

/** Selects the index, a body and its details. The join gives the index a row to travel in if there is no record. */
function lookupQuery(kind: Kind, withDetails: boolean): Query {
  const { table } = LAYOUTS[kind];
  const shape = `${kind} ${withDetails}`;
  const query =
    builtLookups.get(shape) ??
    builder
      .select({
        last: lastIndex.as("last"),
        body: table.body,
        details: withDetails ? table.details : sql`NULL`.as("details"),
      })
      .from(NO_TABLE)
      .leftJoin(table, eq(table.key, sql.placeholder("key")))
      .toSQL();
  builtLookups.set(shape, query);
  return query;
}

function rowOf<K extends Kind>(record: Records[K], { cursor, body, details }: StoredRow): Row<K> {
  return { record, details, cursor: String(cursor), length: body.length + (details?.length ?? 0) };
}

/** One request's view of a region's database. */
export class RecordReader {
  jobsPerStretch = JOBS_PER_STRETCH;
  readonly #readRows: ReadRows;
  readonly #startRegion: () => Promise<unknown>;
  #index: number | null = null;

  constructor(readRows: ReadRows, startRegion: () => Promise<unknown>) {
    this.#readRows = readRows;
    this.#startRegion = startRegion;
  }

  /** The index as of the first read. Later reads are no older, so a client that waits on it misses nothing. */
  get index(): number | null {
    return this.#index;
  }

  async get<K extends Kind>(kind: K, key: string): Promise<Records[K] | null> {
    return (await this.#readOne(kind, key, false))?.record ?? null;
  }

  getWithDetails<K extends Kind>(kind: K, key: string): Promise<Row<K> | null> {
    return this.#readOne(kind, key, true);
  }

  /** Those of the keys that exist, by key. */
  async getMany<K extends Kind>(kind: K, keys: Iterable<string>): Promise<Map<string, Records[K]>> {
    const distinct = [...new Set(keys)];
    const rows = distinct.length === 0 ? [] : await this.all(kind, { keys: distinct });
    return new Map(rows.map(({ cursor, record }) => [cursor, record]));
  }

  /** For each job, in order. */
  async countMembers(jobs: readonly JobRef[], most: number): Promise<MemberCounts[]> {
    if (jobs.length === 0) return [];
    const [counts] = await this.#readRows([memberCountsQuery(jobs, most)]);
    return counts as MemberCounts[];
  }

  /** The search goes on below `endId`, unless that is null. */
  async historyStretch(search: PageSearch): Promise<{ pages: StoredPage[]; endId: string | null }> {
    const [[end], pages] = (await this.#readRows(stretchQueries(search))) as [{ id: string }[], StoredPage[]];
    return { pages, endId: (pages.length === PAGES_PER_READ ? pages.at(-1) : end)?.id ?? null };
  }

  async historySize(): Promise<HistorySize> {
    const [[size]] = (await this.#readRows([HISTORY_SIZE])) as [[HistorySize]];
    return size;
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
    const { keys } = selection;
    const mostRows = keys?.length || LAYOUTS[kind].pageRows;
    const limit = Math.min(mostRows, selection.pageRows ?? mostRows);
    let after: Cursor | null = null;
    let byBytes = false;
    do {
      const through: Cursor | undefined = await this.#endOfStretch(kind, selection, after);
      do {
        let rows: StoredRow[] = await this.#read(kind, selection, after, limit, { through, byBytes });
        if (rows.some(({ body }) => body === null)) {
          byBytes = true;
          rows = await this.#read(kind, selection, after, limit, { through, byBytes });
        }
        yield await this.#decoded(kind, rows);
        const last = rows.at(-1);
        const isFull = rows.length === limit || (last?.bytes ?? 0) >= PAGE_BYTES;
        after = last && isFull && rows.length !== keys?.length ? last.cursor : null;
      } while (after !== null);
      after = through ?? null;
    } while (after !== null);
  }

  /** Undefined if one stretch can take all that is left. */
  async #endOfStretch(kind: Kind, selection: Selection, after: Cursor | null): Promise<Cursor | undefined> {
    if (!mayScanShelves(kind, selection)) return undefined;
    const { keyPrefix, order, reverse, from } = selection;
    const [last] = await this.#read(kind, { keyPrefix, order, reverse, from }, after, 1, {
      skip: this.jobsPerStretch - 1,
    });
    return last?.cursor;
  }

  async #readOne<K extends Kind>(kind: K, key: string, withDetails: boolean): Promise<Row<K> | null> {
    const query = filledIn({ query: lookupQuery(kind, withDetails), values: { key } });
    const rows = await this.#withIndex<StoredRow[]>(async () => {
      const [[{ last: index, body, details }]] = (await this.#readRows([query])) as [[LookedUpRow]];
      return [index, body === null ? [] : [{ cursor: key, body, details }]];
    });
    return (await this.#decoded(kind, rows))[0] ?? null;
  }

  async #decoded<K extends Kind>(kind: K, rows: readonly StoredRow[]): Promise<Row<K>[]> {
    if (kind === "version") return (await this.#decodedVersions(rows)) as Row<K>[];
    return rows.map((row) => rowOf(decode(kind, row.body), row));
  }

  /** Reads their bases in one query. A base outlasts what is derived from it, so if it is gone, that has gone too. */
  async #decodedVersions(rows: readonly StoredRow[]): Promise<Row<"version">[]> {
    const page = rows.map((row) => ({ ...row, stored: decode("version", row.body) }));
    const stored = page.map((row) => row.stored);
    const baseIds = new Set(stored.flatMap(({ derivation }) => derivation?.baseId ?? []));
    for (const { id } of stored) baseIds.delete(id);
    const bases = await this.getMany("version", Array.from(baseIds, String));
    const versions = withSpecs([...stored, ...bases.values()]);
    return page.flatMap((row) => {
      const record = versions.get(row.stored.id);
      return record ? [rowOf<"version">(record, row)] : [];
    });
  }

  async #read(
    kind: Kind,
    selection: Selection,
    after: Cursor | null,
    limit: number,
    stretch?: Stretch,
  ): Promise<StoredRow[]> {
    const query = filledIn(pageStatement(kind, selection, after, limit, stretch));
    if (this.#index !== null) return (await this.#readRows([query]))[0] as StoredRow[];

    return this.#withIndex(async () => {
      const [[last], page] = (await this.#readRows([LAST_COMMIT, query])) as [StoredRow[], StoredRow[]];
      return [Number(last?.cursor), page];
    });
  }

  /** `read` gives its result, and the index as of the same moment. */
  async #withIndex<T>(read: () => Promise<[number, T]>): Promise<T> {
    let [index, result] = await read();
    if (index < FIRST_USABLE_INDEX) {
      await this.#startRegion();
      [index, result] = await read();
    }
    this.#index = Math.min(this.#index ?? Infinity, index);
    return result;
  }
}
