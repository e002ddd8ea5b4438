import type { Command } from "commander";
import type { NamespaceReply } from "../../model/replies/configuration.ts";
import { pathTo } from "../../model/replies/paths.ts";
import { Api } from "../client/api.ts";
import { type ClientOptions, present, subcommand } from "../client/client-command.ts";
import { findNamed } from "../client/lookup.ts";
import { isFileArgument } from "../files/input.ts";
import { keyValues, wholeNumber } from "../option-values.ts";
import { print } from "../terminal/print.ts";
import { printFields, printHeading, printMap, printTable } from "../terminal/table.ts";

interface ApplyOptions extends ClientOptions {
  description?: string;
  quota?: string;
  weight?: number;
  meta?: Record<string, string>;
}

async function list(options: ClientOptions): Promise<void> {
  present(options, await new Api(options).list("/v1/namespaces"), (namespaces) => {
    printTable(namespaces, { Name: (namespace) => namespace.Name, Description: (namespace) => namespace.Description });
  });
}

async function status(typed: string, options: ClientOptions): Promise<void> {
  present(options, await findNamed(new Api(options), "namespace", "/v1/namespaces", typed), (namespace) => {
    printFields({
      Name: namespace.Name,
      Description: namespace.Description,
      Quota: namespace.Quota,
      Weight: namespace.Weight,
      "Enabled drivers": namespace.Capabilities?.EnabledTaskDrivers?.join(", "),
      "Disabled drivers": namespace.Capabilities?.DisabledTaskDrivers?.join(", "),
    });
    printHeading("Metadata");
    printMap(namespace.Meta);
  });
}

async function apply(input: string, options: ApplyOptions): Promise<void> {
  const api = new Api(options);
  const base = isFileArgument(input)
    ? await (await import("../files/specification-files.ts")).readNamespaceFile(input)
    : ((await api.find(pathTo("/v1/namespace/:name", input))) ?? { Name: input });
  const namespace: Partial<NamespaceReply> = { ...base };
  if (options.description !== undefined) namespace.Description = options.description;
  if (options.quota !== undefined) namespace.Quota = options.quota;
  if (options.weight !== undefined) namespace.Weight = options.weight;
  if (options.meta) namespace.Meta = { ...namespace.Meta, ...options.meta };
  await api.put("/v1/namespace", namespace);
  const saved = await api.get(pathTo("/v1/namespace/:name", namespace.Name ?? ""));
  present(options, saved, () => print(`Namespace "${saved.Name}" is saved.`));
}

async function remove(name: string, options: ClientOptions): Promise<void> {
  await new Api(options).delete(pathTo("/v1/namespace/:name", name));
  present(options, { Name: name }, () => print(`Namespace "${name}" is deleted.`));
}

export function define(command: Command): void {
  subcommand(command, "list", "List the namespaces", ["namespace list"]).action(list);
  subcommand(command, "status <name>", "Show a namespace", ["namespace status prod"]).alias("inspect").action(status);
  const examples = ['namespace apply --description "Customer-facing" prod', "namespace apply prod.hcl"];
  subcommand(command, "apply <name-or-file>", "Create or change a namespace", examples)
    .option("--description <text>", "what the namespace is for")
    .option("--quota <name>", 'the quota that caps it; "" for none')
    .option("--weight <number>", "its part of a full cluster, against other namespaces' weights", wholeNumber)
    .option("--meta <key=value>", "set metadata; may be repeated", keyValues)
    .action(apply);
  subcommand(command, "delete <name>", "Delete an empty namespace", ["namespace delete staging"]).action(remove);
}
