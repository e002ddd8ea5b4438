import type { Command } from "commander";
import { authorInWords } from "../../../model/author-in-words.ts";
import { launchesChildren } from "../../../model/job/job-types.ts";
import type { OutcomeKind } from "../../../model/outcome.ts";
import type { JobReply } from "../../../model/replies/job.ts";
import { pathTo } from "../../../model/replies/paths.ts";
import { Api } from "../../client/api.ts";
import { type ClientOptions, present, subcommand } from "../../client/client-command.ts";
import { findJob, jobAllocations, latestDeployment, listJobs } from "../../client/lookup.ts";
import { Failure } from "../../failure.ts";
import { outcomeKinds, wholeNumber } from "../../option-values.ts";
import { failingEvaluation } from "../../progress/follow-deployment.ts";
import { confirm } from "../../terminal/confirm.ts";
import { print, printJson } from "../../terminal/print.ts";
import { printHeading, printTable } from "../../terminal/table.ts";
import { ago, jobCommand } from "../../terminal/wording.ts";
import { printAllocations, printRecentAllocations } from "../../views/allocations.ts";
import { printAutoscaling } from "../../views/autoscaling.ts";
import { printDeployment, printDeployments } from "../../views/deployments.ts";
import { printJobDiff } from "../../views/diff.ts";
import { printEvaluations, printPlacementFailures } from "../../views/evaluations.ts";
import { printExplanation } from "../../views/explanation.ts";
import { printJob, printJobSummary, printJobs } from "../../views/jobs.ts";

interface StatusOptions extends ClientOptions {
  short?: boolean;
  evals?: boolean;
  allAllocs?: boolean;
  allChildren?: boolean;
  outcome?: OutcomeKind[];
}

interface VersionOptions extends ClientOptions {
  version?: number;
}

const CHILDREN_SHOWN = 100;

/** A job, and the API in its namespace. */
export async function openJob(typed: string, options: ClientOptions): Promise<{ api: Api; job: JobReply }> {
  const job = await findJob(new Api(options), typed);
  return { api: new Api(options).within(job.Namespace), job };
}

/** For a command that disturbs a job: the start of a name is taken only if the user agrees. */
export async function openJobTo(
  verb: string,
  typed: string,
  options: ClientOptions & { yes?: boolean },
): Promise<{ api: Api; job: JobReply }> {
  const target = await openJob(typed, options);
  if (target.job.ID !== typed) await confirm(`"${typed}" is short for job "${target.job.ID}". ${verb} it?`, options);
  return target;
}

async function list(options: StatusOptions): Promise<void> {
  const api = new Api(options);
  const wantsAll = options.json || options.allChildren || options.outcome;
  const { jobs, omitsChildren } = wantsAll
    ? { jobs: await api.list("/v1/jobs", { outcome: options.outcome?.join() }), omitsChildren: false }
    : await listJobs(api);
  const ifEmpty = options.outcome ? "No job has that outcome." : 'No jobs. "drover job run FILE" starts one.';
  present(options, jobs, () => {
    if (jobs.length > 0 || !omitsChildren) printJobs(jobs, options, ifEmpty);
    if (omitsChildren) print("A list this long leaves out children. For those too: drover job status --all-children");
  });
}

async function parentStatus(api: Api, job: JobReply, options: StatusOptions): Promise<void> {
  const query = { prefix: `${job.ID}/`, outcome: options.outcome?.join() };
  const wantsAll = options.json || options.allChildren;
  const [Summary, found] = await Promise.all([
    api.get(pathTo("/v1/job/:id/summary", job.ID)),
    wantsAll
      ? api.list("/v1/jobs", query)
      : api.get("/v1/jobs", { ...query, reverse: true, per_page: CHILDREN_SHOWN + 1 }),
  ]);
  const shown = wantsAll ? found : found.slice(0, CHILDREN_SHOWN).toReversed();
  const children = shown.filter(({ ParentID }) => ParentID === job.ID);
  present(options, { Job: job, Summary, Children: children }, () => {
    printJob(job, Summary);
    printHeading("Launches");
    printJobs(children, options, options.outcome ? "None has that outcome." : "None yet.");
    if (found.length > shown.length) print(`These are the last ${CHILDREN_SHOWN}. For the rest, add --all-children.`);
  });
}

async function status(typed: string | undefined, options: StatusOptions): Promise<void> {
  if (typed === undefined) return list(options);
  const { api, job } = await openJob(typed, options);
  if (options.short) return present(options, { Job: job }, () => printJob(job));
  if (launchesChildren(job)) return parentStatus(api, job, options);
  if (options.outcome) throw new Failure(`--outcome narrows a list, and job "${job.ID}" has no children to list.`);

  const [Summary, Allocations, LatestDeployment, Evaluations, failing, Scale] = await Promise.all([
    api.get(pathTo("/v1/job/:id/summary", job.ID)),
    jobAllocations(api, job, options.allAllocs),
    latestDeployment(api, job),
    api.list(pathTo("/v1/job/:id/evaluations", job.ID)),
    failingEvaluation(api, job.ID),
    job.TaskGroups.some(({ Scaling }) => Scaling) ? api.get(pathTo("/v1/job/:id/scale", job.ID)) : undefined,
  ]);
  present(options, { Job: job, Summary, Allocations, LatestDeployment, Evaluations, Scale }, () => {
    printJob(job);
    printHeading("Summary");
    printJobSummary(Summary);
    if (Scale) printAutoscaling(Scale.TaskGroups);
    if (failing) {
      printHeading("Waiting for a place");
      printPlacementFailures(failing.FailedTGAllocs);
      print(`For every node's reasons: ${jobCommand("explain", job)}`);
    }
    if (LatestDeployment) {
      printHeading("Latest deployment");
      printDeployment(LatestDeployment, options);
    }
    if (options.evals) {
      printHeading("Evaluations");
      printEvaluations(Evaluations, options);
    }
    printRecentAllocations(Allocations, options);
  });
}

