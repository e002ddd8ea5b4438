import type { Command } from "commander";
import { Api } from "../../client/api.ts";
import { type ClientOptions, present, subcommand } from "../../client/client-command.ts";
import { findNode } from "../../client/lookup.ts";
import { Failure } from "../../failure.ts";
import { keyValueArguments, repeated } from "../../option-values.ts";
import { printMap } from "../../terminal/table.ts";

interface MetaOptions extends ClientOptions {
  nodeId?: string;
  unset?: string[];
}

function requireNode(typed: string | undefined): string {
  if (typed === undefined) throw new Failure('Name a node. "drover node status" lists them.');
  return typed;
}

async function read(typed: string | undefined, options: MetaOptions): Promise<void> {
  const api = new Api(options);
  const node = await findNode(api, requireNode(options.nodeId ?? typed));
  const reply = await api.get("/v1/client/metadata", { node_id: node.ID });
  present(options, reply, ({ Meta }) => printMap(Meta));
}

async function apply(args: string[], options: MetaOptions): Promise<void> {
  const [typed, ...pairs] = options.nodeId === undefined ? args : [options.nodeId, ...args];
  const unset = (options.unset ?? []).flatMap((keys) => keys.split(",")).map((key) => [key, null]);
  const changes = { ...Object.fromEntries(unset), ...keyValueArguments(pairs) };
  const api = new Api(options);
  const node = await findNode(api, requireNode(typed));
  if (Object.keys(changes).length === 0) throw new Failure("Give KEY=VALUE to set, or --unset KEY.");
  const reply = await api.post("/v1/client/metadata", { NodeID: node.ID, Meta: changes });
  present(options, reply, ({ Meta }) => printMap(Meta));
}

export function defineMeta(meta: Command): void {
  const nodeId: [string, string] = ["--node-id <node>", "the node, as Nomad's CLI takes it"];
  subcommand(meta, "read [node]", "Show a node's metadata", ["node meta read web-1"])
    .option(...nodeId)
    .action(read);
  subcommand(meta, "apply [arguments...]", "Set or unset metadata", ["node meta apply web-1 rack=r7 --unset canary"])
    .usage("[options] <node> [key=value...]")
    .option("--unset <keys>", "remove these keys, separated by commas", repeated)
    .option(...nodeId)
    .action(apply);
}
