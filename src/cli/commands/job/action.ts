import type { Command } from "commander";
import type { AllocationReply } from "../../../model/replies/allocation.ts";
import type { JobAction } from "../../../model/replies/job.ts";
import { pathTo } from "../../../model/replies/paths.ts";
import { Api } from "../../client/api.ts";
import { present, subcommand } from "../../client/client-command.ts";
import { findAllocation, findAllocationOfJob, findJob } from "../../client/lookup.ts";
import { Failure } from "../../failure.ts";
import { printTable } from "../../terminal/table.ts";
import { joinSession, type SessionOptions, withSessionOptions } from "../alloc/session.ts";

interface ActionOptions extends SessionOptions {
  job?: string;
  alloc?: string;
  group?: string;
}

/** The job, and those of its actions that the options leave. */
async function findActions(api: Api, options: ActionOptions): Promise<{ jobId: string; actions: JobAction[] }> {
  if (options.job === undefined) throw new Failure("Name the job with --job.");
  const { ID, Namespace } = await findJob(api, options.job);
  const all = await api.within(Namespace).get(pathTo("/v1/job/:id/actions", ID));
  const inGroup = all.filter(({ TaskGroupName }) => TaskGroupName === (options.group ?? TaskGroupName));
  return { jobId: ID, actions: inGroup.filter(({ TaskName }) => TaskName === (options.task ?? TaskName)) };
}

async function list(options: ActionOptions): Promise<void> {
  const columns = {
    Action: (action: JobAction) => action.Name,
    Group: (action: JobAction) => action.TaskGroupName,
    Task: (action: JobAction) => action.TaskName,
    Command: (action: JobAction) => [action.Command, ...action.Args].join(" "),
  };
  const { actions } = await findActions(new Api(options), options);
  present(options, actions, () => printTable(actions, columns, "No actions."));
}

function onlyOne(owners: string[], name: string, flag: "group" | "task"): string {
  const [owner, another] = new Set(owners);
  if (owner === undefined) throw new Failure(`There is no action "${name}" there. Give no name to list the actions.`);
  if (another === undefined) return owner;
  throw new Failure(`Several ${flag}s have an action "${name}". Choose with --${flag}: ${owners.join(", ")}.`);
}

async function chooseAllocation(api: Api, name: string, options: ActionOptions): Promise<AllocationReply> {
  if (options.alloc !== undefined) return findAllocation(api, options.alloc);
  const { jobId, actions } = await findActions(api, options);
  const groups = actions.filter(({ Name }) => Name === name).map(({ TaskGroupName }) => TaskGroupName);
  return findAllocationOfJob(api, jobId, onlyOne(groups, name, "group"));
}

async function run(name: string, options: ActionOptions): Promise<void> {
  const api = new Api(options);
  const alloc = await chooseAllocation(api, name, options);
  // With both flags, the server checks that the allocation is that job's.
  const jobId = options.alloc && options.job ? (await findJob(api, options.job)).ID : alloc.JobID;
  const tasks = alloc.Job?.TaskGroups.find(({ Name }) => Name === alloc.TaskGroup)?.Tasks ?? [];
  const owners = tasks.filter(({ Actions }) => Actions?.some(({ Name }) => Name === name)).map(({ Name }) => Name);
  const task = options.task ?? onlyOne(owners, name, "task");
  const query = { action: name, allocID: alloc.ID, group: options.group, task };
  await joinSession(api.within(alloc.Namespace), pathTo("/v1/job/:id/action", jobId), query, options);
}

export function defineAction(job: Command): void {
  const examples = ["job action --job web", "job action --job web flush-cache", "job action --alloc 3f9a flush-cache"];
  const description = "Run a task's action, and exit as it does; with no name, list the actions";
  withSessionOptions(subcommand(job, "action [name]", description, examples))
    .option("--job <name>", "the job: use its newest running allocation")
    .option("--alloc <allocation>", "use this allocation")
    .option("--group <name>", "the group, if several have the action")
    .action((name: string | undefined, options: ActionOptions) => (name ? run(name, options) : list(options)));
}
