import type { Command } from "commander";
import type { IntentionReply } from "../../model/replies/intention.ts";
import { Api } from "../client/api.ts";
import { type ClientOptions, present, subcommand } from "../client/client-command.ts";
import { print } from "../terminal/print.ts";
import { printTable } from "../terminal/table.ts";

const PATH = "/drover/v1/intentions";

/** `web`, or `shop/web` for one of another namespace. */
function parseSource(written: string): { name: string; namespace?: string } {
  const slash = written.indexOf("/");
  return slash < 0 ? { name: written } : { namespace: written.slice(0, slash), name: written.slice(slash + 1) };
}

function sourceOf({ SourceNamespace, Source }: IntentionReply): string {
  return `${SourceNamespace}/${Source}`;
}

function destinationOf({ Namespace, Destination }: IntentionReply): string {
  return `${Namespace}/${Destination}`;
}

async function list(options: ClientOptions): Promise<void> {
  present(options, await new Api(options).list(PATH), (intentions) => {
    const none = "No intentions: a service takes calls from its own namespace, and from no other.";
    printTable(intentions, { Source: sourceOf, Destination: destinationOf, Action: ({ Action }) => Action }, none);
  });
}

async function set(Action: string, source: string, Destination: string, options: ClientOptions): Promise<void> {
  const { name: Source, namespace: SourceNamespace } = parseSource(source);
  const saved = await new Api(options).put(PATH, { Source, SourceNamespace, Destination, Action });
  const verdict = saved.Action === "allow" ? "allowed" : "denied";
  present(options, saved, () => print(`Calls from ${sourceOf(saved)} to ${destinationOf(saved)} are ${verdict}.`));
}

async function remove(source: string, destination: string, options: ClientOptions): Promise<void> {
  const { name, namespace } = parseSource(source);
  const deleted = await new Api(options).delete(PATH, { source: name, source_namespace: namespace, destination });
  present(options, deleted, () => print(`The rule on calls from ${source} to ${destination} is deleted.`));
}

export function define(command: Command): void {
  subcommand(command, "list", "List the rules on calls to the namespace's services", ["intention list"]).action(list);
  subcommand(command, "allow <source> <destination>", "Let a service call one of the namespace", [
    "intention allow web db",
    "intention allow --namespace data shop/web db",
  ]).action((source, destination, options) => set("allow", source, destination, options));
  subcommand(command, "deny <source> <destination>", "Refuse a service's new calls to one of the namespace", [
    "intention deny '*' db",
  ]).action((source, destination, options) => set("deny", source, destination, options));
  subcommand(command, "delete <source> <destination>", "Delete a rule", ["intention delete web db"]).action(remove);
}
