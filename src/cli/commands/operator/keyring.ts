import { type Command, Option } from "commander";
import { toMs, toNs } from "../../../model/job/duration.ts";
import type { RootKeyReply } from "../../../model/replies/keyring.ts";
import { pathTo } from "../../../model/replies/paths.ts";
import { Api } from "../../client/api.ts";
import { type ClientOptions, present, subcommand } from "../../client/client-command.ts";
import { only } from "../../client/lookup.ts";
import { Failure } from "../../failure.ts";
import { durationNs } from "../../option-values.ts";
import { print } from "../../terminal/print.ts";
import { printTable } from "../../terminal/table.ts";
import { shortId } from "../../terminal/wording.ts";

const KEYS = "/v1/operator/keyring/keys";

interface RotateOptions extends ClientOptions {
  now?: boolean;
  prepublish?: number;
  full?: boolean;
}

function timeOf(ns: number): string {
  return ns === 0 ? "" : new Date(toMs(ns)).toISOString().replace(/\.\d+/, "");
}

function printKeys(keys: readonly RootKeyReply[], options: ClientOptions): void {
  const columns = {
    Key: ({ KeyID }: RootKeyReply) => shortId(KeyID, options),
    State: ({ State }: RootKeyReply) => State,
    Created: ({ CreateTime }: RootKeyReply) => timeOf(CreateTime),
    "Active from": ({ CreateTime, PublishTime }: RootKeyReply) => timeOf(PublishTime || CreateTime),
  };
  printTable([...keys], columns, "No keys.");
}

async function list(options: ClientOptions): Promise<void> {
  present(options, await new Api(options).get(KEYS), (keys) => printKeys(keys, options));
}

async function rotate(options: RotateOptions): Promise<void> {
  const { now, prepublish, full } = options;
  if (!now && prepublish === undefined) {
    throw new Failure("Give --now, or --prepublish with the time that outside services need to fetch the new key.");
  }
  const publish_time = prepublish === undefined ? undefined : BigInt(toNs(Date.now()) + prepublish).toString();
  const { Key } = await new Api(options).put("/v1/operator/keyring/rotate", {}, { full, publish_time });
  present(options, Key, () => {
    printKeys([Key], options);
    if (full) print('Values are being sealed again. That is done when "keyring list" shows no key as rekeying.');
  });
}

async function remove(typed: string, options: ClientOptions & { force?: boolean }): Promise<void> {
  const api = new Api(options);
  // A token may have the right to remove keys, and none to list them.
  const isWhole = /^[\da-f-]{36}$/.test(typed);
  const ids = isWhole ? [typed] : (await api.get(KEYS)).map(({ KeyID }) => KeyID);
  const matches = ids.filter((id) => id.startsWith(typed));
  const id = only("key", typed, matches, (match) => match, 'See "drover operator root keyring list".');
  const removed = await api.delete(pathTo("/v1/operator/keyring/key/:id", id), { force: options.force });
  present(options, removed, () => print(`Key ${shortId(id, options)} is removed.`));
}

export function defineKeyring(operator: Command): void {
  const keyring = operator
    .command("root")
    .description("Manage the region's root keys")
    .command("keyring")
    .description("Rotate the keys that seal variables and sign identities");
  subcommand(keyring, "list", "List the keys", ["operator root keyring list"]).action(list);
  subcommand(keyring, "rotate", "Make a new key", [
    "operator root keyring rotate --prepublish 24h",
    "operator root keyring rotate --now --full",
  ])
    .addOption(new Option("--now", "use it at once").conflicts("prepublish"))
    .option("--prepublish <duration>", "publish it now, and use it after this time", durationNs)
    .option("--full", "also seal every stored value again with it")
    .action(rotate);
  subcommand(keyring, "remove <key>", "Remove a key that is no longer in use", [
    "operator root keyring remove 6f1c2a9e",
  ])
    .option("--force", "also if running tasks hold identities or certificates that it signed")
    .action(remove);
}
