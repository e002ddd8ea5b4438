import type { Command } from "commander";
import { own } from "../../../model/own.ts";
import type { JobReply } from "../../../model/replies/job.ts";
import { pathTo } from "../../../model/replies/paths.ts";
import type { PlanReply } from "../../../model/replies/plan.ts";
import { Api } from "../../client/api.ts";
import { type ClientOptions, present, subcommand } from "../../client/client-command.ts";
import { Failure } from "../../failure.ts";
import type { JobFile, JobFileOptions } from "../../files/job-file.ts";
import { keyValues, repeated, wholeNumber } from "../../option-values.ts";
import { DETACH, type FollowOptions, followChange } from "../../progress/follow-change.ts";
import { followRun, waitOption } from "../../progress/follow-run.ts";
import { print, printJson, printWarnings } from "../../terminal/print.ts";
import { printHeading } from "../../terminal/table.ts";
import { styled } from "../../terminal/text.ts";
import { jobCommand, shellWord } from "../../terminal/wording.ts";
import { printAllocations } from "../../views/allocations.ts";
import { printJobDiff } from "../../views/diff.ts";
import { hasFailures, printPlacementFailures } from "../../views/evaluations.ts";
import { printVerdicts } from "../../views/previews.ts";

interface PreserveOptions {
  preserveCounts?: boolean;
  preserveResources?: boolean;
}

interface RunOptions extends FollowOptions, JobFileOptions, PreserveOptions {
  output?: boolean;
  wait?: boolean;
  checkIndex?: number;
  evalPriority?: number;
}

interface PlanOptions extends ClientOptions, JobFileOptions, PreserveOptions {
  diff: boolean;
}

/** For `job plan`, 1 means "there are changes". */
const PLAN_ERROR_EXIT_CODE = 255;

const PRESERVE_COUNTS = ["--preserve-counts", "keep the groups' present counts"] as const;
const PRESERVE_RESOURCES = ["--preserve-resources", "keep the tasks' present resources"] as const;

const NOTHING_TO_WAIT_FOR = {
  service: "Without --wait, the command follows its deployment.",
  system: "Without --wait, the command follows its deployment.",
  parameterized: 'Leave out --wait, and give it to "drover job dispatch".',
  periodic: "Leave out --wait.",
};

async function read(file: string, options: JobFileOptions): Promise<JobFile> {
  // The parser is large, and most job commands never need it.
  return (await import("../../files/job-file.ts")).readJobFile(file, options);
}

/** As in Nomad, a job's own namespace and region win over flags and the environment. */
function apiFor({ namespace, region }: JobFile, options: ClientOptions): Api {
  return new Api(options).within(namespace, region === "global" ? undefined : region);
}

async function run(file: string, options: RunOptions): Promise<void> {
  const jobFile = await read(file, options);
  if (options.output) return printJson({ Job: jobFile.job });

  const api = apiFor(jobFile, options);
  const before = options.wait ? await jobToWaitFor(api, jobFile) : null;
  const reply = await api.put("/v1/jobs", {
    Job: jobFile.job,
    Submission: jobFile.submission,
    EnforceIndex: options.checkIndex !== undefined,
    JobModifyIndex: options.checkIndex,
    PreserveCounts: options.preserveCounts,
    PreserveResources: options.preserveResources,
    EvalPriority: options.evalPriority,
  });
  const done = `Job "${jobFile.id}" is registered.`;
  if (!options.wait) return followChange(api, reply, done, options);
  if (reply.Warnings) printWarnings(reply.Warnings);
  const hadFinished = before?.Outcome && before.JobModifyIndex === reply.JobModifyIndex;
  if (!options.json) print(hadFinished ? unchangedNote(before) : done);
  await followRun(api, { JobID: jobFile.id, JobModifyIndex: reply.JobModifyIndex }, options, reply);
}

/** Refuses a job that never ends, before it is submitted. Gives the job as it is now, if it exists. */
function jobToWaitFor(api: Api, { id, kind }: JobFile): Promise<JobReply | null> {
  const advice = own(NOTHING_TO_WAIT_FOR, kind);
  if (advice) throw new Failure(`Job "${id}" is a ${kind} job, which has no end to wait for. ${advice}`);
  return id === "" ? Promise.resolve(null) : api.find(pathTo("/v1/job/:id", id));
}

function unchangedNote(job: JobReply): string {
  const effect = job.Type === "sysbatch" ? "runs only on nodes that have not had it" : "is not run again";
  return `Job "${job.ID}" is unchanged and had finished, so it ${effect}. To repeat it: ${jobCommand("retry --whole", job)}`;
}

