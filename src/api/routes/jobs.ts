import * as z from "zod";
import { block, flag } from "../../model/job/blocks/fields.ts";
import { jobKey, ownsVersion } from "../../model/job-record.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { Selection } from "../../store/selection.ts";
import { demandInNamespace } from "../auth/access.ts";
import { allow } from "../auth/allow.ts";
import { priorityField, writeBody } from "../kit/bodies.ts";
import { belongingTo, type ListQuery, listQuery, listResponse } from "../kit/listing.ts";
import { flagParameter, namespacesOf, outcomesParameter, wholeParameter } from "../kit/parameters.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { allocationListing } from "../reads/allocations.ts";
import { presentEvaluations } from "../reads/evaluations.ts";
import { JOB_PATH, jobListing, jobRefOf, jobsByPrefix, readCurrentVersion, readJob, watchJob } from "../reads/jobs.ts";
import { deploymentToWire } from "../wire/deployment.ts";
import { jobSummaryToWire, jobToWire } from "../wire/job.ts";
import { jobWrittenToWire } from "../wire/written.ts";
import { jobRetryRoutes } from "./job-retries.ts";
import { jobStatusRoutes } from "./job-statuses.ts";

const historyQuery = z.object({ ...listQuery.shape, all: flagParameter });

/** Unless `all` is asked for, a job's lists leave out what a purged job of the same name left behind. */
async function ownedByJob(
  call: Call<{ all: boolean }>,
): Promise<((row: { record: { versionId: number } }) => boolean) | undefined> {
  const job = call.query.all ? null : await call.store.get("job", jobKey(jobRefOf(call)));
  return job === null ? undefined : ({ record }) => ownsVersion(job, record.versionId);
}

function ofJob(call: Call<ListQuery>): Selection {
  return belongingTo(call, { job: jobRefOf(call) });
}

export const jobRoutes: Route[] = [
  ...jobStatusRoutes,
  ...jobRetryRoutes,
  route({
    method: "GET",
    path: "/v1/jobs",
    summary: "List jobs",
    permission: allow.listing("list-jobs"),
    query: z.object({
      ...listQuery.shape,
      meta: flagParameter,
      orphans: flagParameter,
      outcome: outcomesParameter.optional(),
    }),
    watch: () => [watchKey.all("job")],
    handle(call) {
      const { prefix, meta, orphans, outcome } = call.query;
      const selection = { ...jobsByPrefix(namespacesOf(call), prefix), orphans, outcomes: outcome };
      return listResponse(call, jobListing(call, selection, meta));
    },
  }),
  route({
    method: "GET",
    path: JOB_PATH,
    summary: "Read a job",
    permission: allow.namespace("read-job"),
    watch: watchJob,
    async handle(call) {
      const job = await readJob(call);
      return jobToWire(await readCurrentVersion(call.store, job), job);
    },
  }),
  route({
    method: "DELETE",
    path: JOB_PATH,
    summary: "Stop a job, with its children if asked, and purge it if asked",
    permission: allow.namespace("deregister-job"),
    query: z.object({
      purge: flagParameter,
      children: flagParameter,
      no_shutdown_delay: flagParameter,
      eval_priority: wholeParameter.optional().pipe(priorityField),
      // It means all the regions of this job, and every job has just one.
      global: flagParameter,
    }),
    async handle(call) {
      const { purge, children, no_shutdown_delay: skipShutdownDelay, eval_priority: evalPriority } = call.query;
      if (purge) demandInNamespace(call.access.rights, call.namespace, "purge-job");
      const written = await call.region.execute("stopJob", {
        ...jobRefOf(call),
        purge,
        children,
        skipShutdownDelay,
        evalPriority,
      });
      return jobWrittenToWire(written, call.region.index);
    },
  }),
  route({
    method: WRITE,
    path: `${JOB_PATH}/evaluate`,
    summary: "Evaluate a job now",
    permission: allow.namespace("evaluate-job"),
    body: writeBody({ EvalOptions: block({ ForceReschedule: flag }).prefault({}) }),
    async handle(call) {
      const forceReschedule = call.body.EvalOptions.ForceReschedule;
      const written = await call.region.execute("evaluateJob", { ...jobRefOf(call), forceReschedule });
      return jobWrittenToWire(written, call.region.index);
    },
  }),
  route({
    method: "GET",
    path: `${JOB_PATH}/summary`,
    summary: "Count a job's allocations by group and status",
    permission: allow.namespace("read-job"),
    watch: watchJob,
    handle: async (call) => jobSummaryToWire(await readJob(call)),
  }),
  route({
    method: "GET",
    path: `${JOB_PATH}/allocations`,
    summary: "List a job's allocations",
    permission: allow.namespace("read-job"),
    query: historyQuery,
    watch: (call) => [watchKey.ofJob("allocation", jobRefOf(call))],
    handle: async (call) =>
      listResponse(call, { ...allocationListing(call.store, ofJob(call)), keep: await ownedByJob(call) }),
  }),
  route({
    method: "GET",
    path: `${JOB_PATH}/evaluations`,
    summary: "List a job's evaluations",
    permission: allow.namespace("read-job"),
    query: listQuery,
    watch: (call) => [watchKey.ofJob("evaluation", jobRefOf(call))],
    handle: (call) =>
      listResponse(call, {
        kind: "evaluation",
        selection: ofJob(call),
        present: (rows) =>
          presentEvaluations(
            call.store,
            rows.map((row) => row.record),
          ),
      }),
  }),
  route({
    method: "GET",
    path: `${JOB_PATH}/deployments`,
    summary: "List a job's deployments",
    permission: allow.namespace("read-job"),
    query: historyQuery,
    watch: (call) => [watchKey.ofJob("deployment", jobRefOf(call))],
    handle: async (call) =>
      listResponse(call, {
        kind: "deployment",
        selection: ofJob(call),
        keep: await ownedByJob(call),
        present: (rows) => rows.map((row) => deploymentToWire(row.record)),
      }),
  }),
  route({
    method: "GET",
    path: `${JOB_PATH}/deployment`,
    summary: "Read a job's latest deployment",
    permission: allow.namespace("read-job"),
    watch: (call) => [watchKey.ofJob("deployment", jobRefOf(call))],
    async handle(call) {
      const job = await call.store.get("job", jobKey(jobRefOf(call)));
      const deployment = job?.deploymentId ? await call.store.get("deployment", job.deploymentId) : null;
      return deployment && deploymentToWire(deployment);
    },
  }),
];
