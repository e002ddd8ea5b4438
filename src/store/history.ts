import { and, gt, inArray, isNotNull, isNull, lte, not, type SQL, sql } from "drizzle-orm";
import type { DrizzleD1Database } from "drizzle-orm/d1";
import { VERSIONS_KEPT } from "../model/job-record.ts";
import type { Kind } from "../model/records.ts";
import { LAYOUTS } from "./layouts.ts";
import { allocations, deployments, evaluations, jobs, versions } from "./schema.ts";

const ROWS_PER_BATCH = 1000;
/** A whole version and its source run to two megabytes. */
const VERSIONS_PER_BATCH = 200;

/** The keys that jobs hold in one field. Nulls are left out, as one would make `NOT IN` match nothing. */
function heldByJobs(field: string): SQL {
  return sql`SELECT CAST(body ->> ${field} AS TEXT) FROM ${jobs} WHERE body ->> ${field} IS NOT NULL`;
}

function versionsUsedBy(allocationsThatCount: SQL): SQL {
  return sql`${heldByJobs("versionId")} UNION ${heldByJobs("stableVersionId")}
    UNION SELECT CAST(version_id AS TEXT) FROM ${allocations} WHERE ${allocationsThatCount}`;
}

const BASES = sql`SELECT CAST(base_id AS TEXT) FROM ${versions} WHERE base_id IS NOT NULL`;

const versionIsLive = sql`${versions.key} IN (WITH used AS MATERIALIZED (${versionsUsedBy(isNull(allocations.retiredAtMs))})
  SELECT * FROM used UNION ${BASES} AND key IN used)`;

const deploymentIsLatest = sql`${deployments.key} IN (${heldByJobs("deploymentId")})`;

const versionIsTagged = sql`${versions.key} IN (SELECT CAST(tag.value ->> 'versionId' AS TEXT)
  FROM ${jobs}, json_each(jobs.body, '$.versionTags') AS tag)`;

/** Among its job's latest, or among the latest that no scaling made. */
const versionIsRecent = sql`EXISTS (SELECT 1 FROM ${jobs}
  WHERE jobs.key = versions.namespace || '/' || versions.job_id
    AND CAST(versions.key AS INTEGER) >= jobs.body ->> 'createIndex'
    AND (versions.version > (jobs.body ->> 'version') - ${VERSIONS_KEPT} OR NOT versions.scaled AND NOT EXISTS (
      SELECT 1 FROM ${versions} AS later
      WHERE later.job_id = versions.job_id AND later.namespace = versions.namespace AND NOT later.scaled
        AND CAST(later.key AS INTEGER) > CAST(versions.key AS INTEGER)
      LIMIT 1 OFFSET ${VERSIONS_KEPT - 1})))`;

/** What the region holds in memory, for the kinds that also have history. */
export const IS_LIVE: { readonly [K in Kind]?: SQL } = {
  formerNode: sql`false`,
  revokedToken: sql`false`,
  allocation: isNull(allocations.retiredAtMs),
  evaluation: isNull(evaluations.closedAtMs),
  deployment: deploymentIsLatest,
  version: versionIsLive,
};

interface RipeRows {
  readonly kind: Kind;
  readonly isRipe: SQL | undefined;
  readonly limit?: number;
}

/** Allocations go first, then the derived versions which only they used, and then the bases which only those did. */
function ripeHistory(throughMs: number): RipeRows[] {
  const isKept = sql`(${versions.key} IN (${versionsUsedBy(sql`true`)}) OR ${versionIsRecent} OR ${versionIsTagged})`;
  const versionIsRipe = and(lte(versions.submittedAtMs, throughMs), not(isKept));
  return [
    { kind: "allocation", isRipe: lte(allocations.retiredAtMs, throughMs) },
    { kind: "evaluation", isRipe: lte(evaluations.closedAtMs, throughMs) },
    { kind: "deployment", isRipe: and(lte(deployments.modifiedAtMs, throughMs), not(deploymentIsLatest)) },
    { kind: "version", isRipe: and(isNotNull(versions.baseId), versionIsRipe) },
    { kind: "version", isRipe: and(sql`${versions.key} NOT IN (${BASES})`, versionIsRipe), limit: VERSIONS_PER_BATCH },
  ];
}

/** Deletes a batch at a time, as D1 gives up on a long statement and serves nobody else meanwhile. */
export async function* deleteHistory(db: DrizzleD1Database, throughMs: number): AsyncGenerator<void> {
  for (const { kind, isRipe, limit = ROWS_PER_BATCH } of ripeHistory(throughMs)) {
    const { table } = LAYOUTS[kind];
    for (let after = 0; ; ) {
      const batch = db
        .select({ seq: table.seq })
        .from(table)
        .where(and(gt(table.seq, after), isRipe))
        .orderBy(table.seq)
        .limit(limit);
      const deleted = await db.delete(table).where(inArray(table.seq, batch)).returning({ seq: table.seq });
      if (deleted.length < limit) break;
      after = Math.max(...deleted.map(({ seq }) => Number(seq)));
      yield;
    }
  }
}
