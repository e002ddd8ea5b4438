import type { Command } from "commander";
import { Api } from "../client/api.ts";
import { type ClientOptions, present, subcommand } from "../client/client-command.ts";
import { print } from "../terminal/print.ts";

async function collect(options: ClientOptions): Promise<void> {
  present(options, await new Api(options).put("/v1/system/gc"), () => print("Garbage is collected."));
}

export function define(command: Command): void {
  subcommand(command, "gc", "Forget retired records, dead jobs and down nodes now", ["system gc"]).action(collect);
}
