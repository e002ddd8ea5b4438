import type { JobRef } from "../model/job-record.ts";
import type { BoundQuery } from "./statements.ts";

/** Each stops at the limit that was asked for. */
export interface MemberCounts {
  readonly allocations: number;
  /** The jobs whose ids go on from its own with a slash. "0" follows "/". */
  readonly children: number;
}

const COUNTS = `SELECT
  (SELECT count(*) FROM (SELECT 1 FROM allocations WHERE job_id = asked.id AND namespace = asked.space LIMIT ?2))
    AS allocations,
  (SELECT count(*) FROM (SELECT 1 FROM jobs
    WHERE jobs.key >= asked.space || '/' || asked.id || '/' AND jobs.key < asked.space || '/' || asked.id || '0' LIMIT ?2))
    AS children
  FROM (SELECT key AS position, value ->> 0 AS id, value ->> 1 AS space FROM json_each(?1)) AS asked ORDER BY position`;

export function jobsAsJson(jobs: readonly JobRef[]): string {
  return JSON.stringify(jobs.map(({ jobId, namespace }) => [jobId, namespace]));
}

/** Gives a row for each job, in order, from the indexes alone. */
export function memberCountsQuery(jobs: readonly JobRef[], most: number): BoundQuery {
  return { sql: COUNTS, params: [jobsAsJson(jobs), most] };
}
