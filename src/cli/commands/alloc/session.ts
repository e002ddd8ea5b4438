import type { Command } from "commander";
import type { Api, Query } from "../../client/api.ts";
import type { ClientOptions } from "../../client/client-command.ts";
import { printJson } from "../../terminal/print.ts";

export interface SessionOptions extends ClientOptions {
  task?: string;
  stdin?: boolean;
  tty?: boolean;
}

export function withSessionOptions(command: Command): Command {
  return command
    .option("--task <name>", "the task, if there are several")
    .option("-i, --stdin", "pass on standard input (the default)")
    .option("--no-stdin", "give the command no input")
    .option("-t, --tty", "give the command a terminal (the default on one)")
    .option("--no-tty", "give the command no terminal");
}

/** Joins this process to the command that the route runs in a task, and exits as that does. */
export async function joinSession(api: Api, route: string, query: Query, options: SessionOptions): Promise<void> {
  const { runExecSession } = await import("../../client/exec-session.ts");
  const collected = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  const stdin = options.stdin ?? true;
  const tty = options.tty ?? Boolean(stdin && !options.json && process.stdin.isTTY && process.stdout.isTTY);
  const exitCode = await runExecSession(api, {
    url: api.url(route, { ...query, tty }),
    stdin,
    tty,
    onOutput: (stream, bytes) => (options.json ? collected[stream].push(bytes) : process[stream].write(bytes)),
  });
  if (options.json) {
    const [Stdout, Stderr] = [collected.stdout, collected.stderr].map((chunks) => Buffer.concat(chunks).toString());
    printJson({ ExitCode: exitCode, Stdout, Stderr });
  }
  process.exitCode = exitCode;
}
