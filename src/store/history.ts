import { and, gt, inArray, isNull, lte, not, type SQL, sql } from "drizzle-orm";
import type { DrizzleD1Database } from "drizzle-orm/d1";
import type { Kind } from "../model/records.ts";
import { LAYOUTS } from "./layouts.ts";
import { allocations, deployments, evaluations, jobs, versions } from "./schema.ts";

const VERSIONS_KEPT_PER_JOB = 6;
const ROWS_PER_BATCH = 1000;
/** A version and its source run to two megabytes. */
const VERSIONS_PER_BATCH = 200;

/** The keys that jobs hold in one field. Nulls are left out, as one would make `NOT IN` match nothing. */
function heldByJobs(field: string): SQL {
  return sql`SELECT CAST(body ->> ${field} AS TEXT) FROM ${jobs} WHERE body ->> ${field} IS NOT NULL`;
}

function versionIsUsedBy(allocationsThatCount: SQL): SQL {
  return sql`${versions.key} IN (${heldByJobs("versionId")} UNION ${heldByJobs("stableVersionId")}
    UNION SELECT CAST(version_id AS TEXT) FROM ${allocations} WHERE ${allocationsThatCount})`;
}

const deploymentIsLatest = sql`${deployments.key} IN (${heldByJobs("deploymentId")})`;

const versionIsTagged = sql`${versions.key} IN (SELECT CAST(tag.value ->> 'versionId' AS TEXT)
  FROM ${jobs}, json_each(jobs.body, '$.versionTags') AS tag)`;

const versionIsRecent = sql`EXISTS (SELECT 1 FROM ${jobs}
  WHERE jobs.key = versions.namespace || '/' || versions.job_id
    AND CAST(versions.key AS INTEGER) >= jobs.body ->> 'createIndex'
    AND versions.version > (jobs.body ->> 'version') - ${VERSIONS_KEPT_PER_JOB})`;

/** What the region holds in memory, for the kinds that also have history. */
export const IS_LIVE: { readonly [K in Kind]?: SQL } = {
  formerNode: sql`false`,
  revokedToken: sql`false`,
  allocation: isNull(allocations.retiredAtMs),
  evaluation: isNull(evaluations.closedAtMs),
  deployment: deploymentIsLatest,
  version: versionIsUsedBy(isNull(allocations.retiredAtMs)),
};

/** Allocations go first, so that the versions which only they used can follow. */
function ripeHistory(throughMs: number): [Kind, SQL | undefined][] {
  const versionIsKept = sql`(${versionIsUsedBy(sql`true`)} OR ${versionIsRecent} OR ${versionIsTagged})`;
  return [
    ["allocation", lte(allocations.retiredAtMs, throughMs)],
    ["evaluation", lte(evaluations.closedAtMs, throughMs)],
    ["deployment", and(lte(deployments.modifiedAtMs, throughMs), not(deploymentIsLatest))],
    ["version", and(lte(versions.submittedAtMs, throughMs), not(versionIsKept))],
  ];
}

/** Deletes a batch at a time, as D1 gives up on a long statement and serves nobody else meanwhile. */
export async function* deleteHistory(db: DrizzleD1Database, throughMs: number): AsyncGenerator<void> {
  for (const [kind, isRipe] of ripeHistory(throughMs)) {
    const { table } = LAYOUTS[kind];
    const limit = kind === "version" ? VERSIONS_PER_BATCH : ROWS_PER_BATCH;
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
