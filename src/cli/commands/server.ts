import { isIP } from "node:net";
import { resolve } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { log, logAsJson } from "../../agent/log.ts";
import { toMs } from "../../model/job/duration.ts";
import { Failure } from "../failure.ts";
import { LOOPBACK } from "../local-server/free-port.ts";
import { checkBindAddress, readRootSecret } from "../local-server/root-secret.ts";
import { withLoggedFailure } from "../logged-failure.ts";
import { durationNs, keyValues, portNumber } from "../option-values.ts";
import { packageFile } from "../package-files.ts";
import { print } from "../terminal/print.ts";

interface ServerOptions {
  bind: string;
  port: number;
  rootSecretFile?: string;
  dataDir: string;
  heartbeatTtl?: number;
  config?: string;
  inspectorPort?: number;
  logJson?: boolean;
  var?: Record<string, string>;
}

function ipAddress(text: string): string {
  if (isIP(text) === 0) throw new InvalidArgumentError("Give an IP address, such as 127.0.0.1 or 0.0.0.0.");
  return text;
}

async function serve(options: ServerOptions): Promise<void> {
  // Every acknowledged write is on disk already, so there is nothing to flush. Miniflare ends workerd on exit.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(0));

  if (options.logJson) logAsJson("server");
  const say = options.logJson ? log : print;

  const vars = { ...options.var };
  if ("ROOT_SECRET" in vars) throw new Failure("Other users can read arguments. Set DROVER_ROOT_SECRET instead.");
  const rootSecret = await readRootSecret(options.rootSecretFile);
  checkBindAddress(options.bind, rootSecret);
  if (options.heartbeatTtl) vars.HEARTBEAT_TTL_MS = String(toMs(options.heartbeatTtl));
  const dataDir = resolve(options.dataDir);
  const configPath = resolve(options.config ?? packageFile("wrangler.toml"));
  const { startServer } = await import("../local-server/start-server.ts");
  const { bind: host, port, inspectorPort } = options;
  const server = await startServer({ host, port, rootSecret, dataDir, configPath, vars, inspectorPort });
  if (server.inspectorUrl) say(`The inspector is open on ${server.inspectorUrl}, to every user of this machine`);
  say(`Drover is listening on ${server.url} and keeps its state in ${dataDir}`);

  throw new Failure(`workerd ended (${await server.crashed}). Start the server again: its state is on disk.`);
}

export function define(command: Command): void {
  command
    .option("--bind <ip>", "the address to listen on; any but loopback needs a root secret", ipAddress, LOOPBACK)
    .option("--root-secret-file <file>", "require tokens; the secret may also be in DROVER_ROOT_SECRET")
    .option("--port <port>", "the port; 0 picks a free one", portNumber, 4646)
    .option("--data-dir <dir>", "where the state is kept", ".drover/server")
    .option("--heartbeat-ttl <duration>", "how long a node may be silent before it is down (default: 60s)", durationNs)
    .option("--config <file>", "a wrangler.toml to use in place of the package's own")
    .option("--var <key=value>", "set a variable of the Worker; may be repeated", keyValues)
    .option("--inspector-port <port>", "open workerd's inspector on 127.0.0.1, to profile the Worker", portNumber)
    .option("--log-json", "write the log as one JSON object a line, to standard error")
    .addHelpText("after", "\nExample:\n  drover server --port 4646 --data-dir /var/lib/drover")
    .action((options: ServerOptions) => withLoggedFailure(() => serve(options)));
}
