import { sameButForScale } from "../../model/derived-version.ts";
import type { JobRecord, JobSubmission } from "../../model/job-record.ts";
import type { RecordReader, Row } from "../../store/reader.ts";
import { MAX_VERSIONS_LISTED } from "../limits.ts";
import { readVersions } from "./jobs.ts";

/** A stop, a change of scale or an automatic revert makes a version with no file. It has that of the one it came from. */
export async function submissionOf(
  store: RecordReader,
  job: JobRecord,
  { record, details, cursor }: Row<"version">,
): Promise<JobSubmission | null> {
  if (details !== null) return JSON.parse(details);
  for (const { record: origin } of await readVersions(store, job, MAX_VERSIONS_LISTED, {
    from: cursor,
    scaled: false,
  })) {
    if (origin.id === record.id || !sameButForScale(origin.spec, record.spec)) continue;
    const source = (await store.getWithDetails("version", String(origin.id)))?.details;
    if (source) return JSON.parse(source);
  }
  return null;
}
