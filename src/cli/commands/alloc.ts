import type { Command } from "commander";
import { defineControls } from "./alloc/control.ts";
import { defineExec } from "./alloc/exec.ts";
import { defineFiles } from "./alloc/files.ts";
import { defineStatus } from "./alloc/status.ts";

export function define(command: Command): void {
  command.addHelpText(
    "after",
    "\nName an allocation by the start of its id, by a name such as 'web.app[0]', or with --job.",
  );
  defineStatus(command);
  defineFiles(command);
  defineExec(command);
  defineControls(command);
}
