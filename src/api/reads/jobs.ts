import type { Filter } from "../../model/filter/filter.ts";
import type { Expression } from "../../model/filter/parse.ts";
import { type JobRecord, type JobRef, type JobVersion, jobKey, ownsVersion } from "../../model/job-record.ts";
import type { JobStub } from "../../model/replies/job.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { RecordReader, Row } from "../../store/reader.ts";
import type { Selection } from "../../store/selection.ts";
import type { Listing, ListQuery } from "../kit/listing.ts";
import type { Call } from "../kit/route.ts";
import { jobStub, jobToWire } from "../wire/job.ts";
import { found } from "./found.ts";

/** A job's id may hold slashes. */
export const JOB_PATH = "/v1/job/:id{.+}";

export function jobRefOf(call: Pick<Call, "namespace" | "param">): JobRef {
  return { namespace: call.namespace, jobId: call.param("id") };
}

export function watchJob(call: Call): string[] {
  const job = jobRefOf(call);
  return [watchKey.one("job", jobKey(job)), watchKey.ofJob("version", job)];
}

export async function readJob(call: Call): Promise<JobRecord> {
  return found(await call.store.get("job", jobKey(jobRefOf(call))), "job");
}

export async function readCurrentVersion(store: RecordReader, job: JobRecord): Promise<JobVersion> {
  return found(await store.get("version", String(job.versionId)), "job");
}

/** A job's newest versions, without those of a purged job that had its name. */
export async function readVersions(
  store: RecordReader,
  job: JobRecord,
  most: number,
  narrowed: Selection = {},
): Promise<Row<"version">[]> {
  const rows = await store.first("version", { job, order: "creation", reverse: true, ...narrowed }, most);
  return rows.filter(({ record }) => ownsVersion(job, record.id));
}

/**
 * Calls `use` with each record and the version that it names, or none if that has been purged in the meantime.
 * Specifications run to a megabyte each, so only a page of them is held at once.
 */
export async function withVersions<Owner extends { readonly versionId?: number | null }, T>(
  store: RecordReader,
  owners: readonly Owner[],
  use: (owner: Owner, version: JobVersion | undefined) => T,
): Promise<T[]> {
  if (owners.length === 0) return [];
  const waiting = new Map<string, [number, Owner][]>();
  for (const [position, owner] of owners.entries()) {
    const key = String(owner.versionId);
    if (!waiting.has(key)) waiting.set(key, []);
    waiting.get(key)?.push([position, owner]);
  }
  const results = new Array<T>(owners.length);
  const serve = (key: string, version?: JobVersion): void => {
    for (const [position, owner] of waiting.get(key) ?? []) results[position] = use(owner, version);
    waiting.delete(key);
  };
  for await (const page of store.pages("version", { keys: [...waiting.keys()] })) {
    for (const { cursor, record } of page) serve(cursor, record);
  }
  for (const key of waiting.keys()) serve(key);
  return results;
}

/** A job's key begins with its namespace, so within one an index finds the prefix. */
export function jobsByPrefix(namespaces: readonly string[] | null, prefix: string): Selection {
  const [namespace] = namespaces?.length === 1 ? namespaces : [];
  return namespace === undefined
    ? { namespaces, namePrefix: prefix }
    : { keyPrefix: jobKey({ namespace, jobId: prefix }) };
}

/** True of the tests by which the `nomad` CLI and the console look for parents. No shelved child passes them. */
function rulesOutShelved(expression: Expression): boolean {
  const isNegated = expression.kind === "not";
  const inner = isNegated ? expression.operand : expression;
  if (inner.kind !== "test") return false;
  const field = inner.selector.join(".");
  if (isNegated) return field === "Periodic" && inner.test === "nil";
  return field === "ParentID" && (inner.test === "empty" || (inner.test === "equals" && inner.value === ""));
}

/** A list of jobs. It reads specifications only for `meta`, or for a filter that looks into them. */
export function jobListing(call: Call<ListQuery>, selection: Selection, withMeta: boolean): Listing<"job", JobStub> {
  const { store, access, query } = call;
  return {
    kind: "job",
    selection: { ...selection, unshelved: selection.unshelved || query.filter?.required.some(rulesOutShelved) },
    async present(rows): Promise<JobStub[]> {
      const jobs = rows.map((row) => row.record);
      if (!withMeta) return jobs.map(jobStub);
      return withVersions(
        store,
        jobs,
        (job, version): JobStub => ({ ...jobStub(job), Meta: version?.spec.Meta ?? null }),
      );
    },
    async judge(rows, filter): Promise<boolean[]> {
      const jobs = rows.map((row) => row.record);
      if (jobs[0] === undefined || !needsSpec(filter, jobs[0])) return jobs.map((job) => filter.accepts(outline(job)));
      // Filter by filter, a token that may only list jobs could spell out their specifications.
      return withVersions(store, jobs, (job, version) =>
        version === undefined || !access.rights.inNamespace(job.namespace, "read-job")
          ? false
          : filter.accepts({ ...jobStub(job), ...jobToWire(version, job) }),
      );
    },
  };
}

/** Filters see the whole job, where these two are blocks and not flags. */
function outline(job: JobRecord): object {
  return { ...jobStub(job), Periodic: job.periodic ? {} : null, ParameterizedJob: job.parameterized ? {} : null };
}

function needsSpec(filter: Filter, sample: JobRecord): boolean {
  const known = outline(sample);
  return filter.selectors.some(
    ([field = "", ...rest]) =>
      !Object.hasOwn(known, field) || (rest.length > 0 && (field === "Periodic" || field === "ParameterizedJob")),
  );
}
