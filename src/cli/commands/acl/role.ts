import type { Command } from "commander";
import type { RoleReply } from "../../../model/replies/login.ts";
import { pathTo } from "../../../model/replies/paths.ts";
import { Api } from "../../client/api.ts";
import { type ClientOptions, present, subcommand } from "../../client/client-command.ts";
import { only } from "../../client/lookup.ts";
import { repeated } from "../../option-values.ts";
import { print } from "../../terminal/print.ts";
import { printFields, printTable } from "../../terminal/table.ts";
import { shortId } from "../../terminal/wording.ts";

interface RoleOptions extends ClientOptions {
  name?: string;
  description?: string;
  policy?: string[];
  merge?: boolean;
  byName?: boolean;
}

function policiesOf({ Policies }: RoleReply): string[] {
  return Policies.map(({ Name }) => Name);
}

function printRole(role: RoleReply): void {
  printFields({ ID: role.ID, Name: role.Name, Description: role.Description, Policies: policiesOf(role).join(", ") });
}

async function findRole(api: Api, typed: string, byName = false): Promise<RoleReply> {
  const roles = await api.list("/v1/acl/roles");
  const named = roles.filter(({ Name }) => Name === typed);
  const matches = byName || named.length > 0 ? named : roles.filter(({ ID }) => ID.startsWith(typed));
  return only("role", typed, matches, ({ ID, Name }) => `${ID} (${Name})`, '"drover acl role list" lists them.');
}

async function create(options: RoleOptions): Promise<void> {
  const { name: Name, description: Description, policy = [] } = options;
  const Policies = policy.map((each) => ({ Name: each }));
  present(options, await new Api(options).put("/v1/acl/role", { Name, Description, Policies }), printRole);
}

async function update(typed: string, options: RoleOptions): Promise<void> {
  const api = new Api(options);
  const role = await findRole(api, typed);
  const policies = [...(options.merge ? policiesOf(role) : []), ...(options.policy ?? [])];
  const changed = {
    Name: options.name ?? role.Name,
    Description: options.description ?? (options.merge ? role.Description : ""),
    Policies: [...new Set(policies)].map((Name) => ({ Name })),
  };
  present(options, await api.put(pathTo("/v1/acl/role/:id", role.ID), changed), printRole);
}

async function list(options: ClientOptions): Promise<void> {
  present(options, await new Api(options).list("/v1/acl/roles"), (roles) => {
    printTable(roles, {
      ID: (role) => shortId(role.ID, options),
      Name: (role) => role.Name,
      Description: (role) => role.Description,
      Policies: (role) => policiesOf(role).join(", "),
    });
  });
}

async function info(typed: string, options: RoleOptions): Promise<void> {
  present(options, await findRole(new Api(options), typed, options.byName), printRole);
}

async function remove(typed: string, options: ClientOptions): Promise<void> {
  const api = new Api(options);
  const { ID, Name } = await findRole(api, typed);
  await api.delete(pathTo("/v1/acl/role/:id", ID));
  present(options, { ID }, () => print(`Role "${Name}" is deleted.`));
}

function withRoleOptions(command: Command): Command {
  return command
    .option("--name <name>", "the role's name")
    .option("--description <text>", "what the role is for")
    .option("--policy <name>", "a policy that it grants; may be repeated", repeated);
}

export function defineRole(command: Command): void {
  const example = "acl role create --name ops --policy deploy --policy nodes";
  withRoleOptions(subcommand(command, "create", "Create a role", [example])).action(create);
  withRoleOptions(subcommand(command, "update <role>", "Change a role", ["acl role update --policy logs ops"]))
    .option("--no-merge", "replace its policies and description, rather than add to them")
    .action(update);
  subcommand(command, "list", "List the roles", ["acl role list"]).action(list);
  subcommand(command, "info <role>", "Show a role, by its name or id", ["acl role info ops"])
    .option("--by-name", "never take it for an id")
    .action(info);
  subcommand(command, "delete <role>", "Delete a role", ["acl role delete ops"]).action(remove);
}
