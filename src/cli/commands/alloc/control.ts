import { type Command, Option } from "commander";
import { pathTo } from "../../../model/replies/paths.ts";
import { type ClientOptions, present, subcommand } from "../../client/client-command.ts";
import { DETACH, type FollowOptions, followChange } from "../../progress/follow-change.ts";
import { print } from "../../terminal/print.ts";
import { openAllocation } from "./target.ts";

interface TaskOptions extends ClientOptions {
  task?: string;
}

async function stop(typed: string, options: FollowOptions & { shutdownDelay: boolean }): Promise<void> {
  const { api, alloc } = await openAllocation(typed, options);
  const query = { no_shutdown_delay: !options.shutdownDelay };
  const reply = await api.put(pathTo("/v1/allocation/:id/stop", alloc.ID), undefined, query);
  await followChange(api, reply, `${alloc.Name} on ${alloc.NodeName} is stopping.`, options);
}

async function restart(
  typed: string,
  task: string | undefined,
  options: TaskOptions & { allTasks?: boolean },
): Promise<void> {
  const { api, alloc } = await openAllocation(typed, options);
  const body = { TaskName: options.task ?? task ?? "", AllTasks: options.allTasks ?? false };
  await api.put(pathTo("/v1/client/allocation/:id/restart", alloc.ID), body);
  present(options, { ID: alloc.ID }, () => print(`Restarted ${alloc.Name} on ${alloc.NodeName}.`));
}

async function signal(
  typed: string,
  task: string | undefined,
  options: TaskOptions & { signal: string },
): Promise<void> {
  const { api, alloc } = await openAllocation(typed, options);
  await api.put(pathTo("/v1/client/allocation/:id/signal", alloc.ID), {
    Task: options.task ?? task ?? "",
    Signal: options.signal,
  });
  present(options, { ID: alloc.ID }, () => print(`Sent ${options.signal} to ${alloc.Name} on ${alloc.NodeName}.`));
}

export function defineControls(alloc: Command): void {
  subcommand(alloc, "restart <allocation> [task]", "Restart its tasks in place", ["alloc restart 3f9a"])
    .option("--task <name>", "only this task")
    .addOption(new Option("--all-tasks", "also the tasks that have finished, such as prestart ones").conflicts("task"))
    .action(restart);
  subcommand(alloc, "signal <allocation> [task]", "Send a signal to its tasks", ["alloc signal -s SIGHUP 3f9a"])
    .option("-s, --signal <name>", "the signal", "SIGKILL")
    .option("--task <name>", "only this task")
    .action(signal);
  subcommand(alloc, "stop <allocation>", "Stop it, and have it replaced", ["alloc stop 3f9a"])
    .option("--no-shutdown-delay", "do not wait for shutdown_delay")
    .option(...DETACH)
    .action(stop);
}
