import type { BindingRule } from "../../model/acl/auth-method.ts";
import type { Token } from "../../model/acl/credentials.ts";
import { type Note, tokenAuthor } from "../../model/history.ts";
import type { CommandName } from "../commands.ts";
import type { Context } from "../core/context.ts";
import { asItWas, type Describers, putVerb } from "./describer.ts";

function ofAccess(name: string, message: string): Note {
  return { type: "access", name, message };
}

function ofRule(verb: string, { id, method, selector, bindType, bindName }: BindingRule): Note {
  const grant = bindType === "management" ? "a management token" : `the ${bindType} ${bindName}`;
  const whom = selector === "" ? "every login" : `logins with ${selector}`;
  return ofAccess(id, `${verb} the binding rule ${id} of "${method}", which gives ${grant} to ${whom}`);
}

function ofToken(verb: string, { accessorId, name, type, policies, roleIds = [] }: Token, { state }: Context): Note {
  const roles = roleIds.flatMap((id) => state.get("role", id)?.name ?? []);
  const held = Object.entries({ policies, roles }).filter(([, names]) => names.length > 0);
  const grants = held.map(([noun, names]) => `, with the ${noun} ${names.join(", ")}`).join("");
  return ofAccess(accessorId, `${verb} the ${type} token "${name}" (${accessorId})${grants}`);
}

export const ACCESS_COMMANDS = {
  bootstrap: ({ reset }, token, context) =>
    ofToken(reset ? "Reset the bootstrap, and created" : "Created", token, context),
  createToken: (_input, token, context) => ofToken("Created", token, context),
  updateToken: (_input, token, context) => ofToken("Updated", token, context),
  deleteToken({ accessorId }, _result, context): Note[] {
    const token = asItWas(context, "token", accessorId);
    return token ? [ofToken("Deleted", token, context)] : [];
  },
  putPolicy: ({ policy: { name } }, _result, context) =>
    ofAccess(name, `${putVerb(context, "policy", name)} the policy "${name}"`),
  deletePolicy: ({ name }) => ofAccess(name, `Deleted the policy "${name}"`),
  putRole: (_input, { id, name, policies }, context) =>
    ofAccess(name, `${putVerb(context, "role", id)} the role "${name}", with the policies ${policies.join(", ")}`),
  deleteRole({ id }, _result, context): Note {
    const name = asItWas(context, "role", id)?.name ?? id;
    return ofAccess(name, `Deleted the role "${name}"`);
  },
  putAuthMethod: (_input, { name, type }, context) =>
    ofAccess(name, `${putVerb(context, "authMethod", name)} the ${type} auth method "${name}"`),
  deleteAuthMethod: ({ name }) =>
    ofAccess(name, `Deleted the auth method "${name}", with its binding rules and its tokens`),
  putBindingRule: (_input, rule, context) => ofRule(putVerb(context, "bindingRule", rule.id), rule),
  deleteBindingRule({ id }, _result, context): Note[] {
    const rule = asItWas(context, "bindingRule", id);
    return rule ? [ofRule("Deleted", rule)] : [];
  },
  login: ({ login }, token, context) => ({
    ...ofToken(`Logged in through "${login.method}", and got`, token, context),
    author: tokenAuthor(token),
  }),
  createOneTimeToken: ({ accessorId }) => ofAccess(accessorId, `Created a one-time token for the token ${accessorId}`),
  exchangeOneTimeToken: (_input, token, context) => ({
    ...ofToken("Exchanged a one-time token for", token, context),
    author: tokenAuthor(token),
  }),
  createJoinToken: (_input, { id, pool }) =>
    ofAccess(id, `Created the join token ${id}, for ${pool === null ? "any node pool" : `node pool ${pool}`}`),
  deleteJoinToken: ({ id }) => ofAccess(id, `Deleted the join token ${id}`),
  rotateKey: ({ full }, { id }) => ofAccess(id, `Rotated to the key ${id}${full ? ", sealing all values again" : ""}`),
  removeKey: ({ id, force }) => ofAccess(id, `Removed the key ${id}${force ? " by force" : ""}`),
  // It only carries out a rotation, whose start and end have entries.
  resealValues: () => [],
  finishResealing({ unopened }, _result, { state }): Note[] {
    // It writes nothing if another pass has to follow.
    if (state.journal.length === 0) return [];
    const exception = unopened > 0 ? `, but for ${unopened} that could not be opened` : "";
    return [{ type: "access", message: `Finished sealing all values again${exception}` }];
  },
} satisfies Partial<Describers<CommandName>>;
