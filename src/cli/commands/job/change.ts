import type { Command } from "commander";
import { launchesChildren } from "../../../model/job/job-types.ts";
import type { JobReply } from "../../../model/replies/job.ts";
import { pathTo } from "../../../model/replies/paths.ts";
import type { Api, Query } from "../../client/api.ts";
import { present, subcommand } from "../../client/client-command.ts";
import { latestDeployment } from "../../client/lookup.ts";
import { Failure } from "../../failure.ts";
import { repeated, wholeNumber } from "../../option-values.ts";
import { DETACH, type FollowOptions, followChange } from "../../progress/follow-change.ts";
import { underWay, watchChildren } from "../../progress/follow-children.ts";
import { print } from "../../terminal/print.ts";
import { counted, jobCommand } from "../../terminal/wording.ts";
import { type PromoteOptions, promoteDeployment } from "../deployment.ts";
import { openJob, openJobTo } from "./read.ts";

interface StopOptions extends FollowOptions {
  purge?: boolean;
  children?: boolean;
  yes?: boolean;
  shutdownDelay: boolean;
  evalPriority?: number;
}

interface ScaleOptions extends FollowOptions {
  checkIndex?: number;
}

async function stop(names: string[], options: StopOptions): Promise<void> {
  // Every name is checked before any job is stopped.
  const targets = [];
  for (const typed of names) targets.push(await openJobTo("Stop", typed, options));
  for (const { api, job } of targets) {
    const query = {
      purge: options.purge,
      no_shutdown_delay: !options.shutdownDelay,
      eval_priority: options.evalPriority,
    };
    const isParent = launchesChildren(job);
    if (isParent && options.children) {
      await stopWithChildren(api, job, query, options);
      continue;
    }
    // A purge takes the count with it.
    const left = isParent && !options.json ? underWay(await api.get(pathTo("/v1/job/:id/summary", job.ID))) : 0;
    const reply = await api.delete(pathTo("/v1/job/:id", job.ID), query);
    // A purge takes the job's evaluations with it, so there is nothing to follow.
    const detach = options.detach || options.purge;
    await followChange(api, reply, `Job "${job.ID}" is ${options.purge ? "purged" : "stopped"}.`, {
      ...options,
      detach,
    });
    if (left > 0) mentionChildren(job, left, options);
  }
}

function mentionChildren(parent: JobReply, left: number, { purge }: StopOptions): void {
  print(`That leaves ${counted(left, "child", "children")} waiting or running.`);
  print(
    `To stop those too${purge ? ", run the job's file again, and then" : ""}: ${jobCommand("stop --children", parent)}`,
  );
}

/** The server stops the children from an order that it keeps on their parent, so a purge has to wait for them. */
async function stopWithChildren(api: Api, parent: JobReply, query: Query, options: StopOptions): Promise<void> {
  const path = pathTo("/v1/job/:id", parent.ID);
  const stopped = await api.delete(path, { ...query, purge: false, children: true });
  const waits = options.purge || !options.detach;
  if (waits) await watchChildren(api, parent, options, async ({ ChildrenToStop }) => !ChildrenToStop || undefined);
  const reply = options.purge ? await api.delete(path, query) : stopped;
  const done = `Job "${parent.ID}" is ${options.purge ? "purged" : "stopped"}`;
  present(options, reply, () => print(`${done}, and its children are ${waits ? "stopped" : "being stopped"}.`));
}

async function start(typed: string, options: FollowOptions): Promise<void> {
  const { api, job } = await openJob(typed, options);
  if (!job.Stop)
    throw new Failure(`Job "${job.ID}" is not stopped. To restart its tasks: ${jobCommand("restart", job)}`);
  const reply = await api.put("/v1/jobs", {
    Job: { ...job, Stop: false },
    Submission: await api.find(pathTo("/v1/job/:id/submission", job.ID), { version: job.Version }),
    EnforceIndex: true,
    JobModifyIndex: job.JobModifyIndex,
  });
  await followChange(api, reply, `Job "${job.ID}" is started.`, options);
}

