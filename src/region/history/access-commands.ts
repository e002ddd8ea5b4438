import type { Token } from "../../model/acl/credentials.ts";
import type { Note } from "../../model/history.ts";
import type { CommandName } from "../commands.ts";
import { asItWas, type Describers, putVerb } from "./describer.ts";

function ofAccess(name: string, message: string): Note {
  return { type: "access", name, message };
}

function ofToken(verb: string, { accessorId, name, type, policies }: Token): Note {
  const grants = policies.length > 0 ? `, with the policies ${policies.join(", ")}` : "";
  return ofAccess(accessorId, `${verb} the ${type} token "${name}" (${accessorId})${grants}`);
}

export const ACCESS_COMMANDS = {
  bootstrap: ({ reset }, token) => ofToken(reset ? "Reset the bootstrap, and created" : "Created", token),
  createToken: (_input, token) => ofToken("Created", token),
  updateToken: (_input, token) => ofToken("Updated", token),
  deleteToken({ accessorId }, _result, context): Note[] {
    const token = asItWas(context, "token", accessorId);
    return token ? [ofToken("Deleted", token)] : [];
  },
  putPolicy: ({ policy: { name } }, _result, context) =>
    ofAccess(name, `${putVerb(context, "policy", name)} the policy "${name}"`),
  deletePolicy: ({ name }) => ofAccess(name, `Deleted the policy "${name}"`),
  createJoinToken: (_input, { id, pool }) =>
    ofAccess(id, `Created the join token ${id}, for ${pool === null ? "any node pool" : `node pool ${pool}`}`),
  deleteJoinToken: ({ id }) => ofAccess(id, `Deleted the join token ${id}`),
  rotateKey: ({ full }, { id }) => ofAccess(id, `Rotated to the key ${id}${full ? ", sealing all values again" : ""}`),
  removeKey: ({ id, force }) => ofAccess(id, `Removed the key ${id}${force ? " by force" : ""}`),
  // These only carry out a rotation, which has its entry.
  resealValues: () => [],
  finishResealing: () => [],
} satisfies Partial<Describers<CommandName>>;
