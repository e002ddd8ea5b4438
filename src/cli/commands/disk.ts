import type { Command } from "commander";
import { pathTo } from "../../model/replies/paths.ts";
import type { KeptDisk } from "../../model/replies/safeguards.ts";
import { Api } from "../client/api.ts";
import { type ClientOptions, present, subcommand } from "../client/client-command.ts";
import { only } from "../client/lookup.ts";
import { confirm } from "../terminal/confirm.ts";
import { print } from "../terminal/print.ts";
import { printTable } from "../terminal/table.ts";
import { byteSize, shortId } from "../terminal/wording.ts";

function sizeOf({ SizeBytes }: KeptDisk): string {
  return SizeBytes === null ? "unknown" : byteSize(SizeBytes);
}

function expiryOf({ ExpiresAt, SizeBytes }: KeptDisk): string {
  return ExpiresAt ?? (SizeBytes === null ? "not while its node is silent" : "not while its job may use it");
}

function readDisks(api: Api, job?: string): Promise<readonly KeptDisk[]> {
  return api.get("/drover/v1/disks", { namespace: api.namespace ?? "*", job });
}

async function list(options: ClientOptions & { job?: string }): Promise<void> {
  present(options, await readDisks(new Api(options), options.job), (disks) => {
    const columns = {
      ID: (disk: KeptDisk) => shortId(disk.ID, options),
      Namespace: (disk: KeptDisk) => disk.Namespace,
      Job: (disk: KeptDisk) => disk.JobID,
      Allocation: (disk: KeptDisk) => disk.Name,
      Node: (disk: KeptDisk) => disk.NodeName,
      Size: sizeOf,
      Expires: expiryOf,
    };
    printTable(disks, columns, "No sticky disk is being kept.");
  });
}

async function remove(typed: string, options: ClientOptions & { yes?: boolean }): Promise<void> {
  const api = new Api(options);
  const matches = (await readDisks(api)).filter(({ ID }) => ID.startsWith(typed.toLowerCase()));
  const disk = only("disk", typed, matches, ({ ID, Name }) => `${ID} (${Name})`, '"drover disk list" lists them.');
  const subject = `the disk of ${disk.Name} on node ${disk.NodeName}`;
  if (process.stdin.isTTY)
    await confirm(`Delete ${subject}, of size ${sizeOf(disk)}? It may be the last copy.`, options);
  await api.delete(pathTo("/drover/v1/allocation/:id/disk", disk.ID));
  present(options, disk, () => print(`Its node deletes ${subject} as soon as it hears.`));
}

export function define(command: Command): void {
  subcommand(command, "list", "List the sticky disks that no successor has taken", ["disk list", "disk list --job db"])
    .option("--job <id>", "only this job's")
    .action(list);
  subcommand(command, "delete <id>", "Delete one of them", ["disk delete 5fa81d30"])
    .option("-y, --yes", "do not ask, even on a terminal")
    .action(remove);
}
