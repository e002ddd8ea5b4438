import * as z from "zod";
import type { NamespaceCapability } from "../../model/acl/policy-rules.ts";
import { flag, listOf, oneOf } from "../../model/job/blocks/fields.ts";
import { MAX_RETRIES_PER_REQUEST } from "../../model/job/limits.ts";
import { endsWithOutcome, isChildOf, type JobRecord, jobKey } from "../../model/job-record.ts";
import { OUTCOME_KINDS, RETRIED_OUTCOMES } from "../../model/outcome.ts";
import { Refusal } from "../../model/refusal.ts";
import { demandInNamespace } from "../auth/access.ts";
import { allow } from "../auth/allow.ts";
import { demandRightToStart } from "../auth/submission.ts";
import { textUpTo, writeBody } from "../kit/bodies.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { readJob } from "../reads/jobs.ts";

const ALLOCATIONS_PER_PAGE = 2000;

const retryBody = writeBody({
  Outcomes: listOf(oneOf(...OUTCOME_KINDS)),
  Whole: flag,
  ThroughIndex: z.int("must be a whole number").min(0).optional(),
  NextToken: textUpTo(4096),
});

type RetryBody = z.infer<typeof retryBody>;

interface Chosen {
  readonly jobs: readonly JobRecord[];
  /** Empty if no more are left. */
  readonly nextToken: string;
}

function launches(job: JobRecord): boolean {
  return job.periodic || job.parameterized;
}

/** A retry takes the right that starting the work took, on the job whose specification it runs. */
async function demandRightToRetry(call: Call, job: JobRecord): Promise<void> {
  const isLaunched = job.parentId !== "" && !launches(job);
  const parent = isLaunched ? await call.store.get("job", jobKey({ ...job, jobId: job.parentId })) : null;
  const source = parent && isChildOf(job, parent) ? parent : job;
  let capability: NamespaceCapability = "register-job";
  if (launches(source)) capability = source.parameterized ? "dispatch-job" : "force-periodic-job";
  demandInNamespace(call.access.rights, job.namespace, capability);
  await demandRightToStart(call, source);
}

async function chooseChildren(call: Call, parent: JobRecord, body: RetryBody): Promise<Chosen> {
  const selection = {
    keyPrefix: `${jobKey(parent)}/`,
    outcomes: body.Outcomes.length > 0 ? body.Outcomes : RETRIED_OUTCOMES,
    from: body.NextToken || undefined,
  };
  const rows = await call.store.first("job", selection, MAX_RETRIES_PER_REQUEST + 1);
  const page = pageOf(rows.map(({ record }) => record));
  return {
    jobs: page.filter((job) => isChildOf(job, parent) && job.versionId <= (body.ThroughIndex ?? Infinity)),
    nextToken: rows[page.length]?.cursor ?? "",
  };
}

/** Fewer if they are large, as one commit writes all their allocations. */
function pageOf(children: readonly JobRecord[]): JobRecord[] {
  const page: JobRecord[] = [];
  let allocations = 0;
  for (const child of children) {
    if (page.length === MAX_RETRIES_PER_REQUEST || allocations >= ALLOCATIONS_PER_PAGE) break;
    page.push(child);
    for (const { complete, failed, lost } of Object.values(child.summary)) allocations += complete + failed + lost;
  }
  return page;
}

function chooseJob(job: JobRecord, { Outcomes, Whole, ThroughIndex = Infinity }: RetryBody): Chosen {
  const name = `job "${job.jobId}"`;
  if (!endsWithOutcome(job)) throw new Refusal(400, `${name} is a ${job.type} job, and only batch work is retried`);
  if (job.versionId > ThroughIndex) return { jobs: [], nextToken: "" };
  if (!job.outcome) throw new Refusal(409, `${name} has not finished, so there is nothing to retry`);
  const { kind } = job.outcome;
  if (Outcomes.length > 0) return { jobs: Outcomes.includes(kind) ? [job] : [], nextToken: "" };
  if (kind === "succeeded" && !Whole) throw new Refusal(409, `${name} has succeeded; retry it whole to run it again`);
  return { jobs: [job], nextToken: "" };
}

export const jobRetryRoutes: Route[] = [
  route({
    method: WRITE,
    path: "/drover/v1/job/:id{.+}/retry",
    summary: "Run a finished batch job again, or the next page of a parent's failed children",
    permission: allow.namespace("register-job", "dispatch-job", "force-periodic-job"),
    body: retryBody,
    async handle(call) {
      const { body, region, namespace } = call;
      const job = await readJob(call);
      await demandRightToRetry(call, job);
      const { jobs, nextToken } = launches(job) ? await chooseChildren(call, job, body) : chooseJob(job, body);
      const { retried } = await region.execute("retryJobs", {
        runs: jobs.map(({ jobId, versionId }) => ({ namespace, jobId, versionId })),
        // Nothing of a job that has succeeded would be left to run otherwise.
        whole: body.Whole || body.Outcomes.includes("succeeded"),
      });
      return {
        Retried: retried.map(({ jobId, evalId, jobModifyIndex }) => ({
          JobID: jobId,
          EvalID: evalId,
          JobModifyIndex: jobModifyIndex,
        })),
        NextToken: nextToken,
        Index: region.index,
      };
    },
  }),
];
