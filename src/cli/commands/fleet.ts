import { readFileSync } from "node:fs";
import { type Command, Option } from "commander";
import type { Transport } from "../../agent/control/link.ts";
import { startFleet } from "../../agent/fleet/fleet.ts";
import { readNodeList } from "../../agent/fleet/node-list.ts";
import { messageOf } from "../../model/error-message.ts";
import { toMs } from "../../model/job/duration.ts";
import type { NodeFingerprint } from "../../model/protocol/registration.ts";
import { Failure } from "../failure.ts";
import { joinTokenOption } from "../join-token-option.ts";
import { durationNs, httpUrl } from "../option-values.ts";
import { print, printError } from "../terminal/print.ts";
import { transportOption } from "../transport-option.ts";

interface FleetOptions {
  server: string;
  region?: string;
  joinToken?: string;
  transport: Transport;
  file: string;
  idle?: boolean;
  finishAfter?: number;
}

const EXAMPLE = `
Example:
  echo '[{"name": "n1", "datacenter": "dc1", "pool": "default", "meta": {}, "cpu": 4000, "memory": 8192}]' > nodes.json
  drover fleet --server http://127.0.0.1:4646 --file nodes.json`;

function nodesIn(file: string, joinToken: string | null): NodeFingerprint[] {
  try {
    return readNodeList(JSON.parse(new TextDecoder().decode(readFileSync(file))), joinToken);
  } catch (error) {
    throw new Failure(`cannot read the nodes in ${file}: ${messageOf(error)}`);
  }
}

async function runFleet({ server, region, file, idle = false, ...options }: FleetOptions): Promise<void> {
  const joinToken = options.joinToken || null;
  const nodes = nodesIn(file, joinToken);
  try {
    await startFleet(server, region ?? null, joinToken, nodes, {
      idle,
      transport: options.transport,
      finishAfterMs: options.finishAfter && toMs(options.finishAfter),
    });
  } catch (error) {
    // The nodes that did register would keep the process alive.
    printError(`a node was refused: ${messageOf(error)}`);
    process.exit(1);
  }
  print(`${nodes.length} hollow nodes have joined. They go down when this command ends.`);
}

export function define(command: Command): void {
  command
    .requiredOption("--server <url>", "the control plane", httpUrl)
    .requiredOption("--file <file>", "the nodes, as JSON")
    .option("--region <name>", "the region to join (default: the server's first)")
    .addOption(joinTokenOption())
    .addOption(transportOption())
    .option("--idle", "send only heartbeats, so that the nodes never hear of their allocations")
    .addOption(
      new Option("--finish-after <duration>", "have batch work succeed after this long (default: never)")
        .argParser(durationNs)
        .conflicts("idle"),
    )
    .addHelpText("after", EXAMPLE)
    .action(runFleet);
}
