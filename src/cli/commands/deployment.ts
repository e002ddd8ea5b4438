import type { Command } from "commander";
import type { DeploymentReply, DeploymentWrittenReply } from "../../model/replies/deployment.ts";
import { pathTo } from "../../model/replies/paths.ts";
import { Api } from "../client/api.ts";
import { type ClientOptions, present, subcommand } from "../client/client-command.ts";
import { findDeployment } from "../client/lookup.ts";
import { repeated } from "../option-values.ts";
import { DETACH, type FollowOptions, monitorDeployment } from "../progress/follow-change.ts";
import { print } from "../terminal/print.ts";
import { shortId } from "../terminal/wording.ts";
import { printDeployment, printDeployments } from "../views/deployments.ts";

export interface PromoteOptions extends FollowOptions {
  group?: string[];
}

function write(
  api: Api,
  verb: "promote" | "fail" | "pause",
  deployment: DeploymentReply,
  body: object,
): Promise<DeploymentWrittenReply> {
  const route = pathTo(`/v1/deployment/${verb}/:id`, deployment.ID);
  return api.within(deployment.Namespace).put(route, { DeploymentID: deployment.ID, ...body });
}

function announce(deployment: DeploymentReply, state: string, options: ClientOptions): void {
  print(`Deployment ${shortId(deployment.ID, options)} of job "${deployment.JobID}" is ${state}.`);
}

/** Sends a write that sets a deployment going, and follows it. */
async function advance(
  api: Api,
  deployment: DeploymentReply,
  reply: DeploymentWrittenReply,
  state: string,
  options: FollowOptions,
): Promise<void> {
  if (options.detach) return present(options, reply, () => announce(deployment, state, options));
  if (!options.json) announce(deployment, state, options);
  await monitorDeployment(api, deployment, options);
}

export async function promoteDeployment(api: Api, deployment: DeploymentReply, options: PromoteOptions): Promise<void> {
  const reply = await write(api, "promote", deployment, { All: !options.group, Groups: options.group });
  await advance(api, deployment, reply, "promoted", options);
}

async function list(options: ClientOptions): Promise<void> {
  const deployments = await new Api(options).list("/v1/deployments");
  present(options, deployments, () => printDeployments(deployments, options));
}

async function status(typed: string | undefined, options: ClientOptions & { monitor?: boolean }): Promise<void> {
  if (typed === undefined) return list(options);
  const api = new Api(options);
  const deployment = await findDeployment(api, typed);
  if (options.monitor) return monitorDeployment(api, deployment, options);
  present(options, deployment, () => printDeployment(deployment, options));
}

async function promote(typed: string, options: PromoteOptions): Promise<void> {
  const api = new Api(options);
  await promoteDeployment(api, await findDeployment(api, typed), options);
}

async function fail(typed: string, options: ClientOptions): Promise<void> {
  const api = new Api(options);
  const deployment = await findDeployment(api, typed);
  present(options, await write(api, "fail", deployment, {}), ({ RevertedJobVersion }) => {
    announce(deployment, "marked as failed", options);
    if (typeof RevertedJobVersion === "number") print(`The job goes back to what version ${RevertedJobVersion} was.`);
  });
}

async function pause(typed: string, options: ClientOptions): Promise<void> {
  const api = new Api(options);
  const deployment = await findDeployment(api, typed);
  present(options, await write(api, "pause", deployment, { Pause: true }), () =>
    announce(deployment, "paused", options),
  );
}

async function resume(typed: string, options: FollowOptions): Promise<void> {
  const api = new Api(options);
  const deployment = await findDeployment(api, typed);
  await advance(api, deployment, await write(api, "pause", deployment, { Pause: false }), "resumed", options);
}

export function define(command: Command): void {
  command.addHelpText("after", "\nName a deployment by the start of its id, or by its job to mean that job's latest.");
  subcommand(command, "list", "List the deployments", ["deployment list"]).action(list);
  subcommand(command, "status [deployment]", "Show a deployment", ["deployment status --monitor web"])
    .option("--monitor", "follow it until it ends")
    .action(status);
  subcommand(command, "promote <deployment>", "Promote its canaries", ["deployment promote web"])
    .option("--group <name>", "only this group; may be repeated", repeated)
    .option(...DETACH)
    .action(promote);
  subcommand(command, "fail <deployment>", "End it, and revert if the job says so", ["deployment fail 5f2c"]).action(
    fail,
  );
  subcommand(command, "pause <deployment>", "Replace nothing more for now", ["deployment pause web"]).action(pause);
  subcommand(command, "resume <deployment>", "Go on with a paused deployment", ["deployment resume web"])
    .option(...DETACH)
    .action(resume);
}
