import { stat } from "node:fs/promises";
import { type Command, Option } from "commander";
import { Api, ApiFailure } from "../client/api.ts";
import { type ClientOptions, present, subcommand } from "../client/client-command.ts";
import { Failure } from "../failure.ts";
import { inspectSnapshot, type SnapshotSummary } from "../snapshot/inspect.ts";
import {
  isPassphraseGiven,
  PASSPHRASE_VARIABLE,
  type PassphraseOptions,
  passphraseToOpen,
  passphraseToSave,
} from "../snapshot/passphrase.ts";
import { previewRestore, type RestorePreview } from "../snapshot/preview.ts";
import { printPreview, tally } from "../snapshot/print-preview.ts";
import { restoreSnapshot } from "../snapshot/restore.ts";
import { saveSnapshot } from "../snapshot/save.ts";
import { SnapshotFile } from "../snapshot/snapshot-file.ts";
import { confirm } from "../terminal/confirm.ts";
import { print, printAside, printWarnings } from "../terminal/print.ts";
import { counted } from "../terminal/wording.ts";

type Options = ClientOptions & PassphraseOptions;
type RestoreOptions = Options & { dryRun?: boolean; yes?: boolean };

function printSummary({ Region, Index, SavedAt, DroverVersion, Records, Disks, DiskBytes }: SnapshotSummary): void {
  print(`Region ${Region} at index ${Index}, saved ${SavedAt} by Drover ${DroverVersion}.`);
  const counts = Object.entries(Records).map(([kind, count]) => `${kind} ${count}`);
  print(`Records: ${counts.join(", ")}.`);
  if (Disks > 0) print(`It holds ${counted(Disks, "migrating disk")}, of ${DiskBytes} bytes in all.`);
}

/** Whatever else is wrong with the path is told when it is used. */
async function refuseStream(path: string, reason: string): Promise<void> {
  const stats = await stat(path).catch(() => null);
  if (stats === null || stats.isFile() || stats.isDirectory()) return;
  throw new Failure(`${path} is a pipe or a device, but ${reason}. Use an ordinary file.`);
}

async function save(path: string, options: Options & { encrypt: boolean }): Promise<void> {
  const api = new Api(options);
  await refuseStream(path, "a snapshot is read back once it is saved, to check it");
  const passphrase = options.encrypt ? await passphraseToSave(options) : null;
  await saveSnapshot(api, path, passphrase);
  present(options, await inspectSnapshot(new SnapshotFile(path, async () => passphrase ?? "")), (summary) => {
    printSummary(summary);
    if (summary.Encrypted) print(`Saved to ${path}, encrypted. Nothing can open it without the passphrase.`);
    else print(`Saved to ${path}. It holds every variable and a signing key in the clear, so keep it secret.`);
  });
}

/** Opens the file and checks all of it. */
async function checked(path: string, options: Options): Promise<{ file: SnapshotFile; summary: SnapshotSummary }> {
  const file = new SnapshotFile(path, () => passphraseToOpen(path, options));
  const summary = await inspectSnapshot(file);
  if (!summary.Encrypted && isPassphraseGiven(options)) {
    printWarnings(`${path} is not encrypted, so the passphrase was not needed.`);
  }
  return { file, summary };
}

async function restore(path: string, options: RestoreOptions): Promise<void> {
  const api = new Api(options);
  await refuseStream(path, "a restore reads its snapshot more than once, to check all of it before anything changes");
  const { file, summary } = await checked(path, options);
  const preview = await (options.dryRun ? previewRestore(api, file) : previewIfPossible(api, file));
  if (!options.json) {
    printSummary(summary);
    if (preview) printPreview(preview, options);
  }
  if (options.dryRun) return present(options, { ...summary, ...preview }, () => print("Nothing has changed."));

  // Scripts have always restored without being asked.
  if (process.stdin.isTTY) {
    if (options.json && preview) printAside(tally(preview));
    await confirm("Replace everything in the region with this snapshot?", options);
  }
  const RestoredIndex = await restoreSnapshot(api, file);
  present(options, { ...summary, ...preview, RestoredIndex }, () => {
    print(
      `Restored. The region is now at index ${RestoredIndex}, and has the snapshot's tokens that it has not revoked.`,
    );
  });
}

/** A region that is too damaged to be read is the one that most needs restoring. */
async function previewIfPossible(api: Api, file: SnapshotFile): Promise<RestorePreview | null> {
  try {
    return await previewRestore(api, file);
  } catch (error) {
    if (!(error instanceof ApiFailure && error.status >= 500)) throw error;
    printWarnings(`The region cannot be read, so what would stop and start is not known: ${error.message}`);
    return null;
  }
}

async function inspect(path: string, options: Options): Promise<void> {
  present(options, (await checked(path, options)).summary, printSummary);
}

function passphraseOption(): Option {
  const otherwise = `otherwise ${PASSPHRASE_VARIABLE}, or a prompt on a terminal`;
  return new Option("--passphrase-file <file>", `a file that holds the passphrase; ${otherwise}`);
}

export function define(command: Command): void {
  subcommand(command, "save <file>", "Save the whole region to a file, encrypted with a passphrase", [
    "snapshot save backup.snap",
    "snapshot save --passphrase-file passphrase.txt backup.snap",
  ])
    .addOption(passphraseOption())
    .addOption(
      new Option("--no-encrypt", "save it in the clear, as happens with no passphrase and no terminal").conflicts(
        "passphraseFile",
      ),
    )
    .action(save);
  subcommand(command, "restore <file>", "Replace everything in the region with a snapshot", [
    "snapshot restore --dry-run backup.snap",
    "snapshot restore backup.snap",
    "snapshot restore --yes --passphrase-file passphrase.txt backup.snap",
  ])
    .option("--dry-run", "show what would stop, start and be lost, and change nothing")
    .option("-y, --yes", "do not ask first; only a terminal is ever asked")
    .addOption(passphraseOption())
    .action(restore);
  command
    .command("inspect <file>")
    .description("Check that a snapshot is whole, and show what it holds")
    .addOption(passphraseOption())
    .option("--json", "print JSON")
    .addHelpText("after", "\nExamples:\n  drover snapshot inspect backup.snap")
    .action(inspect);
}
