import type { Command } from "commander";
import { subcommand } from "../../client/client-command.ts";
import { Failure } from "../../failure.ts";
import { printJson } from "../../terminal/print.ts";
import { chooseTask, openAllocation, type TargetOptions, withJobChoice } from "./target.ts";

interface ExecOptions extends TargetOptions {
  task?: string;
  stdin?: boolean;
  tty?: boolean;
}

async function exec(typed: string, words: string[], options: ExecOptions): Promise<void> {
  const command = words[0] === "--" ? words.slice(1) : words;
  if (command[0]?.startsWith("-") ?? true)
    throw new Failure("Put options before the allocation, and a command after it.");
  const { api, alloc } = await openAllocation(typed, options);
  const { runExecSession } = await import("../../client/exec-session.ts");
  const collected = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  const stdin = options.stdin ?? true;
  const exitCode = await runExecSession(api, {
    allocId: alloc.ID,
    task: chooseTask(alloc, options.task),
    command,
    stdin,
    tty: options.tty ?? Boolean(stdin && !options.json && process.stdin.isTTY && process.stdout.isTTY),
    onOutput: (stream, bytes) => (options.json ? collected[stream].push(bytes) : process[stream].write(bytes)),
  });
  if (options.json) {
    const [Stdout, Stderr] = [collected.stdout, collected.stderr].map((chunks) => Buffer.concat(chunks).toString());
    printJson({ ExitCode: exitCode, Stdout, Stderr });
  }
  process.exitCode = exitCode;
}

export function defineExec(alloc: Command): void {
  const examples = ["alloc exec 3f9a /bin/sh", "alloc exec --job web ls -l local"];
  withJobChoice(
    subcommand(alloc, "exec <allocation> <command...>", "Run a command in a task, and exit as it does", examples),
  )
    .option("--task <name>", "the task, if there are several")
    .option("-i, --stdin", "pass on standard input (the default)")
    .option("--no-stdin", "give the command no input")
    .option("-t, --tty", "give the command a terminal (the default on one)")
    .option("--no-tty", "give the command no terminal")
    .passThroughOptions()
    .action(exec);
}
