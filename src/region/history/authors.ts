import { type Author, nodeAuthor } from "../../model/history.ts";
import type { CommandInput, CommandName } from "../commands.ts";
import type { State } from "../state/state.ts";

type NodeOf<Name extends CommandName> = (input: CommandInput<Name>, state: State) => Author;

function reporter({ nodeId }: { readonly nodeId: string }, state: State): Author {
  return nodeAuthor(nodeId, state.node(nodeId)?.name);
}

/** The commands that only a node gives. Each names it, even on a server that asks nobody who they are. */
const FROM_NODES: { readonly [Name in CommandName]?: NodeOf<Name> } = {
  registerNode: ({ id, name }) => nodeAuthor(id, name),
  joinNode: ({ fingerprint: { id, name } }) => nodeAuthor(id, name),
  reportAllocations: reporter,
  declareAllocations: reporter,
  reportVolume: reporter,
};

export function commandAuthor<Name extends CommandName>(
  state: State,
  name: Name,
  input: CommandInput<Name>,
  caller: Author,
): Author {
  return FROM_NODES[name]?.(input, state) ?? caller;
}
