import { sameSpec } from "../../model/job/field-classes.ts";
import type { Job } from "../../model/job/job.ts";
import type { JobRecord, JobSubmission } from "../../model/job-record.ts";
import type { RecordReader, Row } from "../../store/reader.ts";
import { MAX_VERSIONS_LISTED } from "../limits.ts";
import { readVersions } from "./jobs.ts";

function apartFromRunState(spec: Job): Job {
  return { ...spec, Stop: false, TaskGroups: spec.TaskGroups.map((group) => ({ ...group, Count: 0 })) };
}

/** A stop, a change of scale or an automatic revert makes a version with no file. It has that of the one it came from. */
export async function submissionOf(
  store: RecordReader,
  job: JobRecord,
  { record, details, cursor }: Row<"version">,
): Promise<JobSubmission | null> {
  if (details !== null) return JSON.parse(details);
  const wanted = apartFromRunState(record.spec);
  const earlier = (await readVersions(store, job, MAX_VERSIONS_LISTED, { from: cursor })).slice(1);
  for (const { record: origin } of earlier) {
    if (!sameSpec(apartFromRunState(origin.spec), wanted)) continue;
    const source = (await store.getWithDetails("version", String(origin.id)))?.details;
    if (source) return JSON.parse(source);
  }
  return null;
}
