import type { TaskHandle } from "../runner/handles.ts";
import type { TaskHooks } from "../runner/hooks.ts";
import { isInNodeNetwork } from "../runner/node-network.ts";
import { DNS_PORT, type KnownTask } from "./messages.ts";

const SERVICE_NAME = /\.service(\.[\w-]+)*\.(consul|drover)\b/i;
const NODE_NAME = /\.node(\.[\w-]+)*\.(consul|drover)\b/i;

function portIsShared(obstacle: string): string {
  return (
    `The task cannot have port 53 on every address, as the node's resolver has it on one (${obstacle}). ` +
    "Mend that, or bind the task to the address of its port"
  );
}

/** A port that an engine publishes is on one address, and so no rival of the resolver's. */
function mayServeDns(task: TaskHandle): boolean {
  return isInNodeNetwork(task) && task.alloc.assignment.ports.some(({ value }) => value === DNS_PORT);
}

function knownTask({ alloc, name, process }: TaskHandle): KnownTask {
  const { namespace, jobId, group } = alloc.assignment;
  const address = process?.ipv4Address ?? alloc.network?.address ?? null;
  return {
    allocId: alloc.id,
    name,
    namespace,
    // A dispatched or periodic instance counts as its parent.
    jobId: alloc.job.ParentID || jobId,
    group,
    groupTasks: alloc.group.Tasks.map(({ Name }) => Name),
    address: alloc.node.dns.uses(alloc.id, "bridge") && !process?.usesNodeNetwork ? address : null,
    pid: process?.pid ?? null,
  };
}

/** A node follows the names that a job mentions from the start, so that even a first lookup needs no control plane. */
function prepareFor(task: TaskHandle): void {
  const { id, node, assignment } = task.alloc;
  const obstacle = node.dns.obstacleFor(id);
  if (!node.dns.uses(id) && obstacle === undefined) return;
  const text = JSON.stringify([task.task, task.env()]);
  const namesNodes = NODE_NAME.test(text);
  if (!namesNodes && !SERVICE_NAME.test(text)) return;
  if (obstacle !== undefined) {
    task.emit({ type: "Driver", message: `The task cannot look up services by DNS: ${obstacle}` });
    return;
  }
  node.dns.wanted({ kind: "grants", namespace: assignment.namespace });
  if (namesNodes) node.dns.wanted({ kind: "nodes" });
}

/** The resolver is told of every task, also of those that do not use it, so as to take none for another. */
export function dnsHooks(task: TaskHandle): TaskHooks {
  const { dns } = task.alloc.node;
  const forget = (): void => dns.forgetTask(task.alloc.id, task.name);
  const keepRoom = (): void => {
    if (mayServeDns(task)) dns.expectServer();
  };
  return {
    async beforeStart(): Promise<void> {
      dns.noteTask(knownTask(task));
      const obstacle = mayServeDns(task) ? await dns.yieldPort() : null;
      // A server that binds to one address starts well, and need not be told.
      if (obstacle !== null && task.state.restarts > 0) task.emit({ type: "Driver", message: portIsShared(obstacle) });
    },
    afterStart(): void {
      dns.noteTask(knownTask(task));
      prepareFor(task);
      keepRoom();
    },
    afterExit(): void {
      forget();
      keepRoom();
    },
    close: forget,
  };
}
