import { type Command, Option } from "commander";
import { GENERAL_OPTIONS } from "../help-layout.ts";
import { printJson } from "../terminal/print.ts";
import type { Connection } from "./api.ts";

export interface ClientOptions extends Connection {
  json?: boolean;
  verbose?: boolean;
}

/** Gives a command the options of every command that talks to a server, and examples for its help. */
export function asClient(command: Command, examples: string[]): Command {
  const general = [
    new Option("--json", "print JSON"),
    new Option("--verbose", "show whole ids and more detail"),
    new Option("--address <url>", "the server; http://127.0.0.1:4646 if unset").env("NOMAD_ADDR"),
    new Option("--token <secret>", "the token").env("NOMAD_TOKEN"),
    new Option("--namespace <name>", 'the namespace; "*" lists all').env("NOMAD_NAMESPACE"),
    new Option("--region <name>", "the region").env("NOMAD_REGION"),
    new Option("--no-color", "no colour, even on a terminal"),
  ];
  for (const option of general) command.addOption(option.helpGroup(GENERAL_OPTIONS));
  return command
    .addHelpText("after", `\nExamples:\n${examples.map((example) => `  drover ${example}`).join("\n")}`)
    .on("option:no-color", () => {
      process.env.NO_COLOR = "1";
    });
}

/** Adds a subcommand that talks to a server. `usage` is its name and arguments. */
export function subcommand(parent: Command, usage: string, description: string, examples: string[]): Command {
  return asClient(parent.command(usage).description(description), examples);
}

/** Prints a result: as it is with `--json`, otherwise for people. */
export function present<T>(options: ClientOptions, result: T, show: (result: T) => void): void {
  if (options.json) printJson(result);
  else show(result);
}
