import type { Command } from "commander";
import type { AuthMethodReply } from "../../../model/replies/login.ts";
import { pathTo } from "../../../model/replies/paths.ts";
import { Api } from "../../client/api.ts";
import { type ClientOptions, present, subcommand } from "../../client/client-command.ts";
import { Failure } from "../../failure.ts";
import { readArgument } from "../../files/input.ts";
import { durationNs } from "../../option-values.ts";
import { print } from "../../terminal/print.ts";
import { printFields, printHeading, printTable } from "../../terminal/table.ts";

interface MethodOptions extends ClientOptions {
  name?: string;
  type?: string;
  maxTokenTtl?: number;
  tokenLocality?: string;
  tokenNameFormat?: string;
  default?: boolean;
  config?: string;
}

/** Empty for a setting that is not set. */
function settingText(value: string | boolean | object): string {
  if (typeof value !== "object") return value === false || value === "0s" ? "" : String(value);
  const items = Array.isArray(value) ? value : Object.entries(value).map(([claim, name]) => `${claim} as ${name}`);
  return items.map((item) => item.replace(/^\s*-----BEGIN ([A-Z ]+).*/s, "($1)")).join(", ");
}

function printMethod(method: AuthMethodReply): void {
  printFields({
    Name: method.Name,
    Type: method.Type,
    Default: method.Default ? "yes" : "no",
    "Token TTL": method.MaxTokenTTL,
    "Token locality": method.TokenLocality,
    "Token name": method.TokenNameFormat,
  });
  printHeading("Config");
  printFields(Object.fromEntries(Object.entries(method.Config).map(([key, value]) => [key, settingText(value)])));
}

async function readConfig(argument: string): Promise<unknown> {
  const text = await readArgument(argument);
  try {
    return JSON.parse(text);
  } catch (error) {
    // The parser's own message may quote the client secret.
    const place = /at position \d+/.exec((error as Error).message)?.[0];
    throw new Failure(`--config is not JSON${place ? ` ${place}` : ""}. Give JSON, @FILE, or - for standard input.`);
  }
}

async function bodyOf(options: MethodOptions): Promise<object> {
  return {
    Type: options.type?.toUpperCase(),
    MaxTokenTTL: options.maxTokenTtl,
    TokenLocality: options.tokenLocality,
    TokenNameFormat: options.tokenNameFormat,
    Config: options.config === undefined ? undefined : await readConfig(options.config),
  };
}

async function create(options: MethodOptions): Promise<void> {
  const api = new Api(options);
  const body = { ...(await bodyOf(options)), Name: options.name, Default: options.default };
  if ((await api.get("/v1/acl/auth-methods")).some(({ Name }) => Name === options.name)) {
    throw new Failure(`There is an auth method "${options.name}" already. See "drover acl auth-method update --help".`);
  }
  present(options, await api.put("/v1/acl/auth-method", body), printMethod);
}

async function update(name: string, options: MethodOptions): Promise<void> {
  const api = new Api(options);
  const route = pathTo("/v1/acl/auth-method/:name", name);
  const method = await api.get(route);
  present(
    options,
    await api.put(route, { ...(await bodyOf(options)), Default: options.default ?? method.Default }),
    printMethod,
  );
}

async function list(options: ClientOptions): Promise<void> {
  present(options, await new Api(options).list("/v1/acl/auth-methods"), (methods) => {
    printTable(methods, {
      Name: (method) => method.Name,
      Type: (method) => method.Type,
      Default: (method) => (method.Default ? "yes" : ""),
    });
  });
}

async function info(name: string, options: ClientOptions): Promise<void> {
  present(options, await new Api(options).get(pathTo("/v1/acl/auth-method/:name", name)), printMethod);
}

async function remove(Name: string, options: ClientOptions): Promise<void> {
  await new Api(options).delete(pathTo("/v1/acl/auth-method/:name", Name));
  present(options, { Name }, () => print(`Auth method "${Name}" is deleted, with its binding rules and its tokens.`));
}

function withMethodOptions(command: Command): Command {
  return command
    .option("--type <type>", "OIDC for people with a browser, JWT for machines")
    .option("--max-token-ttl <duration>", "how long its tokens last", durationNs)
    .option("--token-locality <locality>", "local, or global where there is only one region")
    .option("--token-name-format <format>", "what its tokens are called; may hold mapped claims")
    .option("--default", "use it for a login that names no method")
    .option("--config <json>", "its whole Config: JSON, @FILE, or - for standard input");
}

export function defineAuthMethod(command: Command): void {
  const example = "acl auth-method create --name sso --type OIDC --max-token-ttl 8h --default --config @sso.json";
  withMethodOptions(subcommand(command, "create", "Create an auth method", [example]))
    .requiredOption("--name <name>", "the method's name")
    .action(create);
  withMethodOptions(
    subcommand(command, "update <name>", "Change an auth method", ["acl auth-method update --max-token-ttl 1h sso"]),
  )
    .option("--no-default", "no longer use it by default")
    .action(update);
  subcommand(command, "list", "List the auth methods; this needs no token", ["acl auth-method list"]).action(list);
  subcommand(command, "info <name>", "Show an auth method", ["acl auth-method info sso"]).action(info);
  const summary = "Delete an auth method with its binding rules, and revoke its tokens";
  subcommand(command, "delete <name>", summary, ["acl auth-method delete sso"]).action(remove);
}
