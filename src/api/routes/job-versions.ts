import * as z from "zod";
import { flag, orNull } from "../../model/job/blocks/fields.ts";
import { diffJobs } from "../../model/job/diff.ts";
import { type JobRecord, type JobVersion, VERSIONS_KEPT } from "../../model/job-record.ts";
import { Refusal } from "../../model/refusal.ts";
import type { JobDiff } from "../../model/replies/diff.ts";
import type { RecordReader, Row } from "../../store/reader.ts";
import { allow } from "../auth/allow.ts";
import { demandRightToRun } from "../auth/submission.ts";
import { indexField, textUpTo, writeBody } from "../kit/bodies.ts";
import { checked } from "../kit/input.ts";
import { flagParameter, wholeParameter } from "../kit/parameters.ts";
import { type Route, route, WRITE } from "../kit/route.ts";
import { MAX_TAG_DESCRIPTION_LENGTH, MAX_TAG_NAME_LENGTH, MAX_VERSIONS_LISTED } from "../limits.ts";
import { found } from "../reads/found.ts";
import { JOB_PATH, jobRefOf, readJob, readVersions, watchJob } from "../reads/jobs.ts";
import { submissionOf } from "../reads/submissions.ts";
import { authorToWire } from "../wire/history.ts";
import { jobToWire, versionTagToWire } from "../wire/job.ts";
import { nullIfEmpty } from "../wire/values.ts";
import { jobWrittenToWire } from "../wire/written.ts";

async function readVersion(store: RecordReader, job: JobRecord, version: number): Promise<Row<"version">> {
  const [row] = await readVersions(store, job, 1, { version, withDetails: true });
  return found(row, `version ${version} of job ${JSON.stringify(job.jobId)}`);
}

/** The newest versions, those that scalings have pushed back, and the older ones that are tagged. */
async function readListed(store: RecordReader, job: JobRecord): Promise<JobVersion[]> {
  const rows = await readVersions(store, job, MAX_VERSIONS_LISTED);
  if (rows.some(({ record }) => record.scaled)) {
    rows.push(...(await readVersions(store, job, VERSIONS_KEPT, { scaled: false })));
  }
  const listed = new Map(rows.map(({ record }) => [record.id, record]));
  const unlisted = (job.versionTags ?? []).filter(({ versionId }) => !listed.has(versionId));
  const older = await store.getMany(
    "version",
    unlisted.map(({ versionId }) => String(versionId)),
  );
  return [...listed.values(), ...older.values()].sort((a, b) => b.id - a.id);
}

function versionTagged(job: JobRecord, versions: readonly JobVersion[], name: string): JobVersion {
  const tag = job.versionTags?.find((each) => each.name === name);
  return found(
    versions.find(({ id }) => id === tag?.versionId),
    `tag ${JSON.stringify(name)}`,
  );
}

/** Each version against `base` or, without one, against the version before it. */
function diffsOf(versions: readonly JobVersion[], base: JobVersion | undefined): JobDiff[] {
  return versions.flatMap((version, position) => {
    const earlier = base ?? versions[position + 1];
    return earlier ? [diffJobs(earlier.spec, version.spec, { contextual: true, annotated: false })] : [];
  });
}

