import { setMaxListeners } from "node:events";
import { statSync } from "node:fs";
import { isIP } from "node:net";
import { hostname, networkInterfaces } from "node:os";
import { resolve } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { Agent } from "../../agent/agent.ts";
import type { AgentConfig } from "../../agent/config.ts";
import { endsTasks, rejectionOf } from "../../agent/control/rejections.ts";
import { log } from "../../agent/log.ts";
import { expandRanges } from "../../agent/machine/cores.ts";
import { pause } from "../../agent/pause.ts";
import { toMs } from "../../model/job/duration.ts";
import { Failure } from "../failure.ts";
import { joinTokenOption } from "../join-token-option.ts";
import { durationNs, httpUrl, keyValues, portNumber, repeated, wholeNumber } from "../option-values.ts";
import { packageVersion } from "../package-files.ts";

/** After a drain's deadline, tasks still have their kill timeouts and disks their uploads. */
const DRAIN_GRACE_MS = 60_000;

interface AgentOptions {
  server: string;
  region?: string;
  joinToken?: string;
  dataDir: string;
  name: string;
  datacenter: string;
  nodePool: string;
  nodeClass?: string;
  address?: string;
  cpu?: number;
  memory?: number;
  disk?: number;
  meta?: Record<string, string>;
  driver?: string[];
  reservedCpu: number;
  reservedMemory: number;
  reservedDisk: number;
  reservedPorts?: number[];
  hostVolume?: Record<string, string>;
  hostNetwork?: Record<string, string>;
  dockerAllowPrivileged?: boolean;
  dockerAllowHostPaths?: boolean;
  dockerAllowCap?: string[];
  keepAllocations: number;
  drainOnShutdown?: number;
  ephemeral?: boolean;
}

/** Takes an address, or the name of an interface. */
function addressOf(written: string): string {
  if (isIP(written) !== 0) return written;
  const addresses = new Map(Object.entries(networkInterfaces())).get(written) ?? [];
  const found = addresses.find(({ family }) => family === "IPv4") ?? addresses[0];
  if (found === undefined) throw new Failure(`"${written}" is neither an IP address nor an interface that has one`);
  return found.address;
}

function hostVolumeOf(written: string): { path: string; readOnly: boolean } {
  const path = resolve(written.replace(/:r[ow]$/, ""));
  if (!statSync(path, { throwIfNoEntry: false })) throw new Failure(`the host volume ${path} does not exist`);
  return { path, readOnly: written.endsWith(":ro") };
}

function portList(text: string): number[] {
  for (const range of text.split(",")) {
    const [first = 0, last = first, extra] = range.split("-").map(portNumber);
    if (first < 1 || last < first || extra !== undefined) throw new InvalidArgumentError("Give it as 22,8000-8010.");
  }
  return expandRanges(text);
}

function mapValues<Value>(record: Record<string, string> = {}, read: (text: string) => Value): Record<string, Value> {
  return Object.fromEntries(Object.entries(record).map(([name, text]) => [name, read(text)]));
}

function configOf(options: AgentOptions): AgentConfig {
  return {
    server: options.server,
    region: options.region ?? null,
    joinToken: options.joinToken || null,
    dataDir: resolve(options.dataDir),
    name: options.name,
    datacenter: options.datacenter,
    pool: options.nodePool,
    nodeClass: options.nodeClass ?? "",
    address: options.address === undefined ? null : addressOf(options.address),
    cpuMhz: options.cpu ?? null,
    memoryMb: options.memory ?? null,
    diskMb: options.disk ?? null,
    meta: options.meta ?? {},
    drivers: options.driver ?? [],
    reserved: {
      cpuMhz: options.reservedCpu,
      memoryMb: options.reservedMemory,
      diskMb: options.reservedDisk,
      ports: options.reservedPorts ?? [],
    },
    hostNetworks: mapValues(options.hostNetwork, addressOf),
    hostVolumes: mapValues(options.hostVolume, hostVolumeOf),
    docker: {
      host: process.env.DOCKER_HOST || null,
      allowPrivileged: options.dockerAllowPrivileged ?? false,
      allowHostPaths: options.dockerAllowHostPaths ?? false,
      allowedCapabilities: options.dockerAllowCap ?? [],
    },
    keptAllocations: options.keepAllocations,
    drainOnShutdownMs: options.drainOnShutdown === undefined ? null : toMs(options.drainOnShutdown),
  };
}

async function shutDown(agent: Agent, signal: string, ephemeral: boolean): Promise<void> {
  const { drainOnShutdownMs } = agent.config;
  if (drainOnShutdownMs !== null && signal === "SIGTERM") {
    log("draining the node before the agent stops");
    const drained = agent.drain(drainOnShutdownMs).catch((error) => log("cannot drain the node", error));
    await Promise.race([drained, pause(drainOnShutdownMs + DRAIN_GRACE_MS)]);
  }
  if (ephemeral) await agent.halt();
  process.exit(0);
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
    .requiredOption("--server <url>", "the control plane", httpUrl)
    .option("--region <name>", "the region to join (default: the server's first)")
    .addOption(joinTokenOption())
    .option("--data-dir <dir>", "where the node's identity and allocations are kept", ".drover/agent")
    .option("--name <name>", "the node's name", hostname())
    .option("--datacenter <name>", "the node's datacenter", "dc1")
    .option("--node-pool <name>", "the node's pool, which is created if it is new", "default")
    .option("--node-class <name>", "the node's class")
    .option("--meta <key=value>", "node metadata; may be repeated", keyValues)
    .option("--driver <name>", "enable only the named drivers; may be repeated (default: docker, if found)", repeated)
    .option("--address <ip|interface>", "where tasks' ports are (default: that of the default route)")
    .option("--cpu <mhz>", "the node's CPU (default: as detected)", wholeNumber)
    .option("--memory <mb>", "the node's memory (default: as detected)", wholeNumber)
    .option("--disk <mb>", "the node's disk (default: as detected)", wholeNumber)
    .option("--reserved-cpu <mhz>", "CPU to keep from allocations", wholeNumber, 0)
    .option("--reserved-memory <mb>", "memory to keep from allocations", wholeNumber, 0)
    .option("--reserved-disk <mb>", "disk to keep from allocations", wholeNumber, 0)
    .option("--reserved-ports <list>", "ports to keep from allocations, such as 22,8000-8010", portList)
    .option("--host-volume <name=path[:ro]>", "a folder that jobs may mount; may be repeated", keyValues)
    .option("--host-network <name=ip|interface>", "a named network for ports; may be repeated", keyValues)
    .option("--docker-allow-privileged", "let jobs run privileged containers")
    .option("--docker-allow-host-paths", "let jobs mount any path of this machine")
    .option("--docker-allow-cap <name>", "a further capability that containers may add; may be repeated", repeated)
    .option("--keep-allocations <count>", "how many finished allocations keep their folders", wholeNumber, 50)
    .option("--drain-on-shutdown <deadline>", "on SIGTERM, drain the node before stopping", durationNs)
    .option("--ephemeral", "end the tasks when the agent stops, instead of leaving them running")
    .addHelpText("after", "\nExample:\n  drover agent --server http://127.0.0.1:4646 --driver raw_exec")
    .action(runAgent);
}