function runCommandFor(file: string, plan: PlanReply, options: PlanOptions): string {
  const words = [
    ...["drover", "job", "run", "--check-index", `${plan.JobModifyIndex}`],
    ...(options.namespace && options.namespace !== process.env.NOMAD_NAMESPACE
      ? ["--namespace", options.namespace]
      : []),
    ...(options.preserveCounts ? ["--preserve-counts"] : []),
    ...(options.preserveResources ? ["--preserve-resources"] : []),
    ...(options.varFile ?? []).flatMap((varFile) => ["--var-file", varFile]),
    ...Object.entries(options.var ?? {}).flatMap(([key, value]) => ["--var", `${key}=${value}`]),
    file,
  ];
  return words.map(shellWord).join(" ");
}

function printPlan(file: string, plan: PlanReply, options: PlanOptions): void {
  if (options.diff && plan.Diff) {
    printJobDiff(plan.Diff, options.verbose);
    print();
  }
  printVerdicts(plan.Verdicts, options);
  const preempted = plan.Annotations.PreemptedAllocs ?? [];
  if (preempted.length > 0) {
    printHeading("Preempted: these stop to make room");
    printAllocations(preempted, options);
  }
  if (hasFailures(plan.FailedTGAllocs)) print();
  printPlacementFailures(plan.FailedTGAllocs);
  if (plan.NextPeriodicLaunch && Date.parse(plan.NextPeriodicLaunch) > 0)
    print(`Next launch: ${plan.NextPeriodicLaunch}`);
  if (plan.Warnings) printWarnings(plan.Warnings);
  if (plan.Diff?.Type === "None") return;
  print();
  print(styled("dim", "To apply this, unless someone changes the job first:"));
  print(`  ${runCommandFor(file, plan, options)}`);
}

async function plan(file: string, options: PlanOptions): Promise<void> {
  try {
    const jobFile = await read(file, options);
    const reply = await apiFor(jobFile, options).put(pathTo("/v1/job/:id/plan", jobFile.id), {
      Job: jobFile.job,
      Diff: true,
      PreserveCounts: options.preserveCounts,
      PreserveResources: options.preserveResources,
    });
    present(options, reply, () => printPlan(file, reply, options));
    const startsOrStops = reply.Verdicts.some(({ Verdict }) => Verdict !== "keep" && Verdict !== "in-place");
    process.exitCode = reply.Diff?.Type !== "None" && startsOrStops ? 1 : 0;
  } catch (error) {
    throw new Failure((error as Error).message, PLAN_ERROR_EXIT_CODE);
  }
}

async function validate(file: string, options: ClientOptions & JobFileOptions): Promise<void> {
  const jobFile = await read(file, options);
  const reply = await apiFor(jobFile, options).put("/v1/validate/job", {
    Job: jobFile.job,
  });
  present(options, reply, () => {
    if (reply.Warnings) printWarnings(reply.Warnings);
    if (!reply.Error) print(`Job "${jobFile.id}" is valid.`);
  });
  if (reply.Error) throw new Failure(reply.Error);
}

function withVariables(command: Command): Command {
  return command
    .option("--var <key=value>", "set a variable of the job file; may be repeated", keyValues)
    .option("--var-file <file>", "read variables from a file; may be repeated", repeated);
}

export function defineSubmissions(job: Command): void {
  const runExamples = [
    "job run web.nomad.hcl",
    "job run --var image=web:2 web.nomad.hcl",
    "job run - < web.json",
    "job run --wait report.nomad.hcl",
  ];
  withVariables(subcommand(job, "run <file>", "Run or update a job; exit 2 if it cannot be placed", runExamples))
    .option(...DETACH)
    .addOption(waitOption())
    .option("--output", "print the job as JSON, and submit nothing")
    .option(
      "--check-index <index>",
      "submit only if the job is as it was when planned; 0 if it must be new",
      wholeNumber,
    )
    .option(...PRESERVE_COUNTS)
    .option(...PRESERVE_RESOURCES)
    .option("--eval-priority <priority>", "the evaluation's priority, if not the job's", wholeNumber)
    .action(run);

  const planSummary = "Show what a job file would change; exit 1 if allocations would start or stop";
  withVariables(subcommand(job, "plan <file>", planSummary, ["job plan web.nomad.hcl"]))
    .option("--no-diff", "leave out the changes to the job's fields")
    .option(...PRESERVE_COUNTS)
    .option(...PRESERVE_RESOURCES)
    .exitOverride((error) => {
      throw Object.assign(error, { exitCode: error.exitCode && PLAN_ERROR_EXIT_CODE });
    })
    .action(plan);

  withVariables(subcommand(job, "validate <file>", "Check a job file", ["job validate web.nomad.hcl"])).action(
    validate,
  );
}
