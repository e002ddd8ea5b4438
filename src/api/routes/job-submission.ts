import * as z from "zod";
import { parseJob } from "../../hcl/job/parse-job.ts";
import { type AdmittedJob, admitJob, checkJob } from "../../model/job/admit.ts";
import { block, flag, isMap, mapOf, oneOf, orNull, requiredText, text } from "../../model/job/blocks/fields.ts";
import { checkAgainstFile } from "../../model/job/dropped-settings.ts";
import { MAX_SUBMISSION_BYTES } from "../../model/job/limits.ts";
import { jsonBytes } from "../../model/record-bytes.ts";
import { Refusal } from "../../model/refusal.ts";
import type { JobWrittenReply } from "../../model/replies/job.ts";
import { allow } from "../auth/allow.ts";
import { visiblePlan } from "../auth/previews.ts";
import { demandRightToRun } from "../auth/submission.ts";
import { indexField, priorityField, writeBody } from "../kit/bodies.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { MAX_LARGE_BODY_BYTES } from "../limits.ts";
import { configurationWarnings } from "../reads/job-warnings.ts";
import { JOB_PATH } from "../reads/jobs.ts";
import { planToWire } from "../wire/plan.ts";
import { bulletList, nullIfEmpty } from "../wire/values.ts";
import { jobWrittenToWire } from "../wire/written.ts";

const ANY_REGION = "global";

/** `admitJob` checks the job itself. */
const envelope = {
  Job: z
    .custom<Record<string, unknown>>(isMap, "must be a job, as a JSON object")
    .meta({ $ref: "#/components/schemas/Job" }),
  Region: text,
  Namespace: text,
};

type Envelope = z.infer<z.ZodObject<typeof envelope>>;

const submissionSchema = block(
  {
    Source: text,
    Format: oneOf("hcl2", "hcl1", "json").default("hcl2"),
    VariableFlags: orNull(mapOf(requiredText)),
    Variables: text,
  },
  // A submission that was read back names the version that it came with.
  { dropped: ["JobID", "Namespace", "Version", "JobModifyIndex"] },
);

const preserving = { PreserveCounts: flag, PreserveResources: flag };

const registerBody = writeBody({
  ...envelope,
  ...preserving,
  Submission: orNull(submissionSchema),
  EnforceIndex: flag,
  JobModifyIndex: indexField.default(0),
  EvalPriority: priorityField,
});

const carriesJob = {
  method: WRITE,
  query: z.object({ namespace: z.string().optional() }),
  maxBodyBytes: MAX_LARGE_BODY_BYTES,
  regionOf({ Region, Job }: Envelope, queried: string | undefined): string | undefined {
    const names = [Region, queried, Job.Region];
    return names.find((name): name is string => typeof name === "string" && name !== "" && name !== ANY_REGION);
  },
};

type JobCall<Body = Envelope> = Call<z.infer<typeof carriesJob.query>, Body>;

/** The request's region and namespace win over the job's own. */
function addressed({ body, query, region }: JobCall): Record<string, unknown> {
  const namespace = query.namespace ?? body.Namespace;
  return { ...body.Job, Region: region.name, ...(namespace !== "" && { Namespace: namespace }) };
}

function admit(call: JobCall): AdmittedJob {
  const admitted = admitJob(addressed(call));
  const idInPath = call.param("id");
  if (idInPath !== "" && idInPath !== admitted.job.ID) {
    throw new Refusal(400, `invalid job: ID: is ${JSON.stringify(admitted.job.ID)}, but the path names another job`);
  }
  if (admitted.job.Dispatched) throw new Refusal(400, "invalid job: Dispatched: is set only by dispatching a job");
  // Only the region makes a job the child of another.
  return { ...admitted, job: { ...admitted.job, ParentID: "", DispatchIdempotencyToken: "" } };
}

async function register(call: JobCall<z.infer<typeof registerBody>>): Promise<JobWrittenReply> {
  const { body, region } = call;
  const { job, warnings, uncounted } = admit(call);
  demandRightToRun(call.access.rights, job, "register-job");
  checkAgainstFile(job, body.Submission);
  warnings.push(...(await configurationWarnings(call, job)));
  const sourceFits = jsonBytes(body.Submission) <= MAX_SUBMISSION_BYTES;
  if (!sourceFits) warnings.push(`the job's source is larger than ${MAX_SUBMISSION_BYTES} bytes, so it is not kept`);
  const written = await region.execute("registerJob", {
    job,
    uncounted,
    submission: sourceFits ? (body.Submission ?? undefined) : undefined,
    enforceIndex: body.EnforceIndex ? body.JobModifyIndex : undefined,
    preserveCounts: body.PreserveCounts,
    preserveResources: body.PreserveResources,
    evalPriority: body.EvalPriority,
  });
  return jobWrittenToWire(written, region.index, warnings);
}

export const jobSubmissionRoutes: Route[] = [
  route({
    ...carriesJob,
    path: "/v1/jobs",
    summary: "Register a job",
    permission: allow.someNamespace("register-job"),
    body: registerBody,
    handle: register,
  }),
  route({
    ...carriesJob,
    path: JOB_PATH,
    summary: "Register a job under its id",
    permission: allow.someNamespace("register-job"),
    body: registerBody,
    handle: register,
  }),
  route({
    ...carriesJob,
    path: `${JOB_PATH}/plan`,
    summary: "Preview what registering a job would do",
    permission: allow.someNamespace("plan-job"),
    body: writeBody({ ...envelope, ...preserving, Diff: flag }),
    async handle(call) {
      const { job, warnings, uncounted } = admit(call);
      const { rights } = call.access;
      demandRightToRun(rights, job, "plan-job");
      warnings.push(...(await configurationWarnings(call, job)));
      const { PreserveCounts: preserveCounts, PreserveResources: preserveResources, Diff } = call.body;
      const preview = await call.region.ask("planJob", { job, uncounted, preserveCounts, preserveResources });
      return { ...planToWire(visiblePlan(rights, preview), warnings, Diff), Index: call.region.index };
    },
  }),
  route({
    method: WRITE,
    path: "/v1/jobs/parse",
    summary: "Read a job file into JSON",
    permission: allow.namespace("parse-job"),
    body: block(
      { JobHCL: requiredText, Variables: text, Canonicalize: flag },
      { refused: { HCLv1: "HCL version 1 is not supported" } },
    ),
    maxBodyBytes: MAX_LARGE_BODY_BYTES,
    handle({ body }) {
      const varFiles = body.Variables === "" ? [] : [{ filename: "variables", source: body.Variables }];
      const job = parseJob(body.JobHCL, { filename: "input.hcl", varFiles });
      return body.Canonicalize ? admitJob(job).job : job;
    },
  }),
  route({
    ...carriesJob,
    path: "/v1/validate/job",
    summary: "List what is wrong with a job",
    permission: allow.someNamespace("read-job", "plan-job", "register-job"),
    body: writeBody(envelope),
    handle(call) {
      const { errors, warnings } = checkJob(addressed(call));
      return {
        DriverConfigValidated: true,
        ValidationErrors: nullIfEmpty(errors),
        Error: bulletList("error", errors),
        Warnings: bulletList("warning", warnings),
      };
    },
  }),
];