export const jobVersionRoutes: Route[] = [
  route({
    method: "GET",
    path: `${JOB_PATH}/versions`,
    summary: "List a job's versions, newest first",
    permission: allow.namespace("read-job"),
    query: z.object({
      diffs: flagParameter,
      diff_version: wholeParameter.optional(),
      diff_tag: z.string().optional(),
    }),
    watch: watchJob,
    async handle(call) {
      const { store, query } = call;
      const job = await readJob(call);
      const versions = await readListed(store, job);
      const base = query.diff_version === undefined ? undefined : await readVersion(store, job, query.diff_version);
      const tagged = query.diff_tag ? versionTagged(job, versions, query.diff_tag) : undefined;
      return {
        Versions: versions.map((version) => ({
          ...jobToWire(version, job),
          Author: version.author ? authorToWire(version.author) : null,
        })),
        Diffs: query.diffs ? nullIfEmpty(diffsOf(versions, tagged ?? base?.record)) : null,
        Index: store.index ?? 0,
      };
    },
  }),
  route({
    method: "GET",
    path: `${JOB_PATH}/submission`,
    summary: "Read the source of one version of a job",
    permission: allow.namespace("read-job"),
    query: z.object({ version: wholeParameter.optional() }),
    watch: watchJob,
    async handle(call) {
      const job = await readJob(call);
      const row = await readVersion(call.store, job, call.query.version ?? job.version);
      const submission = found(await submissionOf(call.store, job, row), "job source");
      const { version: Version, id: JobModifyIndex } = row.record;
      return { ...submission, JobID: job.jobId, Namespace: job.namespace, Version, JobModifyIndex };
    },
  }),
  route({
    method: WRITE,
    path: `${JOB_PATH}/revert`,
    summary: "Register an earlier version of a job again",
    permission: allow.namespace("revert-job"),
    body: writeBody({ JobVersion: indexField.default(0), EnforcePriorVersion: orNull(indexField) }),
    async handle(call) {
      const { body, store, region } = call;
      const job = await readJob(call);
      if (body.JobVersion === job.version) throw new Refusal(400, "can't revert to current version");
      const row = await readVersion(store, job, body.JobVersion);
      demandRightToRun(call.access.rights, row.record.spec, "revert-job");
      const written = await region.execute("registerJob", {
        job: row.record.spec,
        submission: (await submissionOf(store, job, row)) ?? undefined,
        revertsTo: body.JobVersion,
        enforcePriorVersion: body.EnforcePriorVersion ?? undefined,
      });
      return jobWrittenToWire(written, region.index);
    },
  }),
  route({
    method: WRITE,
    path: `${JOB_PATH}/stable`,
    summary: "Mark a version of a job stable or not",
    permission: allow.namespace("stable-job"),
    body: writeBody({ JobVersion: indexField.default(0), Stable: flag }),
    async handle(call) {
      const { body, store, region } = call;
      const job = await readJob(call);
      const { record: version } = await readVersion(store, job, body.JobVersion);
      const stableOnes = await readVersions(store, job, 2, { fields: { stable: 1 } });
      const otherStable = stableOnes.find(({ record }) => record.id !== version.id)?.record ?? null;
      await region.execute("setStability", { version, stable: body.Stable, otherStable });
      return { JobModifyIndex: job.versionId, Index: region.index };
    },
  }),
  route({
    method: WRITE,
    path: `${JOB_PATH}/versions/:name/tag`,
    summary: "Tag a version of a job, by default the current one",
    permission: allow.namespace("tag-job-version"),
    body: writeBody({ Version: orNull(indexField), Description: textUpTo(MAX_TAG_DESCRIPTION_LENGTH) }),
    async handle(call) {
      const { body, store, region } = call;
      const tag = {
        name: checked(textUpTo(MAX_TAG_NAME_LENGTH), call.param("name"), "tag"),
        description: body.Description,
      };
      const job = await readJob(call);
      const { record } = await readVersion(store, job, body.Version ?? job.version);
      const { atMs } = await region.execute("tagVersion", { ...jobRefOf(call), ...tag, versionId: record.id });
      return { ...versionTagToWire({ ...tag, atMs }), Index: region.index };
    },
  }),
  route({
    method: "DELETE",
    path: `${JOB_PATH}/versions/:name/tag`,
    summary: "Remove a version's tag",
    permission: allow.namespace("tag-job-version"),
    async handle(call) {
      await call.region.execute("untagVersion", { ...jobRefOf(call), name: call.param("name") });
      return { Index: call.region.index };
    },
  }),
];
