import { and, eq, gt, gte, inArray, isNotNull, isNull, lt, lte, min, not, type SQL, sql } from "drizzle-orm";
import type { DrizzleD1Database } from "drizzle-orm/d1";
import { VERSIONS_KEPT } from "../model/job-record.ts";
import type { Kind } from "../model/records.ts";
import { LAYOUTS } from "./layouts.ts";
import { allocations, deployments, evaluations, IN_MEMORY, jobs, versions } from "./schema.ts";

/** How many rows one statement of a sweep looks at, and how many it deletes. */
const ROWS_PER_STRETCH = 10_000;
const ROWS_PER_BATCH = 1000;
/** A whole version and its source run to two megabytes. */
const WHOLE_VERSIONS_PER_BATCH = 200;
/** Of a table's rows, only so many of the latest are kept longer for a batch job's sake, which bounds the room that takes. */
const LATEST_ROWS_KEPT_LONGER = 200_000;

const jobIsLive = sql`(${and(eq(jobs.shelf, IN_MEMORY.shelf), eq(jobs.turn, IN_MEMORY.turn))})`;

/** The keys that live jobs hold in one field. Nulls are left out, as one would make `NOT IN` match nothing. */
function heldByJobs(field: string): SQL {
  return sql`SELECT CAST(body ->> ${field} AS TEXT) FROM ${jobs} WHERE ${jobIsLive} AND body ->> ${field} IS NOT NULL`;
}

const versionIsLive = sql`${versions.key} IN (WITH used AS MATERIALIZED (
    ${heldByJobs("versionId")} UNION ${heldByJobs("stableVersionId")}
    UNION SELECT CAST(version_id AS TEXT) FROM ${allocations} WHERE ${isNull(allocations.retiredAtMs)})
  SELECT * FROM used UNION SELECT CAST(base_id AS TEXT) FROM ${versions} WHERE base_id IS NOT NULL AND key IN used)`;

/** What the region holds in memory, for the kinds of which it does not hold all. An index finds each. */
export const IS_LIVE: { readonly [K in Kind]?: SQL } = {
  formerNode: sql`false`,
  revokedToken: sql`false`,
  historyPage: sql`false`,
  job: jobIsLive,
  allocation: isNull(allocations.retiredAtMs),
  evaluation: isNull(evaluations.closedAtMs),
  deployment: sql`${deployments.key} IN (${heldByJobs("deploymentId")})`,
  version: versionIsLive,
};

// Each of these conditions looks only at the row's own job, so that it costs the same among a million others.

function itsJobHas(table: "versions" | "allocations" | "evaluations" | "deployments", condition: SQL): SQL {
  const key = sql.raw(`${table}.namespace || '/' || ${table}.job_id`);
  return sql`EXISTS (SELECT 1 FROM ${jobs} WHERE jobs.key = ${key} AND (${condition}))`;
}

const versionId = sql`CAST(versions.key AS INTEGER)`;

/** Among its job's latest, or among the latest that no scaling made. */
const versionIsRecent = sql`${versionId} >= jobs.body ->> 'createIndex'
  AND (versions.version > (jobs.body ->> 'version') - ${VERSIONS_KEPT} OR NOT versions.scaled AND NOT EXISTS (
    SELECT 1 FROM ${versions} AS later
    WHERE later.job_id = versions.job_id AND later.namespace = versions.namespace AND NOT later.scaled
      AND CAST(later.key AS INTEGER) > ${versionId}
    LIMIT 1 OFFSET ${VERSIONS_KEPT - 1}))`;

const versionIsKeptByJob = itsJobHas(
  "versions",
  sql`${versionId} IN (jobs.body ->> 'versionId', jobs.body ->> 'stableVersionId') OR ${versionIsRecent}
    OR EXISTS (SELECT 1 FROM json_each(jobs.body, '$.versionTags') WHERE value ->> 'versionId' = ${versionId})`,
);

const versionHasAllocations = sql`EXISTS (SELECT 1 FROM ${allocations}
  WHERE allocations.job_id = versions.job_id AND allocations.namespace = versions.namespace AND version_id = ${versionId})`;

