import { setTimeout as sleep } from "node:timers/promises";
import { type Command, InvalidArgumentError, Option } from "commander";
import { isLive } from "../../../model/client-status.ts";
import { toMs } from "../../../model/job/duration.ts";
import type { AllocationStub } from "../../../model/replies/allocation.ts";
import type { JobReply } from "../../../model/replies/job.ts";
import { pathTo } from "../../../model/replies/paths.ts";
import type { Api } from "../../client/api.ts";
import { type ClientOptions, present, subcommand } from "../../client/client-command.ts";
import { jobAllocations } from "../../client/lookup.ts";
import { Failure } from "../../failure.ts";
import { durationNs, repeated } from "../../option-values.ts";
import { failingEvaluation } from "../../progress/follow-deployment.ts";
import { Progress } from "../../progress/progress.ts";
import { print } from "../../terminal/print.ts";
import { compareNames, counted, jobCommand, shortId } from "../../terminal/wording.ts";
import { openJobTo } from "./read.ts";

interface RestartOptions extends ClientOptions {
  group?: string[];
  task?: string[];
  allTasks?: boolean;
  reschedule?: boolean;
  batchSize: string;
  batchWait?: number;
  shutdownDelay: boolean;
  yes?: boolean;
}

interface Restart {
  api: Api;
  job: JobReply;
  progress: Progress;
  options: RestartOptions;
}

function batchSize(text: string): string {
  if (!/^[1-9]\d*%?$/.test(text)) throw new InvalidArgumentError('Give a number or a share, such as "2" or "25%".');
  return text;
}

function checkNames(kind: string, wanted: string[] | undefined, known: string[]): void {
  const unknown = wanted?.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Failure(`The job has no ${kind} "${unknown}". It has: ${known.join(", ")}.`);
}

async function restartInPlace({ api, progress, options }: Restart, alloc: AllocationStub): Promise<void> {
  const tasks = options.task?.filter((name) => Object.hasOwn(alloc.TaskStates ?? {}, name)) ?? [""];
  for (const TaskName of tasks) {
    await api.put(pathTo("/v1/client/allocation/:id/restart", alloc.ID), {
      TaskName,
      AllTasks: options.allTasks ?? false,
    });
  }
  progress.log(`${shortId(alloc.ID, options)}  ${alloc.Name} on ${alloc.NodeName}: restarted`);
}

async function reschedule({ api, job, progress, options }: Restart, alloc: AllocationStub): Promise<void> {
  await api.put(pathTo("/v1/allocation/:id/stop", alloc.ID), undefined, { no_shutdown_delay: !options.shutdownDelay });
  await progress.until(async () => {
    const allocations = await jobAllocations(api, job);
    progress.allocations(allocations);
    const successorId = allocations.find(({ ID }) => ID === alloc.ID)?.NextAllocation;
    const successor = allocations.find(({ ID }) => ID === successorId);
    if (!successor && (await failingEvaluation(api, job.ID))) {
      throw new Failure(
        `No node can take ${alloc.Name}, so the rest is left running. See: ${jobCommand("explain", job)}`,
        2,
      );
    }
    if (!successor || successor.ClientStatus === "pending") return undefined;
    if (isLive(successor) || successor.ClientStatus === "complete") return successor;
    throw new Failure(
      `The new ${alloc.Name} has failed, so the rest is left running. See: ${jobCommand("status", job)}`,
    );
  });
}

async function restart(typed: string, options: RestartOptions): Promise<void> {
  if (!options.shutdownDelay && !options.reschedule) throw new Failure("--no-shutdown-delay needs --reschedule.");
  const { api, job } = await openJobTo("Restart", typed, options);
  const groups = job.TaskGroups.filter(({ Name }) => options.group?.includes(Name) ?? true);
  checkNames(
    "group",
    options.group,
    job.TaskGroups.map(({ Name }) => Name),
  );
  checkNames(
    "task",
    options.task,
    groups.flatMap(({ Tasks }) => Tasks.map(({ Name }) => Name)),
  );
  const affected = groups.filter(({ Tasks }) => Tasks.some(({ Name }) => options.task?.includes(Name) ?? true));

  const allocations = await jobAllocations(api, job);
  const targets = allocations
    .filter((alloc) => alloc.ClientStatus === "running" && alloc.DesiredStatus === "run")
    .filter((alloc) => affected.some(({ Name }) => Name === alloc.TaskGroup))
    .sort((a, b) => compareNames(a.Name, b.Name));
  const amount = Number.parseInt(options.batchSize, 10);
  const size = options.batchSize.endsWith("%") ? Math.ceil((targets.length * amount) / 100) : amount;

  const context = { api, job, progress: new Progress(options), options };
  context.progress.skip(allocations);
  const renew = options.reschedule ? reschedule : restartInPlace;
  for (let first = 0; first < targets.length; first += size) {
    if (first > 0 && options.batchWait) await sleep(toMs(options.batchWait));
    await Promise.all(targets.slice(first, first + size).map((alloc) => renew(context, alloc)));
  }
  const done = `${options.reschedule ? "Replaced" : "Restarted"} ${counted(targets.length, "allocation")} of "${job.ID}".`;
  present(options, { AllocIDs: targets.map(({ ID }) => ID) }, () => print(done));
}

export function defineRestart(job: Command): void {
  const examples = ["job restart web", "job restart --reschedule --batch-size 25% --batch-wait 10s web"];
  subcommand(job, "restart <job>", "Restart or replace a job's allocations, batch by batch", examples)
    .option("--group <name>", "only this group; may be repeated", repeated)
    .option("--task <name>", "only this task; may be repeated", repeated)
    .addOption(new Option("--all-tasks", "also the tasks that have finished, such as prestart ones").conflicts("task"))
    .addOption(new Option("--reschedule", "replace each allocation with a new one").conflicts(["task", "allTasks"]))
    .option("--batch-size <size>", "how many at a time, as a number or a share", batchSize, "1")
    .option("--batch-wait <duration>", "how long to wait between batches", durationNs)
    .option("--no-shutdown-delay", "with --reschedule, do not wait for shutdown_delay")
    .option("-y, --yes", "accept a prefix of a job's name without asking")
    .action(restart);
}
