import { type Command, Option } from "commander";
import type { TokenReply, TokenStub } from "../../../model/replies/acl.ts";
import { pathTo } from "../../../model/replies/paths.ts";
import { Api, ApiFailure } from "../../client/api.ts";
import { type ClientOptions, present, subcommand } from "../../client/client-command.ts";
import { Failure } from "../../failure.ts";
import { readText } from "../../files/input.ts";
import { durationNs, repeated } from "../../option-values.ts";
import { print, printAside } from "../../terminal/print.ts";
import { printFields, printTable } from "../../terminal/table.ts";
import { shortId } from "../../terminal/wording.ts";

interface TokenOptions extends ClientOptions {
  name?: string;
  type?: string;
  policy?: string[];
  roleName?: string[];
  roleId?: string[];
  ttl?: number;
  global?: boolean;
}

export function expiryText(time: string | null): string {
  if (time === null) return "never";
  return Date.parse(time) <= Date.now() ? `${time} (expired)` : time;
}

function rolesOf({ Roles }: TokenStub): string {
  return Roles?.map(({ Name }) => Name).join(", ") ?? "";
}

/** Undefined if the options name none. */
function roleLinks({ roleName = [], roleId = [] }: TokenOptions): object[] | undefined {
  const links = [...roleName.map((Name) => ({ Name })), ...roleId.map((ID) => ({ ID }))];
  return links.length > 0 ? links : undefined;
}

function printToken(token: TokenStub | TokenReply): void {
  printFields({
    "Accessor ID": token.AccessorID,
    "Secret ID": "SecretID" in token ? token.SecretID : undefined,
    Name: token.Name,
    Type: token.Type,
    Policies: token.Policies?.join(", "),
    Roles: rolesOf(token),
    Created: token.CreateTime,
    Expires: expiryText(token.ExpirationTime),
  });
}

export function printNewToken(token: TokenReply): void {
  printToken(token);
  printAside("Keep the secret now: it is stored only as a hash. Use it as NOMAD_TOKEN.");
}

/** A token may read itself by its whole accessor, where it may not list. */
async function findToken(api: Api, typed: string): Promise<TokenStub> {
  const exact = typed.length === 36 ? await api.find(pathTo("/v1/acl/token/:id", typed)) : null;
  if (exact) return exact;
  const tokens = await api.list("/v1/acl/tokens");
  const matching = tokens.filter(({ Name, AccessorID }) => typed && (Name === typed || AccessorID.startsWith(typed)));
  const [token, other] = matching;
  if (!token) throw new Failure(`No token is named "${typed}" or has such an accessor. See "drover acl token list".`);
  if (other) throw new Failure(`"${typed}" could be any of ${matching.map((each) => each.AccessorID).join(", ")}.`);
  return token;
}

async function bootstrap(file: string | undefined, options: ClientOptions & { reset?: boolean }): Promise<void> {
  const api = new Api({ ...options, token: process.env.DROVER_ROOT_SECRET || options.token });
  const BootstrapSecret = file === undefined ? undefined : (await readText(file)).trim();
  const token = await api.put("/v1/acl/bootstrap", { BootstrapSecret }, { reset: options.reset }).catch((error) => {
    if (!(error instanceof ApiFailure && error.status === 403)) throw error;
    throw new Failure("Permission denied. Set DROVER_ROOT_SECRET to the server's root secret.");
  });
  present(options, token, printNewToken);
}

async function create(options: TokenOptions): Promise<void> {
  const api = new Api(options);
  const { name: Name, type: Type = "client", policy: Policies = [], ttl: ExpirationTTL, global: Global } = options;
  const token = await api.put("/v1/acl/token", {
    Name,
    Type,
    Policies,
    Roles: roleLinks(options),
    ExpirationTTL,
    Global,
  });
  present(options, token, printNewToken);
  for (const name of Policies) {
    if (!(await api.find(pathTo("/v1/acl/policy/:name", name)))) printAside(`There is no policy "${name}" yet.`);
  }
}

async function update(typed: string, options: TokenOptions): Promise<void> {
  const api = new Api(options);
  const token = await findToken(api, typed);
  const Type = options.type ?? token.Type;
  const Policies = options.policy ?? (Type === "client" ? token.Policies : []);
  const Roles = roleLinks(options) ?? (Type === "client" ? token.Roles : []);
  const changes = { Name: options.name ?? token.Name, Type, Policies, Roles };
  present(options, await api.put(pathTo("/v1/acl/token/:id", token.AccessorID), changes), printToken);
}

async function list(options: ClientOptions): Promise<void> {
  present(options, await new Api(options).list("/v1/acl/tokens"), (tokens) => {
    printTable(tokens, {
      Accessor: (token) => shortId(token.AccessorID, options),
      Name: (token) => token.Name,
      Type: (token) => token.Type,
      Policies: (token) => token.Policies?.join(", ") ?? "",
      Roles: rolesOf,
      Expires: (token) => expiryText(token.ExpirationTime),
    });
  });
}

async function remove(typed: string, options: ClientOptions): Promise<void> {
  const api = new Api(options);
  const { AccessorID } = await findToken(api, typed);
  await api.delete(pathTo("/v1/acl/token/:id", AccessorID));
  present(options, { AccessorID }, () => print(`Token ${AccessorID} is revoked.`));
}

function withTokenOptions(command: Command): Command {
  return command
    .option("--name <name>", "what the token is for")
    .addOption(new Option("--type <type>", "a management token may do anything").choices(["client", "management"]))
    .option("--policy <name>", "a policy of a client token; may be repeated", repeated)
    .option("--role-name <name>", "a role of a client token; may be repeated", repeated)
    .option("--role-id <id>", "the same, by the role's id", repeated);
}

export function defineBootstrap(command: Command): void {
  const summary = "Make the first management token, with the root secret in DROVER_ROOT_SECRET or as the token";
  subcommand(command, "bootstrap [secret-file]", summary, ["acl bootstrap", "acl bootstrap --reset"])
    .option("--reset", "revoke the token of the last bootstrap, and make another")
    .action(bootstrap);
}

export function defineToken(command: Command): void {
  const example = "acl token create --name ci --policy deploy --ttl 720h";
  withTokenOptions(subcommand(command, "create", "Create a token", [example]))
    .option("--ttl <duration>", "how long it lasts (default: until it is deleted)", durationNs)
    .option("--global", "insist that it is valid in every region, which needs there to be only one")
    .action(create);
  withTokenOptions(
    subcommand(command, "update <token>", "Change a token", ["acl token update --policy readonly ci"]),
  ).action(update);
  subcommand(command, "list", "List the tokens", ["acl token list"]).action(list);
  subcommand(command, "info <token>", "Show a token, by its name or accessor", ["acl token info ci"]).action(
    async (typed: string, options: ClientOptions) =>
      present(options, await findToken(new Api(options), typed), printToken),
  );
  subcommand(command, "self", "Show the token in use", ["acl token self"]).action(async (options: ClientOptions) =>
    present(options, await new Api(options).get("/v1/acl/token/self"), printToken),
  );
  subcommand(command, "delete <token>", "Revoke a token", ["acl token delete ci"]).action(remove);
}
