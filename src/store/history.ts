import { and, isNull, lte, not, type SQL, sql } from "drizzle-orm";
import type { Kind } from "../model/records.ts";
import { allocations, deployments, evaluations, jobs, versions } from "./schema.ts";
import { builder, type Statement } from "./statements.ts";

const VERSIONS_KEPT_PER_JOB = 6;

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
  allocation: isNull(allocations.retiredAtMs),
  evaluation: isNull(evaluations.closedAtMs),
  deployment: deploymentIsLatest,
  version: versionIsUsedBy(isNull(allocations.retiredAtMs)),
};

/** Allocations go first, so that the versions which only they used go in the same commit. */
export function collectionStatements(throughMs: number): Statement[] {
  return [
    builder.delete(allocations).where(lte(allocations.retiredAtMs, throughMs)),
    builder.delete(evaluations).where(lte(evaluations.closedAtMs, throughMs)),
    builder.delete(deployments).where(and(lte(deployments.modifiedAtMs, throughMs), not(deploymentIsLatest))),
    builder
      .delete(versions)
      .where(
        and(
          lte(versions.submittedAtMs, throughMs),
          not(versionIsUsedBy(sql`true`)),
          not(versionIsRecent),
          not(versionIsTagged),
        ),
      ),
  ].map((deletion) => ({ query: deletion.toSQL(), values: {} }));
}
