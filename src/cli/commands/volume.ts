import { writeFile } from "node:fs/promises";
import { type Command, InvalidArgumentError } from "commander";
import { NO_CSI } from "../../model/job/volume-requests.ts";
import { pathTo } from "../../model/replies/paths.ts";
import type { VolumeReply, VolumeStub } from "../../model/replies/volume.ts";
import { Api } from "../client/api.ts";
import { type ClientOptions, present, subcommand } from "../client/client-command.ts";
import { findNode, only } from "../client/lookup.ts";
import { Failure } from "../failure.ts";
import { inputName, readText } from "../files/input.ts";
import { confirm } from "../terminal/confirm.ts";
import { print, printWarnings } from "../terminal/print.ts";
import { printClaims, printVolume, printVolumes } from "../views/volumes.ts";

const EXAMPLE = `type      = "host"
name      = "data"
plugin_id = "mkdir"

# Without these, it goes to the node that has the fewest volumes and none of this name.
# node_id   = "..."
# node_pool = "default"

capability {
  access_mode     = "single-node-single-writer"
  attachment_mode = "file-system"
}

parameters {
  mode = "0700"
}
`;

/** The server waits for the node too, but only so long. */
const WAITS_FOR_NODE = 3;
/** As much of an id as a list shows. Fewer digits, such as "db", may be meant as a name. */
const SHORT_ID = /^[\da-f]{8}/i;

interface WriteOptions extends ClientOptions {
  id?: string;
  node?: string;
  detach?: boolean;
}

function hostType(type: string): string {
  if (type !== "host") throw new InvalidArgumentError(type === "csi" ? `${NO_CSI}.` : 'The only type is "host".');
  return type;
}

/** A whole name wins over the start of an id or of a name. */
async function findVolume(api: Api, typed: string): Promise<VolumeStub> {
  const found = await api.list("/v1/volumes", { type: "host", prefix: typed });
  const named = found.filter(({ Name }) => Name === typed);
  const describe = ({ ID, Name, NodeID }: VolumeStub): string => `${ID} (${Name} on node ${NodeID.slice(0, 8)})`;
  return only("volume", typed, named.length > 0 ? named : found, describe, '"drover volume status" lists them.');
}

async function init(file = "volume.hcl"): Promise<void> {
  try {
    await writeFile(file, EXAMPLE, { flag: "wx" });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new Failure(`Cannot write ${file}: ${code === "EEXIST" ? "it exists already" : message}.`);
  }
  print(`An example is in ${file}.`);
}

async function untilAnswered(api: Api, written: VolumeReply): Promise<VolumeReply> {
  let volume = written;
  for (let waits = 0; volume.State === "pending" && waits < WAITS_FOR_NODE; waits++) {
    volume = await api.get(pathTo("/v1/volume/host/:id", volume.ID), { index: volume.ModifyIndex, wait: "30s" });
  }
  if (volume.State === "ready" && !volume.StateDescription) return volume;
  throw new Failure(
    `Volume ${volume.ID} is ${volume.State}: ${volume.StateDescription || "its node has not answered"}.`,
  );
}

async function write(verb: "create" | "register", file: string, options: WriteOptions): Promise<void> {
  const api = new Api(options);
  const { parseVolume } = await import("../../hcl/job/parse-volume.ts");
  const Volume = parseVolume(await readText(file), inputName(file));
  if (options.node) Volume.NodeID = (await findNode(api, options.node)).ID;
  if (options.id) {
    const { ID } = await findVolume(api.within(Volume.Namespace as string | undefined), options.id);
    if (Volume.ID && Volume.ID !== ID)
      throw new Failure(`--id is volume ${ID}, but ${inputName(file)} has another id.`);
    Volume.ID = ID;
  }

  const written = await api.put(`/v1/volume/host/${verb}`, { Volume }, { detach: options.detach });
  printWarnings(written.Warnings);
  const volume = options.detach ? written.Volume : await untilAnswered(api, written.Volume);
  present(options, volume, ({ Name, ID, State, NodeID }) =>
    print(`Volume "${Name}" (${ID}) is ${State} on node ${NodeID.slice(0, 8)}.`),
  );
}

