import { z } from "zod";
import { block, listOf, requiredText } from "../../model/job/blocks/fields.ts";
import { type JobRecord, type JobStatus, jobKey } from "../../model/job-record.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { RecordReader, Selection } from "../../store/reader.ts";
import { allow } from "../auth/allow.ts";
import { writeBody } from "../kit/bodies.ts";
import { listQuery, listResponse } from "../kit/listing.ts";
import { flagParameter, namespacesOf } from "../kit/parameters.ts";
import { type Call, type Route, route } from "../kit/route.ts";
import { jobListing, SPECS_PER_READ, withVersions } from "../reads/jobs.ts";
import { allocationStatusToWire, jobStatusToWire } from "../wire/job-status.ts";
import type { Wire } from "../wire/values.ts";

const statusesQuery = z.object({ ...listQuery.shape, include_children: flagParameter });

async function allocationsOf(store: RecordReader, job: JobRecord): Promise<Wire[]> {
  const pages: Wire[][] = [];
  for await (const page of store.pages("allocation", { job, order: "creation" })) {
    const own = page.filter(({ record }) => record.versionId >= job.createIndex);
    pages.push(own.map(({ record }) => allocationStatusToWire(record)));
  }
  return pages.flat();
}

function childStatusesOf({ periodic, parameterized, children }: JobRecord): JobStatus[] | null {
  if (!periodic && !parameterized) return null;
  return (["pending", "running", "dead"] as const).flatMap((status) => Array(children[status]).fill(status));
}

async function statusesOf(store: RecordReader, jobs: readonly JobRecord[]): Promise<Wire[]> {
  const deployments = await store.getMany(
    "deployment",
    jobs.flatMap(({ deploymentId }) => deploymentId ?? []),
  );
  const outlines = await withVersions(store, jobs, (job, version) => ({
    job,
    count: version?.spec.TaskGroups.reduce((sum, group) => sum + group.Count, 0) ?? 0,
    isPack: version?.spec.Meta["pack.name"] !== undefined,
    deployment: deployments.get(job.deploymentId ?? ""),
    childStatuses: childStatusesOf(job),
  }));
  const statuses: Wire[] = [];
  for (const outline of outlines) {
    statuses.push(jobStatusToWire({ ...outline, allocations: await allocationsOf(store, outline.job) }));
  }
  return statuses;
}

function listStatuses(call: Call<z.infer<typeof statusesQuery>>, selection: Selection): Promise<Response> {
  const { prefix, include_children: withChildren } = call.query;
  const newestFirst = { namePrefix: prefix, order: "creation", reverse: true, pageRows: SPECS_PER_READ } as const;
  return listResponse(call, {
    ...jobListing(call, { ...newestFirst, ...selection }, false),
    // A token that may only list jobs must not learn of their allocations.
    keep: ({ record }) =>
      (withChildren || record.parentId === "") && call.access.rights.inNamespace(record.namespace, "read-job"),
    present: (rows) =>
      statusesOf(
        call.store,
        rows.map((row) => row.record),
      ),
  });
}

const common = {
  path: "/v1/jobs/statuses",
  permission: allow.listing("read-job"),
  query: statusesQuery,
  watch: () => [watchKey.all("job"), watchKey.all("allocation"), watchKey.all("deployment")],
};

export const jobStatusRoutes: Route[] = [
  route({
    ...common,
    method: "GET",
    summary: "List jobs with their allocations and latest deployments",
    handle: (call) => listStatuses(call, { namespaces: namespacesOf(call) }),
  }),
  route({
    ...common,
    method: "POST",
    summary: "Read the named jobs with their allocations and latest deployments",
    body: writeBody({ Jobs: listOf(block({ ID: requiredText, Namespace: requiredText.optional() })) }),
    handle(call) {
      const keys = call.body.Jobs.map(({ ID, Namespace = call.namespace }) =>
        jobKey({ namespace: Namespace, jobId: ID }),
      );
      return listStatuses(call, keys.length > 0 ? { keys } : { namespaces: namespacesOf(call) });
    },
  }),
];