async function explain(typed: string, options: ClientOptions): Promise<void> {
  const { api, job } = await openJob(typed, options);
  const explanation = await api.get(pathTo("/drover/v1/job/:id/explain", job.ID));
  present(options, explanation, () => printExplanation(explanation, options.verbose));
}

function noSuchVersion(job: JobReply, version: number | undefined): Failure {
  return new Failure(`Job "${job.ID}" has no version ${version}. "${jobCommand("history", job)}" lists those it has.`);
}

async function inspect(typed: string, options: VersionOptions & { hcl?: boolean }): Promise<void> {
  const { api, job } = await openJob(typed, options);
  const { version = job.Version } = options;
  if (options.hcl) {
    const submission = await api.find(pathTo("/v1/job/:id/submission", job.ID), { version });
    if (!submission)
      throw new Failure(`No job file is stored for version ${version}. Leave out --hcl to see its JSON.`);
    return present(options, submission, () => process.stdout.write(submission.Source));
  }
  const versions = version === job.Version ? [job] : (await api.get(pathTo("/v1/job/:id/versions", job.ID))).Versions;
  const found = versions.find(({ Version }) => Version === version);
  if (!found) throw noSuchVersion(job, version);
  printJson(options.json ? found : { Job: found });
}

async function history(typed: string, options: VersionOptions & { diff?: boolean }): Promise<void> {
  const { api, job } = await openJob(typed, options);
  const { Versions, Diffs } = await api.get(pathTo("/v1/job/:id/versions", job.ID), { diffs: options.diff });
  const chosen = Versions.filter(({ Version }) => Version === (options.version ?? Version));
  if (chosen.length === 0) throw noSuchVersion(job, options.version);
  present(options, chosen, () => {
    printTable(chosen, {
      Version: (version) => version.Version,
      Stable: (version) => (version.Stable ? "yes" : "no"),
      Submitted: (version) => ago(version.SubmitTime),
      By: ({ Author }) => (Author ? authorInWords(Author) : ""),
      Tag: (version) => version.VersionTag?.Name ?? "",
      Note: (version) => (version.Stop ? "stopped" : (version.VersionTag?.Description ?? "")),
    });
    for (const version of chosen) {
      const diff = Diffs?.[Versions.indexOf(version)];
      if (!diff) continue;
      printHeading(`Version ${version.Version}`);
      printJobDiff(diff, options.verbose);
    }
  });
}

async function allocs(typed: string, options: ClientOptions & { all?: boolean }): Promise<void> {
  const { api, job } = await openJob(typed, options);
  present(options, await jobAllocations(api, job, options.all), (found) => printAllocations(found, options));
}

async function deployments(typed: string, options: ClientOptions & { all?: boolean; latest?: boolean }): Promise<void> {
  const { api, job } = await openJob(typed, options);
  if (options.latest) {
    const latest = await latestDeployment(api, job);
    return present(options, latest, () => (latest ? printDeployment(latest, options) : printDeployments([], options)));
  }
  const found = await api.list(pathTo("/v1/job/:id/deployments", job.ID), { all: options.all });
  present(options, found, () => printDeployments(found, options));
}

export function defineReads(job: Command): void {
  const purged = "include those of a purged job of the same name";
  subcommand(job, "status [job]", "List the jobs, or show one", [
    "job status",
    "job status web",
    "job status --outcome failed,timed-out resize",
  ])
    .alias("list")
    .option("--short", "show only the job's own fields")
    .option("--outcome <outcomes>", "list only the jobs, or the job's children, that ended so", outcomeKinds)
    .option("--all-children", "list every child, however many there are")
    .option("--evals", "show its evaluations too")
    .option("--all-allocs", "include the allocations of a purged job of the same name")
    .action(status);
  subcommand(job, "explain <job>", "Give every reason against every node", ["job explain web"]).action(explain);
  subcommand(job, "allocs <job>", "List a job's allocations", ["job allocs web"])
    .option("--all", purged)
    .action(allocs);
  subcommand(job, "deployments <job>", "List a job's deployments", ["job deployments web"])
    .option("--all", purged)
    .option("--latest", "show only the latest, in full")
    .action(deployments);
  subcommand(job, "history <job>", "List a job's versions", ["job history -p web"])
    .option("-p, --diff", "show what each version changed")
    .option("--version <number>", "only this version", wholeNumber)
    .action(history);
  subcommand(job, "inspect <job>", "Print a job as JSON, or as it was written", ["job inspect --hcl web"])
    .option("--hcl", "print the job file as it was submitted")
    .option("--version <number>", "an earlier version", wholeNumber)
    .action(inspect);
}
