import { join } from "node:path";
import type { Cluster } from "../support/cluster.ts";
import { killAll, processTrees, sendSignal } from "../support/processes.ts";

/** Ends a node's agent and its processes so that none records an exit, and empties what was in memory. */
export async function powerOff(cluster: Cluster, node: string) {
  await cluster.kill(node);
  const processes = processTrees(({ commandLine }) => commandLine.includes(join(cluster.dir, node, "state")));
  for (const { pid } of processes) sendSignal(pid, "SIGSTOP");
  await killAll(join(cluster.dir, node), processes);
}
