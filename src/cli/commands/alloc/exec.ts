import type { Command } from "commander";
import { pathTo } from "../../../model/replies/paths.ts";
import { subcommand } from "../../client/client-command.ts";
import { Failure } from "../../failure.ts";
import { joinSession, type SessionOptions, withSessionOptions } from "./session.ts";
import { chooseTask, openAllocation, type TargetOptions, withJobChoice } from "./target.ts";

async function exec(typed: string, words: string[], options: TargetOptions & SessionOptions): Promise<void> {
  const command = words[0] === "--" ? words.slice(1) : words;
  if (command[0]?.startsWith("-") ?? true)
    throw new Failure("Put options before the allocation, and a command after it.");
  const { api, alloc } = await openAllocation(typed, options);
  const query = { task: chooseTask(alloc, options.task), command: JSON.stringify(command) };
  await joinSession(api, pathTo("/v1/client/allocation/:id/exec", alloc.ID), query, options);
}

export function defineExec(alloc: Command): void {
  const examples = ["alloc exec 3f9a /bin/sh", "alloc exec --job web ls -l local"];
  const description = "Run a command in a task, and exit as it does";
  withSessionOptions(withJobChoice(subcommand(alloc, "exec <allocation> <command...>", description, examples)))
    .passThroughOptions()
    .action(exec);
}
