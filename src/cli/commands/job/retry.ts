import type { Command } from "commander";
import { launchesChildren } from "../../../model/job/job-types.ts";
import { type OutcomeKind, RETRIED_OUTCOMES } from "../../../model/outcome.ts";
import type { JobReply, RetriedJob } from "../../../model/replies/job.ts";
import { pathTo } from "../../../model/replies/paths.ts";
import { type Api, ApiFailure } from "../../client/api.ts";
import { present, subcommand } from "../../client/client-command.ts";
import { Failure } from "../../failure.ts";
import { outcomeKinds } from "../../option-values.ts";
import { DETACH, type FollowOptions, followChange } from "../../progress/follow-change.ts";
import { followChildren } from "../../progress/follow-children.ts";
import { followRun, waitOption } from "../../progress/follow-run.ts";
import { Progress } from "../../progress/progress.ts";
import { print } from "../../terminal/print.ts";
import { counted } from "../../terminal/wording.ts";
import { openJobTo } from "./read.ts";

interface RetryOptions extends FollowOptions {
  outcome?: OutcomeKind[];
  whole?: boolean;
  wait?: boolean;
  yes?: boolean;
}

/** A run that began after the job was read is left alone, so a request whose reply is lost can be sent again. */
async function requestRetries(api: Api, job: JobReply, options: RetryOptions): Promise<RetriedJob[]> {
  const progress = new Progress(options);
  const order = { Outcomes: options.outcome, Whole: options.whole, ThroughIndex: job.ModifyIndex };
  const path = pathTo("/drover/v1/job/:id/retry", job.ID);
  const retried: RetriedJob[] = [];
  try {
    for (let NextToken: string | undefined; NextToken !== ""; ) {
      if (NextToken) progress.status(`Retried ${retried.length} so far`);
      const reply = await progress.persist(() => api.post(path, { ...order, NextToken }));
      retried.push(...reply.Retried);
      NextToken = reply.NextToken;
    }
    return retried;
  } catch (error) {
    if (!(error instanceof ApiFailure) || retried.length === 0) throw error;
    throw new Failure(`${error.message}\nStopped after ${retried.length}. The same command retries the rest.`);
  } finally {
    progress.status("");
  }
}

async function retryChildren(api: Api, parent: JobReply, options: RetryOptions): Promise<void> {
  const Retried = await requestRetries(api, parent, options);
  const kinds = (options.outcome ?? RETRIED_OUTCOMES).join(" or ");
  const done =
    Retried.length > 0
      ? `Retried ${counted(Retried.length, "child", "children")} of "${parent.ID}".`
      : `No child of "${parent.ID}" has the outcome ${kinds}, so none is retried.`;
  if (!options.wait || Retried.length === 0) return present(options, { Retried }, () => print(done));
  if (!options.json) print(done);
  const ids = Retried.map(({ JobID }) => JobID);
  await followChildren(api, parent, ids, options, { Retried });
}

async function retry(typed: string, options: RetryOptions): Promise<void> {
  const { api, job } = await openJobTo("Retry", typed, options);
  if (launchesChildren(job)) return retryChildren(api, job, options);
  if (options.outcome) throw new Failure(`--outcome chooses among a job's children, and job "${job.ID}" has none.`);
  if (job.Outcome?.Kind === "succeeded" && !options.whole)
    throw new Failure(`Job "${job.ID}" has succeeded. To run all of it again, add --whole.`);

  const [retried] = await requestRetries(api, job, options);
  const run = retried ?? { JobID: job.ID, JobModifyIndex: job.JobModifyIndex, EvalID: "" };
  const done = retried ? `Job "${job.ID}" is retried.` : `Job "${job.ID}" has just been run again.`;
  if (!options.wait) return followChange(api, run, done, options);
  if (!options.json) print(done);
  await followRun(api, run, options, run);
}

export function defineRetry(job: Command): void {
  const examples = ["job retry --wait report", "job retry resize", "job retry --outcome stopped resize"];
  subcommand(job, "retry <job>", "Run a finished batch job again, or a job's failed children", examples)
    .option("--outcome <outcomes>", "which children to retry, if not those failed, timed-out or skipped", outcomeKinds)
    .option("--whole", "also run the allocations again that have succeeded")
    .option("-y, --yes", "accept a prefix of a job's name without asking")
    .addOption(waitOption())
    .option(...DETACH)
    .action(retry);
}