async function status(
  typed: string | undefined,
  options: ClientOptions & { node?: string; nodePool?: string },
): Promise<void> {
  const api = new Api(options);
  if (typed === undefined) {
    const node_id = options.node && (await findNode(api, options.node)).ID;
    const volumes = await api.list("/v1/volumes", { type: "host", node_id, node_pool: options.nodePool });
    present(options, volumes, () => printVolumes(volumes, options));
    return;
  }
  const volume = await api.get(pathTo("/v1/volume/host/:id", (await findVolume(api, typed)).ID));
  present(options, volume, () => printVolume(volume, options));
}

async function remove(typed: string, options: ClientOptions & { force?: boolean; yes?: boolean }): Promise<void> {
  const api = new Api(options);
  const volume = await findVolume(api, typed);
  const subject = `volume "${volume.Name}" (${volume.ID})`;
  // Or a script that deletes "data" twice would take "data-backup" too.
  const isItsId = SHORT_ID.test(typed) && volume.ID.startsWith(typed.slice(0, 8).toLowerCase());
  if (volume.Name !== typed && !isItsId) {
    throw new Failure(`No volume is named "${typed}". To delete ${subject}, give its name or 8 digits of its id.`);
  }
  if (process.stdin.isTTY && volume.PluginID) await confirm(`Delete ${subject} and all its data?`, options);
  await api.delete(pathTo("/v1/volume/host/:id", volume.ID), { force: options.force });
  const ifForced = options.force ? " Any files that its node could not delete stay." : "";
  present(options, volume, () => print(`The ${subject} is deleted.${volume.PluginID ? ifForced : " Its files stay."}`));
}

async function listClaims(
  options: ClientOptions & { job?: string; group?: string; volumeName?: string },
): Promise<void> {
  const query = { job_id: options.job, task_group: options.group, volume_name: options.volumeName };
  present(options, await new Api(options).list("/v1/volumes/claims", query), (claims) => printClaims(claims, options));
}

async function removeClaim(typed: string, options: ClientOptions & { yes?: boolean }): Promise<void> {
  const api = new Api(options);
  const found = await api.list("/v1/volumes/claims", { prefix: typed });
  const advice = '"drover volume claim list" lists them.';
  const claim = only("claim", typed, found, ({ ID, AllocName }) => `${ID} (${AllocName})`, advice);
  const subject = `${claim.AllocName} from volume "${claim.VolumeName}" on node ${claim.NodeName}`;
  if (process.stdin.isTTY) await confirm(`Release ${subject}? Its next allocation may find other data.`, options);
  await api.delete(pathTo("/v1/volumes/claim/:id", claim.ID));
  present(options, claim, () => print(`Released ${subject}.`));
}

function defineClaims(claim: Command): void {
  subcommand(claim, "list", "List the claims", ["volume claim list --job db"])
    .option("--job <id>", "only this job's")
    .option("--group <name>", "only this group's")
    .option("--volume-name <name>", "only those on volumes of this name")
    .action(listClaims);
  subcommand(claim, "delete <id>", "Let an allocation go to another volume", ["volume claim delete 5a97d4b3"])
    .option("-y, --yes", "do not ask, even on a terminal")
    .action(removeClaim);
}

export function define(command: Command): void {
  command
    .command("init [file]")
    .description("Write an example of a volume, to volume.hcl by default")
    .addHelpText("after", "\nExamples:\n  drover volume init data.hcl")
    .action(init);
  const writes = { create: "Have a plugin create a volume", register: "Make a path on a node a volume" };
  for (const verb of ["create", "register"] as const) {
    subcommand(command, `${verb} <file>`, `${writes[verb]}, or change one`, [`volume ${verb} --node db-1 data.hcl`])
      .option("--id <volume>", "change this volume")
      .option("--node <node>", "the node, by name or id, in place of the file's node_id")
      .option("--detach", "do not wait for the node")
      .action((file: string, options: WriteOptions) => write(verb, file, options));
  }
  subcommand(command, "status [volume]", "List the volumes, or show one", ["volume status", "volume status data"])
    .alias("list")
    .option("--node <node>", "only this node's")
    .option("--node-pool <name>", "only this pool's")
    .option("--type <type>", 'as in Nomad; only "host"', hostType)
    .action(status);
  subcommand(command, "delete <volume>", "Delete a volume, and its data if a plugin made it", [
    "volume delete cb5fbbb8",
  ])
    .option("--force", "forget it even if its node or its plugin cannot delete it")
    .option("--type <type>", 'as in Nomad; only "host"', hostType)
    .option("-y, --yes", "do not ask, even on a terminal")
    .action(remove);
  defineClaims(command.command("claim").description("List and delete the claims on sticky volumes"));
}
