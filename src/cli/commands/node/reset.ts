import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Command } from "commander";
import { Failure } from "../../failure.ts";
import { confirm } from "../../terminal/confirm.ts";
import { print } from "../../terminal/print.ts";

interface ResetOptions {
  dataDir: string;
  yes?: boolean;
}

async function reset(options: ResetOptions): Promise<void> {
  const path = resolve(options.dataDir);
  if (!existsSync(join(path, "state"))) throw new Failure(`${path} is not an agent's data directory. Give --data-dir.`);
  const [{ openDataDir }, { Membership }] = await Promise.all([
    import("../../../agent/files/data-dir.ts"),
    import("../../../agent/control/membership.ts"),
  ]);
  const membership = new Membership(openDataDir(path));
  await confirm(`Make ${path} the directory of a new node, which can join any cluster?`, options);

  const aside = await membership.reset();
  print("The next agent on this directory joins as a new node.");
  if (aside === null) print("The cluster that it joins stops its tasks, and keeps its sticky disks for 7 days.");
  else print(`The folders that were copied from the other machine are now in ${aside}, which you can delete.`);
}

export function defineReset(node: Command): void {
  node
    .command("reset")
    .description("On a node whose agent is stopped: make it a new node, to move it or because it is a copy")
    .option("--data-dir <dir>", "the agent's data directory", ".drover/agent")
    .option("-y, --yes", "do not ask")
    .addHelpText("after", "\nExamples:\n  drover node reset --data-dir /var/lib/drover")
    .action(reset);
}
