import { type Command, Option } from "commander";
import { pathTo } from "../../../model/replies/paths.ts";
import { Api } from "../../client/api.ts";
import { type ClientOptions, present, subcommand } from "../../client/client-command.ts";
import { durationNs } from "../../option-values.ts";
import { print, printAside } from "../../terminal/print.ts";
import { printTable } from "../../terminal/table.ts";
import { shellWord } from "../../terminal/wording.ts";
import { expiryText } from "../acl/token.ts";

const ROUTE = "/drover/v1/join-tokens";

interface JoinTokenOptions extends ClientOptions {
  pool?: string;
  ttl?: number;
  list?: boolean;
  revoke?: string;
}

async function create(api: Api, options: JoinTokenOptions): Promise<void> {
  const token = await api.post(ROUTE, { Pool: options.pool, TTL: options.ttl });
  present(options, token, () => {
    const words = ["--server", api.url("").href.replace(/\/?(\?.*)?$/, "")];
    if (options.region) words.push("--region", options.region);
    if (token.Pool) words.push("--node-pool", token.Pool);
    print(token.Secret);
    printAside(`Until ${token.ExpirationTime}, a machine joins with this token in DROVER_JOIN_TOKEN:`);
    printAside(`  drover agent ${words.map(shellWord).join(" ")}`);
  });
}

async function list(api: Api, options: ClientOptions): Promise<void> {
  present(options, await api.list(ROUTE), (tokens) => {
    printTable(tokens, {
      ID: (token) => token.ID,
      Pool: (token) => token.Pool || "any",
      Expires: (token) => expiryText(token.ExpirationTime),
    });
  });
}

async function revoke(api: Api, ID: string, options: ClientOptions): Promise<void> {
  await api.delete(pathTo(`${ROUTE}/:id`, ID));
  present(options, { ID }, () => print(`Join token ${ID} is revoked. The nodes that have joined with it stay.`));
}

function run(options: JoinTokenOptions): Promise<void> {
  const api = new Api(options);
  if (options.revoke !== undefined) return revoke(api, options.revoke, options);
  return options.list ? list(api, options) : create(api, options);
}

export function defineJoinToken(command: Command): void {
  const examples = ["node join-token --pool gpu --ttl 30m", "node join-token --list"];
  subcommand(command, "join-token", "Create a token with which nodes can join", examples)
    .option("--pool <name>", "the only pool that its nodes may be in (default: any)")
    .option("--ttl <duration>", "how long nodes can join with it (default: 1h)", durationNs)
    .addOption(new Option("--list", "list the join tokens instead").conflicts(["pool", "ttl", "revoke"]))
    .addOption(new Option("--revoke <id>", "revoke a join token instead").conflicts(["pool", "ttl"]))
    .action(run);
}
