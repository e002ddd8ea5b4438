import * as z from "zod";
import { block, listOf, requiredText } from "../../model/job/blocks/fields.ts";
import { type JobRecord, type JobStatus, jobKey, ownsVersion } from "../../model/job-record.ts";
import type { AllocationOutline, JobOutline } from "../../model/replies/job-status.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { RecordReader } from "../../store/reader.ts";
import type { Selection } from "../../store/selection.ts";
import { allow } from "../auth/allow.ts";
import { writeBody } from "../kit/bodies.ts";
import type { JsonResponse } from "../kit/json-response.ts";
import { listQuery, listResponse } from "../kit/listing.ts";
import { flagParameter, namespacesOf } from "../kit/parameters.ts";
import { type Call, type Route, route } from "../kit/route.ts";
import { LongItem } from "../kit/streams.ts";
import { MEMBERS_PER_READ, MemberReader, type Members } from "../reads/job-members.ts";
import { jobListing, withVersions } from "../reads/jobs.ts";
import { allocationStatusToWire, jobStatusToWire } from "../wire/job-status.ts";

type LongOutline = LongItem<JobOutline, "Allocs" | "ChildStatuses">;

const statusesQuery = z.object({ ...listQuery.shape, include_children: flagParameter });

const ALLOCATIONS: Members<"allocation", AllocationOutline> = {
  kind: "allocation",
  ofOne: (job) => ({ job, order: "creation" }),
  ofSeveral: (jobs) => ({ jobs, order: "creation" }),
  ownerKeyOf: jobKey,
  itemOf: (alloc, job) => (ownsVersion(job, alloc.versionId) ? allocationStatusToWire(alloc, job) : null),
};

/** Those that have not been collected. Their ids begin with their parent's. */
const CHILDREN: Members<"job", JobStatus> = {
  kind: "job",
  ofOne: (parent) => ({ keyPrefix: `${jobKey(parent)}/` }),
  ofSeveral: (parents) => ({ keyPrefixes: parents.map((parent) => `${jobKey(parent)}/`) }),
  ownerKeyOf: ({ namespace, parentId }) => jobKey({ namespace, jobId: parentId }),
  itemOf: (child, parent) => (child.createIndex > parent.createIndex ? child.status : null),
};

function launches(job: JobRecord): boolean {
  return Boolean(job.periodic || job.parameterized);
}

async function statusesOf(store: RecordReader, jobs: readonly JobRecord[]): Promise<LongOutline[]> {
  const deployments = await store.getMany(
    "deployment",
    jobs.flatMap(({ deploymentId }) => deploymentId ?? []),
  );
  const counts = await store.countMembers(jobs, MEMBERS_PER_READ);
  const allocations = new MemberReader(
    store,
    ALLOCATIONS,
    jobs.map((job, position) => [job, counts[position]?.allocations ?? 0]),
  );
  const children = new MemberReader(
    store,
    CHILDREN,
    jobs.map((job, position) => [job, launches(job) ? (counts[position]?.children ?? 0) : 0]),
  );
  return withVersions(store, jobs, (job, version): LongOutline => {
    const outline = jobStatusToWire({
      job,
      count: version?.spec.TaskGroups.reduce((sum, group) => sum + group.Count, 0) ?? 0,
      isPack: version?.spec.Meta["pack.name"] !== undefined,
      deployment: deployments.get(job.deploymentId ?? ""),
    });
    return new LongItem(outline, {
      Allocs: { pages: allocations.pagesOf(job), whenEmpty: "null" },
      ChildStatuses: { pages: children.pagesOf(job), whenEmpty: launches(job) ? "[]" : "null" },
    });
  });
}

function listStatuses(
  call: Call<z.infer<typeof statusesQuery>>,
  selection: Selection,
): Promise<JsonResponse<JobOutline[]>> {
  const { prefix, include_children: withChildren } = call.query;
  const newestFirst = { namePrefix: prefix, order: "creation", reverse: true } as const;
  return listResponse(call, {
    ...jobListing(call, { ...newestFirst, unshelved: !withChildren, ...selection }, false),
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
  path: "/v1/jobs/statuses" as const,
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