/** What is derived from a version is its own job's or a child's, whose id goes on with a slash. "0" follows "/". */
const versionIsBase = sql`EXISTS (SELECT 1 FROM ${versions} AS derived
  WHERE derived.job_id >= versions.job_id AND derived.job_id < versions.job_id || '0' AND derived.base_id = ${versionId})`;

const allocationIsShelved = sql`(allocations.body ->> 'shelved' IS NOT NULL
  AND ${itsJobHas("allocations", not(jobIsLive))})`;

const deploymentIsLatest = itsJobHas("deployments", sql`jobs.body ->> 'deploymentId' = deployments.key`);

/** A purged job's rows are not those of the next job of its name. */
function isKeptForBatchJob(table: "allocations" | "evaluations", isYoung: SQL): SQL {
  const row = sql.raw(table);
  const isOwnBatchJob = sql`jobs.body ->> 'type' IN ('batch', 'sysbatch')
    AND ${row}.body ->> 'createIndex' >= jobs.body ->> 'createIndex'`;
  return sql`(${isYoung} AND ${row}.seq > (SELECT max(latest.seq) FROM ${row} AS latest) - ${LATEST_ROWS_KEPT_LONGER}
    AND ${itsJobHas(table, isOwnBatchJob)})`;
}

interface RipeRows {
  readonly kind: Kind;
  readonly isRipe: SQL | undefined;
  readonly limit?: number;
}

/** Allocations go first, then the derived versions which only they used, and then the bases which only those did. */
function ripeRecords(throughMs: number, batchThroughMs: number): RipeRows[] {
  const allocationIsKept = isKeptForBatchJob("allocations", gt(allocations.retiredAtMs, batchThroughMs));
  const evaluationIsKept = isKeptForBatchJob("evaluations", gt(evaluations.closedAtMs, batchThroughMs));
  const versionIsRipe = and(
    lte(versions.submittedAtMs, throughMs),
    not(versionIsKeptByJob),
    not(versionHasAllocations),
  );
  return [
    {
      kind: "allocation",
      isRipe: and(lte(allocations.retiredAtMs, throughMs), not(allocationIsShelved), not(allocationIsKept)),
    },
    { kind: "evaluation", isRipe: and(lte(evaluations.closedAtMs, throughMs), not(evaluationIsKept)) },
    { kind: "deployment", isRipe: and(lte(deployments.modifiedAtMs, throughMs), not(deploymentIsLatest)) },
    { kind: "version", isRipe: and(isNotNull(versions.baseId), versionIsRipe) },
    {
      kind: "version",
      isRipe: and(isNull(versions.baseId), versionIsRipe, not(versionIsBase)),
      limit: WHOLE_VERSIONS_PER_BATCH,
    },
  ];
}

/** Goes through each table a stretch at a time, as D1 gives up on a long statement and serves nobody else meanwhile. */
export async function* deleteRetired(
  db: DrizzleD1Database,
  throughMs: number,
  batchThroughMs = throughMs,
): AsyncGenerator<void> {
  for (const { kind, isRipe, limit = ROWS_PER_BATCH } of ripeRecords(throughMs, batchThroughMs)) {
    const { table } = LAYOUTS[kind];
    const firstAfter = async (seq: number): Promise<number | null> => {
      const [first] = await db
        .select({ seq: min(table.seq) })
        .from(table)
        .where(gt(table.seq, seq));
      return first?.seq == null ? null : Number(first.seq);
    };
    for (let from = await firstAfter(0); from !== null; ) {
      const end = from + ROWS_PER_STRETCH;
      const batch = db
        .select({ seq: table.seq })
        .from(table)
        .where(and(gte(table.seq, from), lt(table.seq, end), isRipe))
        .orderBy(table.seq)
        .limit(limit);
      const deleted = await db.delete(table).where(inArray(table.seq, batch)).returning({ seq: table.seq });
      from = await firstAfter(deleted.length < limit ? end - 1 : Math.max(...deleted.map(({ seq }) => Number(seq))));
      if (from !== null) yield;
    }
  }
}
