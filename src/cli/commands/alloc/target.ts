import type { Command } from "commander";
import type { AllocationReply } from "../../../model/replies/allocation.ts";
import { Api } from "../../client/api.ts";
import type { ClientOptions } from "../../client/client-command.ts";
import { findAllocation, findAllocationOfJob } from "../../client/lookup.ts";
import { Failure } from "../../failure.ts";

export interface TargetOptions extends ClientOptions {
  job?: boolean;
  group?: string;
}

export function withJobChoice(command: Command): Command {
  return command
    .option("--job", "the argument names a job: use its newest running allocation")
    .option("--group <name>", "with --job: one of this group");
}

/** An allocation, and the API in its namespace. */
export async function openAllocation(
  typed: string,
  options: TargetOptions,
): Promise<{ api: Api; alloc: AllocationReply }> {
  if (options.group !== undefined && !options.job) throw new Failure("--group goes with --job.");
  const api = new Api(options);
  const alloc = await (options.job ? findAllocationOfJob(api, typed, options.group) : findAllocation(api, typed));
  return { api: api.within(alloc.Namespace), alloc };
}

/** The named task, or else the allocation's only main task. */
export function chooseTask(alloc: AllocationReply, wanted: string | undefined): string {
  const tasks =
    alloc.Job?.TaskGroups.find(({ Name }) => Name === alloc.TaskGroup)?.Tasks ??
    Object.keys(alloc.TaskStates ?? {}).map((Name) => ({ Name, Lifecycle: null }));
  const [chosen, another] = tasks.filter(({ Name, Lifecycle }) =>
    wanted === undefined ? !Lifecycle : Name === wanted,
  );
  if (chosen && !another) return chosen.Name;
  const problem = wanted === undefined ? "has several tasks" : `has no task "${wanted}"`;
  throw new Failure(`${alloc.Name} ${problem}. Choose with --task: ${tasks.map(({ Name }) => Name).join(", ")}.`);
}
