import type { Command } from "commander";
import { unmappedFields } from "../../../model/acl/bindings.ts";
import type { BindingRuleReply } from "../../../model/replies/login.ts";
import { pathTo } from "../../../model/replies/paths.ts";
import { Api } from "../../client/api.ts";
import { type ClientOptions, present, subcommand } from "../../client/client-command.ts";
import { only } from "../../client/lookup.ts";
import { print, printWarnings } from "../../terminal/print.ts";
import { printFields, printTable } from "../../terminal/table.ts";
import { shortId } from "../../terminal/wording.ts";

interface RuleOptions extends ClientOptions {
  authMethod?: string;
  description?: string;
  selector?: string;
  bindType?: string;
  bindName?: string;
  merge?: boolean;
}

function grantOf({ BindType, BindName }: BindingRuleReply): string {
  return `${BindType} ${BindName}`.trim();
}

function selectorOf({ Selector }: BindingRuleReply): string {
  return Selector || "everyone";
}

function printRule(rule: BindingRuleReply): void {
  printFields({
    ID: rule.ID,
    Description: rule.Description,
    "Auth method": rule.AuthMethod,
    Selector: selectorOf(rule),
    Grants: grantOf(rule),
  });
}

async function show(api: Api, rule: BindingRuleReply, options: ClientOptions): Promise<void> {
  present(options, rule, printRule);
  const { Config } = await api.get(pathTo("/v1/acl/auth-method/:name", rule.AuthMethod));
  const unmapped = unmappedFields({ selector: rule.Selector, bindName: rule.BindName }, Config);
  if (unmapped.length > 0) printWarnings(`It matches nobody until the auth method maps ${unmapped.join(" and ")}.`);
}

async function findRule(api: Api, typed: string): Promise<BindingRuleReply> {
  const matches = await api.list("/v1/acl/binding-rules", { prefix: typed });
  const describe = (rule: BindingRuleReply): string => `${rule.ID} (${grantOf(rule)})`;
  return only("binding rule", typed, matches, describe, '"drover acl binding-rule list" lists them.');
}

async function create(options: RuleOptions): Promise<void> {
  const api = new Api(options);
  const { authMethod: AuthMethod, description: Description, selector: Selector } = options;
  const rule = { AuthMethod, Description, Selector, BindType: options.bindType, BindName: options.bindName };
  await show(api, await api.put("/v1/acl/binding-rule", rule), options);
}

async function update(typed: string, options: RuleOptions): Promise<void> {
  const api = new Api(options);
  const rule = await findRule(api, typed);
  const changes = {
    Description: options.description ?? (options.merge ? rule.Description : ""),
    Selector: options.selector ?? (options.merge ? rule.Selector : ""),
    BindType: options.bindType,
    BindName: options.bindName,
  };
  await show(api, await api.put(pathTo("/v1/acl/binding-rule/:id", rule.ID), changes), options);
}

async function list(options: ClientOptions): Promise<void> {
  present(options, await new Api(options).list("/v1/acl/binding-rules"), (rules) => {
    printTable(rules, {
      ID: (rule) => shortId(rule.ID, options),
      "Auth method": (rule) => rule.AuthMethod,
      Selector: selectorOf,
      Grants: grantOf,
      Description: (rule) => rule.Description,
    });
  });
}

async function info(typed: string, options: ClientOptions): Promise<void> {
  const api = new Api(options);
  await show(api, await findRule(api, typed), options);
}

async function remove(typed: string, options: ClientOptions): Promise<void> {
  const api = new Api(options);
  const { ID } = await findRule(api, typed);
  await api.delete(pathTo("/v1/acl/binding-rule/:id", ID));
  present(options, { ID }, () =>
    print(`Binding rule ${ID} is deleted. The tokens that it gave last until they expire.`),
  );
}

function withRuleOptions(command: Command): Command {
  return command
    .option("--description <text>", "what the rule is for")
    .option("--selector <expression>", "whom it matches, as in 'ops in list.groups' (default: everyone)")
    .option("--bind-type <type>", "what it grants: role, policy or management")
    .option("--bind-name <name>", "the role or policy; may hold mapped claims");
}

export function defineBindingRule(command: Command): void {
  const example =
    "acl binding-rule create --auth-method sso --selector 'ops in list.groups' --bind-type role --bind-name ops";
  withRuleOptions(subcommand(command, "create", "Create a binding rule", [example]))
    .requiredOption("--auth-method <name>", "the auth method whose logins it judges")
    .action(create);
  withRuleOptions(
    subcommand(command, "update <id>", "Change a binding rule", ["acl binding-rule update --bind-name oncall 3f2a"]),
  )
    .option("--no-merge", "clear the description and the selector, unless they are given")
    .action(update);
  subcommand(command, "list", "List the binding rules", ["acl binding-rule list"]).action(list);
  subcommand(command, "info <id>", "Show a binding rule", ["acl binding-rule info 3f2a"]).action(info);
  subcommand(command, "delete <id>", "Delete a binding rule", ["acl binding-rule delete 3f2a"]).action(remove);
}
