import type { Command } from "commander";
import type { NodeReply, NodeStub } from "../../../model/replies/node.ts";
import { pathTo } from "../../../model/replies/paths.ts";
import { Api } from "../../client/api.ts";
import { type ClientOptions, present, subcommand } from "../../client/client-command.ts";
import { findNode, findNodeOrCollected, listCollectedNodes } from "../../client/lookup.ts";
import { confirm } from "../../terminal/confirm.ts";
import { print } from "../../terminal/print.ts";
import { printCollectedNodes, printNode, printNodeSummary, printNodes } from "../../views/nodes.ts";
import { printHolds, readHolds } from "./hold.ts";

interface StatusOptions extends ClientOptions {
  short?: boolean;
  filter?: string;
  collected?: boolean;
}

async function status(typed: string | undefined, options: StatusOptions): Promise<void> {
  const api = new Api(options);
  if (options.collected) {
    return present(options, await listCollectedNodes(api), (nodes) => printCollectedNodes(nodes, options));
  }
  const shown = typed === undefined ? await showNodes(api, options) : [await showNode(api, typed, options)];
  if (options.json || shown.every(({ Status }) => Status === "ready")) return;
  const holds = await readHolds(api);
  if (holds.Holds.length > 0) print();
  printHolds(holds);
}

async function showNodes(api: Api, options: StatusOptions): Promise<NodeStub[]> {
  const nodes = await api.list("/v1/nodes", { filter: options.filter });
  present(options, nodes, () => printNodes(nodes, options));
  return nodes;
}

async function showNode(api: Api, typed: string, options: StatusOptions): Promise<NodeReply> {
  const node = await api.get(pathTo("/v1/node/:id", (await findNode(api, typed)).ID));
  if (options.short || options.json) present(options, node, printNodeSummary);
  else printNode(node, await api.list(pathTo("/v1/node/:id/allocations", node.ID)), options);
  return node;
}

async function purge(typed: string, options: ClientOptions & { yes?: boolean }): Promise<void> {
  const api = new Api(options);
  const node = await findNodeOrCollected(api, typed);
  if (node.Status !== "down")
    await confirm(`Node ${node.Name} is ${node.Status}, not down. Forget it anyway?`, options);
  present(options, await api.put(pathTo("/v1/node/:id/purge", node.ID)), () =>
    print(`Node ${node.Name} is forgotten.`),
  );
}

export function defineStatus(node: Command): void {
  subcommand(node, "status [node]", "List the nodes, or show one", ["node status", "node status --verbose web-1"])
    .alias("list")
    .option("--short", "show only the node's own fields")
    .option("--filter <expression>", "list only the nodes that match a filter expression")
    .option("--collected", "list the nodes that were collected while down, and may come back unless purged")
    .action(status);
  subcommand(node, "purge <node>", "Forget a node that is gone for good, and revoke its credential", [
    "node purge web-1",
  ])
    .option("-y, --yes", "do not ask, even if the node is not down")
    .action(purge);
}
