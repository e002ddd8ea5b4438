import { and, eq, gt, isNotNull, or, type Query, sql } from "drizzle-orm";
import type { Allocation } from "../model/allocation.ts";
import { decode } from "../model/codec.ts";
import type { JobRecord } from "../model/job-record.ts";
import { isAmong } from "./conditions.ts";
import type { FrontQuery, NamedQuery, ShelvedRecords } from "./contract.ts";
import { allocations, jobs, versions } from "./schema.ts";
import { bind, builder, type Statement } from "./statements.ts";

/** A front is cut short where its children's specifications come to this. */
const FRONT_BYTES = 4_000_000;
const ALLOCATIONS_PER_PAGE = 5000;

const FRONT = builder
  .select({ body: jobs.body })
  .from(jobs)
  .where(eq(jobs.shelf, sql.placeholder("shelf")))
  .orderBy(jobs.turn, jobs.key)
  .limit(sql.placeholder("most"))
  .toSQL();

const BY_KEY = builder
  .select({ body: jobs.body })
  .from(jobs)
  .where(isAmong(jobs.key, sql.placeholder("keys")))
  .toSQL();

const BY_TOKEN = builder
  .select({ body: jobs.body })
  .from(jobs)
  .where(and(isNotNull(jobs.token), isAmong(jobs.token, sql.placeholder("tokens"))))
  .toSQL();

const ofJobs = sql`(${allocations.jobId}, ${allocations.namespace})
  IN (SELECT value ->> 0, value ->> 1 FROM json_each(${sql.placeholder("jobs")}))`;
/** The plus keeps SQLite from walking the whole table in order, which it would think cheaper than to sort. */
const unindexedSeq = sql`+${allocations.seq}`;

const ALLOCATIONS = builder
  .select({ body: allocations.body, seq: allocations.seq })
  .from(allocations)
  .where(and(ofJobs, gt(unindexedSeq, sql.placeholder("after")), sql`${allocations.body} ->> 'shelved'`))
  .orderBy(unindexedSeq)
  .limit(ALLOCATIONS_PER_PAGE)
  .toSQL();

const isWanted = isAmong(versions.key, sql.placeholder("keys"));

const VERSIONS_AND_BASES = builder
  .select({ body: versions.body })
  .from(versions)
  .where(or(isWanted, sql`${versions.key} IN (SELECT CAST(base_id AS TEXT) FROM ${versions} WHERE ${isWanted})`))
  .toSQL();

function rowsOf(database: D1Database, query: Query, values: Statement["values"]): Promise<[string, number][]> {
  return bind(database, { query, values }).raw<[string, number]>();
}

async function shelvedJobs(database: D1Database, query: Query, values: Statement["values"]): Promise<JobRecord[]> {
  const rows = await rowsOf(database, query, values);
  return rows.map(([body]) => decode("job", body)).filter(({ shelved }) => shelved);
}

export async function readFront(database: D1Database, { shelf, most, whole }: FrontQuery): Promise<ShelvedRecords> {
  const front = await shelvedJobs(database, FRONT, { shelf, most });
  if (!whole) return { jobs: front, versions: [], allocations: [] };
  let bytes = 0;
  const last = front.findIndex(({ shelved }) => {
    bytes += shelved?.bytes ?? 0;
    return bytes >= FRONT_BYTES;
  });
  return withTheirRecords(database, last < 0 ? front : front.slice(0, last + 1));
}

export async function readNamed(database: D1Database, { keys, tokens }: NamedQuery): Promise<ShelvedRecords> {
  const named = keys.length > 0 ? await shelvedJobs(database, BY_KEY, { keys: JSON.stringify(keys) }) : [];
  const found = await withTheirRecords(database, named);
  if (tokens.length === 0) return found;
  const dispatched = await shelvedJobs(database, BY_TOKEN, { tokens: JSON.stringify(tokens) });
  const ids = new Set(named.map(({ versionId }) => versionId));
  return { ...found, jobs: [...named, ...dispatched.filter(({ versionId }) => !ids.has(versionId))] };
}

async function withTheirRecords(database: D1Database, children: readonly JobRecord[]): Promise<ShelvedRecords> {
  if (children.length === 0) return { jobs: [], versions: [], allocations: [] };
  const allocs = await shelvedAllocations(database, children);
  const ids = new Set([...children, ...allocs].map(({ versionId }) => versionId));
  for (const { stableVersionId } of children) if (stableVersionId !== null) ids.add(stableVersionId);
  const rows = await rowsOf(database, VERSIONS_AND_BASES, { keys: JSON.stringify(Array.from(ids, String)) });
  return { jobs: children, versions: rows.map(([body]) => decode("version", body)), allocations: allocs };
}

async function shelvedAllocations(database: D1Database, children: readonly JobRecord[]): Promise<Allocation[]> {
  const refs = JSON.stringify(children.map(({ jobId, namespace }) => [jobId, namespace]));
  const allocs: Allocation[] = [];
  for (let after = 0; ; ) {
    const rows = await rowsOf(database, ALLOCATIONS, { jobs: refs, after });
    for (const [body, seq] of rows) {
      allocs.push(decode("allocation", body));
      after = seq;
    }
    if (rows.length < ALLOCATIONS_PER_PAGE) return allocs;
  }
}
