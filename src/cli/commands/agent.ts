import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { type Command, Option } from "commander";
import { Agent } from "../../agent/agent.ts";
import { endsTasks, rejectionOf } from "../../agent/control/rejections.ts";
import { log, logAsJson, logAt } from "../../agent/log.ts";
import { pause } from "../../agent/pause.ts";
import { configOf } from "../agent-config/config-of.ts";
import { dnsListenAddress } from "../agent-config/dns.ts";
import type { AgentOptions } from "../agent-config/options.ts";
import { withFlags } from "../agent-config/with-flags.ts";
import { joinTokenOption } from "../join-token-option.ts";
import { withLoggedFailure } from "../logged-failure.ts";
import { durationNs, httpUrl, keyValues, portList, portNumber, repeated, wholeNumber } from "../option-values.ts";
import { packageVersion } from "../package-files.ts";
import { transportOption } from "../transport-option.ts";

/** After a drain's deadline, tasks still have their kill timeouts and disks their uploads. */
const DRAIN_GRACE_MS = 60_000;

async function shutDown(agent: Agent, signal: string, ephemeral: boolean): Promise<void> {
  const { drainOnShutdown } = agent.config;
  if (drainOnShutdown !== null && signal === "SIGTERM") {
    log("draining the node before the agent stops");
    const drained = agent.drain(drainOnShutdown).catch((error) => log("cannot drain the node", error));
    await Promise.race([drained, pause(drainOnShutdown.deadlineMs + DRAIN_GRACE_MS)]);
  }
  if (ephemeral) await agent.halt();
  process.exit(0);
}

async function optionsOf(command: Command): Promise<AgentOptions> {
  const flags = command.opts<AgentOptions>();
  if (flags.logJson) logAsJson("agent");
  if (flags.config === undefined) return flags;
  // The parser would stay in the memory of an agent that has no use for it.
  const { readConfigFiles } = await import("../agent-config/read-files.ts");
  const { options, notes } = await readConfigFiles(flags.config);
  const joined = withFlags(options, flags, (name) => command.getOptionValueSource(name) !== "default");
  if (joined.logJson) logAsJson("agent");
  for (const note of notes) logAt("warn", note);
  return joined;
}

async function runAgent(options: AgentOptions): Promise<void> {
  // One allocation's fault, or a log that nobody reads any more, must not take the whole node down.
  process.on("unhandledRejection", (error) => log("unexpected error", error instanceof Error ? error.stack : error));
  process.stderr.on("error", () => {});
  // Any number of allocations may wait on one abort signal.
  setMaxListeners(0);
  delete process.env.DROVER_JOIN_TOKEN;

  const agent = await Agent.open(configOf(options), packageVersion());
  const ephemeral = options.ephemeral ?? false;
  let isStopping = false;
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(signal, () => {
      // A second signal gives up on a drain.
      void shutDown(agent, isStopping ? "SIGINT" : signal, ephemeral);
      isStopping = true;
    });
  }
  const refusal: unknown = await agent.run().catch((error) => error);
  if (!rejectionOf(refusal)) log("the node was refused", refusal);
  if (ephemeral || endsTasks(refusal)) await agent.halt();
  process.exit(1);
}

export function define(command: Command): void {
  command
    .option("--server <url>", "the control plane (required, unless a configuration file gives it)", httpUrl)
    .option("--config <file|dir>", "settings in the shape of Nomad's; may be repeated, and flags win", repeated)
    .option("--region <name>", "the region to join (default: the server's first)")
    .addOption(joinTokenOption())
    .addOption(transportOption())
    .option("--data-dir <dir>", "where the node's identity and allocations are kept", ".drover/agent")
    .option("--name <name>", "the node's name", hostname())
    .option("--datacenter <name>", "the node's datacenter", "dc1")
    .option("--node-pool <name>", "the node's pool, which is created if it is new", "default")
    .option("--node-class <name>", "the node's class")
    .option("--meta <key=value>", "node metadata; may be repeated", keyValues)
    .option("--driver <name>", "enable only the named drivers; may be repeated (default: those found)", repeated)
    .option("--address <ip|interface>", "where tasks' ports are (default: that of the default route)")
    .option("--cpu <mhz>", "the node's CPU (default: as detected)", wholeNumber)
    .option("--memory <mb>", "the node's memory (default: as detected)", wholeNumber)
    .option("--disk <mb>", "the node's disk (default: as detected)", wholeNumber)
    .option("--node-max-allocs <count>", "the most allocations that the node takes (default: no limit)", wholeNumber)
    .option("--reserved-cpu <mhz>", "CPU to keep from allocations", wholeNumber, 0)
    .option("--reserved-memory <mb>", "memory to keep from allocations", wholeNumber, 0)
    .option("--reserved-disk <mb>", "disk to keep from allocations", wholeNumber, 0)
    .option("--reserved-ports <list>", "ports to keep from allocations, such as 22,8000-8010", portList)
    .option("--host-volume <name=path[:ro]>", "a folder that jobs may mount; may be repeated", keyValues)
    .option(
      "--host-volumes-dir <dir>",
      "where dynamic host volumes are made (default: host_volumes in the data directory)",
    )
    .option("--host-volume-plugin-dir <dir>", "their plugins (default: host_volume_plugins in the data directory)")
    .option("--host-network <name=ip|interface>", "a named network for ports; may be repeated", keyValues)
    .option("--dns-listen <ip:port>", "answer .consul and .drover names there, to this machine alone", dnsListenAddress)
    .option("--dns-namespace <name>", "whose services those are (default: default)")
    .option("--disable-task-dns", "leave tasks with the machine's resolvers, which know no services")
    .option("--docker-allow-privileged", "let jobs run privileged containers")
    .option("--docker-allow-host-paths", "let jobs mount any path of this machine")
    .option("--docker-allow-cap <name>", "a further capability that containers may add; may be repeated", repeated)
    .option("--docker-allow-runtime <name>", "a runtime besides runc and nvidia; may be repeated", repeated)
    .option("--docker-allow-log-driver <name>", "a logging driver, such as journald; may be repeated", repeated)
    .option("--docker-allow-load", "let jobs load images from files, which can replace any image of the node")
    .option("--consul-api", "serve the read side of Consul's HTTP API on 127.0.0.1, to all who can reach that")
    .option("--consul-api-port <port>", "serve it on this port (default: 8500)", portNumber)
    .option(
      "--consul-api-namespace <name>",
      "serve it for this namespace; may be repeated (default: default)",
      repeated,
    )
    .option("--consul-api-address <ip|interface>", "serve it there too, to the node's tasks; may be repeated", repeated)
    .option("--consul-api-datacenter <name>", "a Consul datacenter that stands for the whole region")
    .option("--keep-allocations <count>", "how many finished allocations keep their folders", wholeNumber, 50)
    .option("--drain-on-shutdown <deadline>", "on SIGTERM, drain the node before stopping", durationNs)
    .option("--ephemeral", "end the tasks when the agent stops, instead of leaving them running")
    .option("--log-json", "write the log as one JSON object a line")
    .addHelpText("after", "\nExample:\n  drover agent --server http://127.0.0.1:4646 --driver raw_exec")
    .action(() => withLoggedFailure(async () => runAgent(await optionsOf(command))));
  // A flag can turn off what a file has turned on.
  for (const option of command.options.filter((each) => each.isBoolean())) {
    command.addOption(new Option(`--no-${option.name()}`).hideHelp());
  }
}
