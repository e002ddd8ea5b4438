import type { Command } from "commander";
import type { ChosenNodes } from "../../../model/replies/node.ts";
import type { Api } from "../../client/api.ts";
import { findNodes } from "../../client/lookup.ts";
import { Failure } from "../../failure.ts";
import { keyValues } from "../../option-values.ts";
import { someOf } from "../../terminal/wording.ts";

export interface SelectionOptions {
  pool?: string;
  datacenter?: string;
  class?: string;
  nodeMeta?: Record<string, string>;
}

/** How Drover's routes are told which nodes are meant. */
export type Selection =
  | { NodeIDs: string[] }
  | { Selector: { Pool?: string; Datacenter?: string; Class?: string; Meta?: Record<string, string> } };

export function withSelection(command: Command): Command {
  return command
    .optionsGroup("Choose nodes, in place of naming them (all must match):")
    .option("--node-pool, --pool <name>", "in this node pool")
    .option("--datacenter <name>", "in this datacenter")
    .option("--node-class, --class <name>", "of this node class")
    .option("--node-meta <key=value>", "with this metadata; may be repeated", keyValues);
}

export async function selectNodes(api: Api, names: string[], options: SelectionOptions): Promise<Selection> {
  const selector = { Pool: options.pool, Datacenter: options.datacenter, Class: options.class, Meta: options.nodeMeta };
  const given = Object.values(selector).filter((value) => value !== undefined);
  const flags = "--pool, --datacenter, --class or --node-meta";
  // An unset shell variable must not widen the choice.
  if (given.includes("")) throw new Failure("--pool, --datacenter and --class cannot be empty.");
  if (names.length === 0 && given.length === 0) throw new Failure(`Name some nodes, or choose them with ${flags}.`);
  if (names.length > 0 && given.length > 0) throw new Failure(`Either name the nodes or use ${flags}, not both.`);
  return names.length > 0 ? { NodeIDs: (await findNodes(api, names)).map(({ ID }) => ID) } : { Selector: selector };
}

export function nameNodes({ Nodes }: ChosenNodes): string {
  const names = someOf(Nodes.map(({ Name }) => Name));
  return Nodes.length === 1 ? `node ${names}` : `${Nodes.length} nodes (${names})`;
}
