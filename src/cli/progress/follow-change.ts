import type { DeploymentReply } from "../../model/replies/deployment.ts";
import type { JobWrittenReply } from "../../model/replies/job.ts";
import { pathTo } from "../../model/replies/paths.ts";
import type { Api } from "../client/api.ts";
import { type ClientOptions, present } from "../client/client-command.ts";
import { print, printWarnings } from "../terminal/print.ts";
import { styled } from "../terminal/text.ts";
import { counted, jobCommand, shortId } from "../terminal/wording.ts";
import { hasFailures, printPlacementFailures } from "../views/evaluations.ts";
import {
  blocksDeployment,
  type DeploymentEnding,
  followDeployment,
  MAX_ALLOCATIONS_FOLLOWED,
} from "./follow-deployment.ts";
import { Progress } from "./progress.ts";

export interface FollowOptions extends ClientOptions {
  detach?: boolean;
}

export const DETACH: [string, string] = ["--detach", "return at once, without following the progress"];

interface Ending extends Partial<Omit<DeploymentEnding, "Outcome">> {
  Outcome: DeploymentEnding["Outcome"] | "waiting" | "skipped";
  /** Why its `after` blocks have not let it through. */
  Reason?: string;
}

type Written = Pick<JobWrittenReply, "EvalID"> & Partial<Pick<JobWrittenReply, "Warnings">>;
type JobName = { ID: string; Namespace: string };

const EXIT_CODES: Record<Ending["Outcome"], number> = {
  successful: 0,
  "awaits-promotion": 0,
  waiting: 0,
  failed: 1,
  skipped: 1,
  blocked: 2,
};

function printEnding({ Outcome, Deployment, FailedTGAllocs, Reason }: Ending, job: JobName): void {
  printPlacementFailures(FailedTGAllocs);
  if (Outcome === "blocked") {
    print("The job is registered, and these start as soon as a node can take them.");
    print(`For every node's reasons: ${jobCommand("explain", job)}`);
  } else if (Outcome === "waiting") {
    print(`It has not started: ${Reason}.`);
  } else if (Outcome === "skipped") {
    print(styled("red", `It is skipped: ${Reason}.`));
  } else if (Outcome === "awaits-promotion") {
    print(styled("yellow", "The canaries are healthy, and the rest waits for you."));
    print(`To go on: ${jobCommand("promote", job)}`);
    print(`To give up: drover deployment fail ${shortId(Deployment?.ID)}`);
  } else if (Outcome === "failed") {
    print(styled("red", `Deployment ${Deployment?.Status}: ${Deployment?.StatusDescription}`));
    print(`For details: ${jobCommand("status", job)}`);
  } else if (Deployment) {
    print(styled("green", `Version ${Deployment.JobVersion} of "${job.ID}" is deployed and healthy.`));
  }
}

function conclude(ending: Ending, job: JobName, options: ClientOptions, reply: object = {}): void {
  present(options, { ...reply, ...ending }, () => printEnding(ending, job));
  process.exitCode = EXIT_CODES[ending.Outcome];
}

export async function monitorDeployment(api: Api, deployment: DeploymentReply, options: ClientOptions): Promise<void> {
  const ending = await followDeployment(api.within(deployment.Namespace), deployment.ID, new Progress(options));
  conclude(ending, { ID: deployment.JobID, Namespace: deployment.Namespace }, options);
}

async function heldBack(api: Api, jobId: string): Promise<Ending | null> {
  const job = await api.find(pathTo("/v1/job/:id", jobId));
  if (!job?.After || !job.StatusDescription) return null;
  return { Outcome: job.Status === "dead" ? "skipped" : "waiting", Reason: job.StatusDescription };
}

/** Says `done`, follows the write's evaluation and then its deployment, and sets the exit code by how they end. */
export async function followChange(api: Api, reply: Written, done: string, options: FollowOptions): Promise<void> {
  if (reply.Warnings) printWarnings(reply.Warnings);
  if (options.detach || !reply.EvalID) {
    present(options, reply, () => print(done, reply.EvalID ? ` Evaluation: ${shortId(reply.EvalID, options)}` : ""));
    return;
  }
  if (!options.json) print(done);

  const progress = new Progress(options);
  const evaluation = await progress.until(async () => {
    const current = await api.get(pathTo("/v1/evaluation/:id", reply.EvalID));
    if (current.Status !== "pending") return current;
    progress.status("Waiting for the scheduler");
    return undefined;
  });
  const placed = await api.list(pathTo("/v1/evaluation/:id/allocations", evaluation.ID));
  if (placed.length <= MAX_ALLOCATIONS_FOLLOWED) progress.allocations(placed);
  else progress.log(`Placed ${counted(placed.length, "allocation")}`);

  const { FailedTGAllocs, DeploymentID } = evaluation;
  let ending: Ending = { Outcome: "successful" };
  if (DeploymentID && !blocksDeployment(evaluation)) {
    ending = { FailedTGAllocs: FailedTGAllocs ?? undefined, ...(await followDeployment(api, DeploymentID, progress)) };
  } else if (hasFailures(FailedTGAllocs)) {
    ending = { Outcome: "blocked", FailedTGAllocs };
  } else if (placed.length === 0) {
    ending = (await heldBack(api.within(evaluation.Namespace), evaluation.JobID)) ?? ending;
  }
  conclude(ending, { ID: evaluation.JobID, Namespace: evaluation.Namespace }, options, reply);
}
