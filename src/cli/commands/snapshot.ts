import type { Command } from "commander";
import { Api } from "../client/api.ts";
import { type ClientOptions, present, subcommand } from "../client/client-command.ts";
import { inspectSnapshot, type SnapshotSummary } from "../snapshot/inspect.ts";
import { restoreSnapshot } from "../snapshot/restore.ts";
import { saveSnapshot } from "../snapshot/save.ts";
import { print } from "../terminal/print.ts";
import { counted } from "../terminal/wording.ts";

function printSummary({ Region, Index, SavedAt, DroverVersion, Records, Disks, DiskBytes }: SnapshotSummary): void {
  print(`Region ${Region} at index ${Index}, saved ${SavedAt} by Drover ${DroverVersion}.`);
  const counts = Object.entries(Records).map(([kind, count]) => `${kind} ${count}`);
  print(`Records: ${counts.join(", ")}.`);
  if (Disks > 0) print(`It holds ${counted(Disks, "migrating disk")}, of ${DiskBytes} bytes in all.`);
}

async function save(file: string, options: ClientOptions): Promise<void> {
  await saveSnapshot(new Api(options), file);
  present(options, await inspectSnapshot(file), (summary) => {
    printSummary(summary);
    print(`Saved to ${file}. It holds every variable and a signing key in the clear, so keep it secret.`);
  });
}

async function restore(file: string, options: ClientOptions): Promise<void> {
  const summary = await inspectSnapshot(file);
  const RestoredIndex = await restoreSnapshot(new Api(options), file);
  present(options, { ...summary, RestoredIndex }, () => {
    printSummary(summary);
    print(`Restored. The region is now at index ${RestoredIndex}, and its tokens are the snapshot's.`);
  });
}

async function inspect(file: string, options: ClientOptions): Promise<void> {
  present(options, await inspectSnapshot(file), printSummary);
}

export function define(command: Command): void {
  subcommand(command, "save <file>", "Save the whole region to a file", ["snapshot save backup.snap"]).action(save);
  subcommand(command, "restore <file>", "Replace everything in the region with a snapshot", [
    "snapshot restore backup.snap",
  ]).action(restore);
  command
    .command("inspect <file>")
    .description("Check that a snapshot is whole, and show what it holds")
    .option("--json", "print JSON")
    .addHelpText("after", "\nExamples:\n  drover snapshot inspect backup.snap")
    .action(inspect);
}