async function scale(typed: string, first: string, second: string | undefined, options: ScaleOptions): Promise<void> {
  const count = second ?? first;
  if (!/^\d+$/.test(count)) throw new Failure(`The count must be a whole number, not "${count}".`);
  const { api, job } = await openJob(typed, options);
  const groups = job.TaskGroups.map(({ Name }) => Name);
  if (second === undefined && groups.length > 1) {
    throw new Failure(`Job "${job.ID}" has the groups ${groups.join(", ")}. Name one before the count.`);
  }
  const group = second === undefined ? groups[0] : first;
  const body = {
    Count: Number(count),
    Target: { Job: job.ID, Group: group },
    Message: "scaled with the drover CLI",
    JobModifyIndex: options.checkIndex,
  };
  const reply = await api.put(pathTo("/v1/job/:id/scale", job.ID), body);
  await followChange(api, reply, `Group "${group}" of job "${job.ID}" is scaled to ${count}.`, options);
}

async function taggedVersion(api: Api, job: JobReply, tag: string): Promise<number> {
  const { Versions } = await api.get(pathTo("/v1/job/:id/versions", job.ID));
  const tagged = Versions.find(({ VersionTag }) => VersionTag?.Name === tag);
  if (!tagged) throw new Failure(`Job "${job.ID}" has no tag "${tag}". See: ${jobCommand("history", job)}`);
  return tagged.Version;
}

async function revert(typed: string, target: string, options: FollowOptions): Promise<void> {
  const { api, job } = await openJob(typed, options);
  const version = /^\d+$/.test(target) ? Number(target) : await taggedVersion(api, job, target);
  const reply = await api.put(pathTo("/v1/job/:id/revert", job.ID), { JobID: job.ID, JobVersion: version });
  const outcome = reply.JobModifyIndex === job.JobModifyIndex ? "is already" : "is reverted to";
  await followChange(api, reply, `Job "${job.ID}" ${outcome} what version ${version} was.`, options);
}

async function promote(typed: string, options: PromoteOptions): Promise<void> {
  const { api, job } = await openJob(typed, options);
  const deployment = await latestDeployment(api, job);
  if (!deployment) throw new Failure(`Job "${job.ID}" has no deployment to promote.`);
  await promoteDeployment(api, deployment, options);
}

async function evaluate(typed: string, options: FollowOptions & { forceReschedule?: boolean }): Promise<void> {
  const { api, job } = await openJob(typed, options);
  const body = { JobID: job.ID, EvalOptions: { ForceReschedule: options.forceReschedule ?? false } };
  const reply = await api.put(pathTo("/v1/job/:id/evaluate", job.ID), body);
  await followChange(api, reply, `Job "${job.ID}" is being evaluated.`, options);
}

export function defineChanges(job: Command): void {
  subcommand(job, "stop <job...>", "Stop jobs", ["job stop web", "job stop --purge web", "job stop --children resize"])
    .option("--purge", "also forget the job and its history")
    .option("--children", "also stop what it has dispatched or launched, waiting or running")
    .option("--no-shutdown-delay", "do not wait for shutdown_delay")
    .option("--eval-priority <priority>", "the evaluation's priority, if not the job's", wholeNumber)
    .option("-y, --yes", "accept a prefix of a job's name without asking")
    .option(...DETACH)
    .action(stop);
  subcommand(job, "start <job>", "Start a stopped job", ["job start web"])
    .option(...DETACH)
    .action(start);
  subcommand(job, "scale <job> <group> [count]", "Change a group's count", ["job scale web 5", "job scale shop api 5"])
    .usage("[options] <job> [group] <count>")
    .option("--check-index <index>", "scale only if this is still the job's modify index", wholeNumber)
    .option(...DETACH)
    .action(scale);
  subcommand(job, "revert <job>", "Go back to an earlier version", ["job revert web 3"])
    .argument("<version>", "a number or a tag from `job history`")
    .option(...DETACH)
    .action(revert);
  subcommand(job, "promote <job>", "Promote a job's canaries", ["job promote web"])
    .option("--group <name>", "only this group; may be repeated", repeated)
    .option(...DETACH)
    .action(promote);
  subcommand(job, "eval <job>", "Evaluate a job again", ["job eval --force-reschedule web"])
    .option("--force-reschedule", "replace failed allocations now, whatever their policy")
    .option(...DETACH)
    .action(evaluate);
}
