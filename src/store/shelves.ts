import { and, eq, gt, isNotNull, or, type Query, sql } from "drizzle-orm";
import type { SelectedFields } from "drizzle-orm/sqlite-core";
import type { Allocation } from "../model/allocation.ts";
import { decode } from "../model/codec.ts";
import type { JobRecord } from "../model/job-record.ts";
import { isAmong } from "./conditions.ts";
import type { FrontQuery, NamedQuery, ShelvedRecords } from "./contract.ts";
import { allocations, jobs, versions } from "./schema.ts";
import { bodiesOf, type SizedRow, sizedColumns, sizedRows } from "./sized-rows.ts";
import { builder } from "./statements.ts";

/** A front is cut short where all that its children bring comes to this. */
const FRONT_BYTES = 4_000_000;
const ALLOCATIONS_PER_PAGE = 5000;

const ownVersion = "versions AS own WHERE own.key = CAST(jobs.body ->> 'versionId' AS TEXT)";
const baseKey = `(SELECT CAST(own.base_id AS TEXT) FROM ${ownVersion})`;

/** What a child brings beside its own row. Neighbours mostly share their base. */
const BULK = {
  baseKey: sql.raw(baseKey),
  baseBytes: sql.raw(`(SELECT octet_length(base.body) FROM versions AS base WHERE base.key = ${baseKey})`),
  ownBytes: sql.raw(`(jobs.body ->> '$.shelved.bytes') + (SELECT total(octet_length(own.body)) FROM allocations AS own
    WHERE own.job_id = jobs.name AND own.namespace = jobs.namespace)`),
};

type FrontRow = [...SizedRow, baseKey?: string | null, baseBytes?: number | null, ownBytes?: number];

function frontQuery(columns: SelectedFields): Query {
  return builder
    .select(columns)
    .from(jobs)
    .where(eq(jobs.shelf, sql.placeholder("shelf")))
    .orderBy(jobs.turn, jobs.key)
    .limit(sql.placeholder("most"))
    .toSQL();
}

const FRONT = frontQuery(sizedColumns(jobs));
const WHOLE_FRONT = frontQuery({ ...sizedColumns(jobs), ...BULK });

const BY_KEY = builder
  .select(sizedColumns(jobs))
  .from(jobs)
  .where(isAmong(jobs.key, sql.placeholder("names")))
  .toSQL();

const BY_TOKEN = builder
  .select(sizedColumns(jobs))
  .from(jobs)
  .where(and(isNotNull(jobs.token), isAmong(jobs.token, sql.placeholder("names"))))
  .toSQL();

const ofJobs = sql`(${allocations.jobId}, ${allocations.namespace})
  IN (SELECT value ->> 0, value ->> 1 FROM json_each(${sql.placeholder("jobs")}))`;
/** The plus keeps SQLite from walking the whole table in order, which it would think cheaper than to sort. */
const unindexedSeq = sql`+${allocations.seq}`;

const ALLOCATIONS = builder
  .select(sizedColumns(allocations))
  .from(allocations)
  .where(and(ofJobs, gt(unindexedSeq, sql.placeholder("after")), sql`${allocations.body} ->> 'shelved'`))
  .orderBy(unindexedSeq)
  .limit(ALLOCATIONS_PER_PAGE)
  .toSQL();

const isWanted = isAmong(versions.key, sql.placeholder("keys"));

const VERSIONS_AND_BASES = builder
  .select(sizedColumns(versions))
  .from(versions)
  .where(or(isWanted, sql`${versions.key} IN (SELECT CAST(base_id AS TEXT) FROM ${versions} WHERE ${isWanted})`))
  .toSQL();

async function shelvedJobs(database: D1Database, rows: readonly FrontRow[]): Promise<JobRecord[]> {
  const bodies = await bodiesOf(database, jobs, rows);
  return bodies.map((body) => decode("job", body)).filter(({ shelved }) => shelved);
}

async function shelvedAmong(database: D1Database, query: Query, names: readonly string[]): Promise<JobRecord[]> {
  if (names.length === 0) return [];
  const statement = { query, values: { names: JSON.stringify(names) } };
  return shelvedJobs(database, await sizedRows(database, statement, names.length));
}

export async function readFront(database: D1Database, { shelf, most, whole }: FrontQuery): Promise<ShelvedRecords> {
  const statement = { query: whole ? WHOLE_FRONT : FRONT, values: { shelf, most } };
  const front = await shelvedJobs(database, withinFrontBytes(await sizedRows<FrontRow>(database, statement, most)));
  return whole ? withTheirRecords(database, front) : { jobs: front, versions: [], allocations: [] };
}

function withinFrontBytes(rows: readonly FrontRow[]): readonly FrontRow[] {
  const bases = new Set<unknown>();
  let bytes = 0;
  for (const [position, [, jobBytes, , base, baseBytes, ownBytes]] of rows.entries()) {
    if (bytes >= FRONT_BYTES) return rows.slice(0, position);
    bytes += jobBytes + (ownBytes ?? 0) + (bases.has(base) ? 0 : (baseBytes ?? 0));
    bases.add(base);
  }
  return rows;
}

export async function readNamed(database: D1Database, { keys, tokens }: NamedQuery): Promise<ShelvedRecords> {
  const named = await shelvedAmong(database, BY_KEY, keys);
  const found = await withTheirRecords(database, named);
  const dispatched = await shelvedAmong(database, BY_TOKEN, tokens);
  const ids = new Set(named.map(({ versionId }) => versionId));
  return { ...found, jobs: [...named, ...dispatched.filter(({ versionId }) => !ids.has(versionId))] };
}

async function withTheirRecords(database: D1Database, children: readonly JobRecord[]): Promise<ShelvedRecords> {
  if (children.length === 0) return { jobs: [], versions: [], allocations: [] };
  const allocs = await shelvedAllocations(database, children);
  const ids = new Set([...children, ...allocs].map(({ versionId }) => versionId));
  for (const { stableVersionId } of children) if (stableVersionId !== null) ids.add(stableVersionId);
  const statement = { query: VERSIONS_AND_BASES, values: { keys: JSON.stringify(Array.from(ids, String)) } };
  // Each may bring a base.
  const bodies = await bodiesOf(database, versions, await sizedRows(database, statement, 2 * ids.size));
  return { jobs: children, versions: bodies.map((body) => decode("version", body)), allocations: allocs };
}

async function shelvedAllocations(database: D1Database, children: readonly JobRecord[]): Promise<Allocation[]> {
  const refs = JSON.stringify(children.map(({ jobId, namespace }) => [jobId, namespace]));
  const allocs: Allocation[] = [];
  for (let after = 0; ; ) {
    const rows = await sizedRows(database, { query: ALLOCATIONS, values: { jobs: refs, after } }, ALLOCATIONS_PER_PAGE);
    for (const body of await bodiesOf(database, allocations, rows)) allocs.push(decode("allocation", body));
    after = rows.at(-1)?.[0] ?? after;
    if (rows.length < ALLOCATIONS_PER_PAGE) return allocs;
  }
}
