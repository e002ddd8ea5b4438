#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { messageOf } from "../model/error-message.ts";
import { COMMANDS } from "./command-list.ts";
import { Failure } from "./failure.ts";
import { HELP_LAYOUT } from "./help-layout.ts";
import { hideSecretArguments } from "./hide-secrets.ts";
import { acceptNomadFlags, expandShorthand } from "./nomad-flags.ts";
import { packageVersion } from "./package-files.ts";
import { printError } from "./terminal/print.ts";

const FOOTER = `
Client commands read NOMAD_ADDR, NOMAD_TOKEN, NOMAD_NAMESPACE and NOMAD_REGION.
New here? Run "drover dev", then "drover job status" in another terminal.`;

/** Loads only the command that was asked for, so that client commands never pay for Miniflare or the agent. */
async function buildProgram(args: string[]): Promise<Command> {
  const program = new Command("drover")
    .description("Runs Nomad's job files on your machines, with no servers to operate.")
    .version(packageVersion(), "-v, --version", "print the version")
    .configureHelp(HELP_LAYOUT)
    .enablePositionalOptions()
    .showHelpAfterError("Add --help to see the usage.")
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error/, "Error")) })
    .addHelpText("after", FOOTER)
    .exitOverride();
  const wanted = args[0] === "help" ? args[1] : args[0];
  for (const { name, summary, load } of COMMANDS) {
    const command = program.command(name).description(summary);
    if (name === wanted) (await load()).define(command);
  }
  return program;
}

function exitCodeOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode;
  printError(messageOf(error));
  if (error instanceof Failure) return error.exitCode;
  if (process.env.DROVER_DEBUG) console.error(error);
  return 1;
}

// A reader that has seen enough, such as `head`, is no error.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit();
});

hideSecretArguments();

try {
  const args = expandShorthand(process.argv.slice(2));
  const program = await buildProgram(args);
  await program.parseAsync(acceptNomadFlags(program, args), { from: "user" });
} catch (error) {
  const exitCode = exitCodeOf(error);
  // A failed command may have other requests open, so it is ended, once all that it printed is out.
  process.stdout.write("", () => process.stderr.write("", () => process.exit(exitCode)));
}
