import type { Kind } from "../model/records.ts";
import type { Sql } from "./sql.ts";

const VERSIONS_KEPT_PER_JOB = 6;

/** The keys that jobs hold in one field. Nulls are left out, as one would make `NOT IN` match nothing. */
function heldByJobs(field: "versionId" | "stableVersionId" | "deploymentId"): string {
  return `SELECT CAST(body ->> '${field}' AS TEXT) FROM jobs WHERE body ->> '${field}' IS NOT NULL`;
}

function versionIsUsedBy(allocationsThatCount: string): string {
  return `versions.key IN (${heldByJobs("versionId")} UNION ${heldByJobs("stableVersionId")}
    UNION SELECT CAST(version_id AS TEXT) FROM allocations WHERE ${allocationsThatCount})`;
}

const DEPLOYMENT_IS_LATEST = `deployments.key IN (${heldByJobs("deploymentId")})`;

const VERSION_IS_RECENT = `EXISTS (SELECT 1 FROM jobs
  WHERE jobs.key = versions.namespace || '/' || versions.job_id
    AND CAST(versions.key AS INTEGER) >= jobs.body ->> 'createIndex'
    AND versions.version > (jobs.body ->> 'version') - ${VERSIONS_KEPT_PER_JOB})`;

/** What the region holds in memory, for the kinds that also have history. */
export const IS_LIVE: { readonly [K in Kind]?: string } = {
  allocation: "retired_at_ms IS NULL",
  evaluation: "closed_at_ms IS NULL",
  deployment: DEPLOYMENT_IS_LATEST,
  version: versionIsUsedBy("retired_at_ms IS NULL"),
};

/** Allocations go first, so that the versions which only they used go in the same commit. */
const COLLECTION = [
  "DELETE FROM allocations WHERE retired_at_ms <= ?",
  "DELETE FROM evaluations WHERE closed_at_ms <= ?",
  `DELETE FROM deployments WHERE modified_at_ms <= ? AND NOT ${DEPLOYMENT_IS_LATEST}`,
  `DELETE FROM versions WHERE submitted_at_ms <= ? AND NOT ${versionIsUsedBy("true")} AND NOT ${VERSION_IS_RECENT}`,
];

export function collectionStatements(throughMs: number): Sql[] {
  return COLLECTION.map((text) => ({ text, parameters: [throughMs] }));
}
