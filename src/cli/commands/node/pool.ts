import { type Command, Option } from "commander";
import type { SchedulerAlgorithm } from "../../../model/configuration.ts";
import type { NodePoolReply } from "../../../model/replies/configuration.ts";
import { pathTo } from "../../../model/replies/paths.ts";
import { Api } from "../../client/api.ts";
import { type ClientOptions, present, subcommand } from "../../client/client-command.ts";
import { findNamed } from "../../client/lookup.ts";
import { isFileArgument } from "../../files/input.ts";
import { keyValues } from "../../option-values.ts";
import { print } from "../../terminal/print.ts";
import { printFields, printHeading, printMap, printTable } from "../../terminal/table.ts";
import { printJobs } from "../../views/jobs.ts";
import { printNodes } from "../../views/nodes.ts";

interface ApplyOptions extends ClientOptions {
  description?: string;
  meta?: Record<string, string>;
  algorithm?: SchedulerAlgorithm;
}

function findPool(api: Api, typed: string): Promise<NodePoolReply> {
  return findNamed(api, "node pool", "/v1/node/pools", typed);
}

async function list(options: ClientOptions): Promise<void> {
  present(options, await new Api(options).list("/v1/node/pools"), (pools) => {
    printTable(pools, {
      Name: (pool) => pool.Name,
      Algorithm: (pool) => pool.SchedulerConfiguration?.SchedulerAlgorithm ?? "",
      Description: (pool) => pool.Description,
    });
  });
}

async function info(typed: string, options: ClientOptions): Promise<void> {
  present(options, await findPool(new Api(options), typed), (pool) => {
    const algorithm = pool.SchedulerConfiguration?.SchedulerAlgorithm || "the region's";
    printFields({ Name: pool.Name, Description: pool.Description, Algorithm: algorithm });
    printHeading("Metadata");
    printMap(pool.Meta);
  });
}

async function nodes(typed: string, options: ClientOptions): Promise<void> {
  const api = new Api(options);
  const found = await api.list(pathTo("/v1/node/pool/:name/nodes", (await findPool(api, typed)).Name));
  present(options, found, () => printNodes(found, options));
}

async function jobs(typed: string, options: ClientOptions): Promise<void> {
  const api = new Api(options);
  const found = await api.list(pathTo("/v1/node/pool/:name/jobs", (await findPool(api, typed)).Name));
  present(options, found, () => printJobs(found, options));
}

async function apply(input: string, options: ApplyOptions): Promise<void> {
  const api = new Api(options);
  const base = isFileArgument(input)
    ? await (await import("../../files/specification-files.ts")).readNodePoolFile(input)
    : ((await api.find(pathTo("/v1/node/pool/:name", input))) ?? { Name: input });
  const pool: Partial<NodePoolReply> = { ...base };
  if (options.description !== undefined) pool.Description = options.description;
  if (options.meta) pool.Meta = { ...pool.Meta, ...options.meta };
  if (options.algorithm) {
    const scheduler = pool.SchedulerConfiguration ?? { MemoryOversubscriptionEnabled: null };
    pool.SchedulerConfiguration = { ...scheduler, SchedulerAlgorithm: options.algorithm };
  }
  await api.put("/v1/node/pools", pool);
  present(options, await api.get(pathTo("/v1/node/pool/:name", pool.Name ?? "")), () =>
    print(`Node pool "${pool.Name}" is saved.`),
  );
}

async function remove(name: string, options: ClientOptions): Promise<void> {
  await new Api(options).delete(pathTo("/v1/node/pool/:name", name));
  present(options, { Name: name }, () => print(`Node pool "${name}" is deleted.`));
}

export function definePool(pool: Command): void {
  subcommand(pool, "list", "List the node pools", ["node pool list"]).action(list);
  subcommand(pool, "info <pool>", "Show a node pool", ["node pool info gpu"]).alias("status").action(info);
  subcommand(pool, "nodes <pool>", "List a pool's nodes", ["node pool nodes gpu"]).action(nodes);
  subcommand(pool, "jobs <pool>", "List a pool's jobs", ["node pool jobs gpu"]).action(jobs);
  const examples = ["node pool apply --algorithm spread gpu", "node pool apply gpu.nomad.hcl"];
  subcommand(pool, "apply <name-or-file>", "Create or change a node pool", examples)
    .option("--description <text>", "what the pool is for")
    .option("--meta <key=value>", "set metadata; may be repeated", keyValues)
    .addOption(new Option("--algorithm <name>", "how its nodes are filled").choices(["binpack", "spread"]))
    .action(apply);
  subcommand(pool, "delete <pool>", "Delete an empty node pool", ["node pool delete gpu"]).action(remove);
}
