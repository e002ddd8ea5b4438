// Nomad's users have a Consul agent on every node, and their jobs count on it. Here a node must opt in.
import type { TaskHandle } from "../runner/handles.ts";
import type { TaskHooks } from "../runner/hooks.ts";
import { isInNodeNetwork } from "../runner/node-network.ts";

/** Consul's port, or the settings of the programs that call it by default. */
const CALLS_CONSUL = /:8500\b|consul_sd_configs|consulcatalog|registry[._]consul|fabiolb\/fabio/i;
/** The two ways for a job to name its node, and the bridges' usual addresses. */
const CALLS_NODE_ADDRESS =
  /(NOMAD_(HOST_)?IP_|unique\.network\.ip-address|172\.17\.0\.1|10\.88\.0\.1)[^:]{0,80}:8500\b/;

function missingFlag(task: TaskHandle): string | null {
  const text = JSON.stringify(task.task);
  if (!CALLS_CONSUL.test(text)) return null;
  const { consulApi } = task.alloc.node.config;
  if (CALLS_NODE_ADDRESS.test(text) || !isInNodeNetwork(task)) {
    return consulApi?.addresses.length ? null : "--consul-api-address";
  }
  return consulApi === null ? "--consul-api" : null;
}

/** A task that cannot reach the catalogue usually runs on, and routes or scrapes nothing. */
export function consulApiAdvice(task: TaskHandle): TaskHooks {
  return {
    async beforeStart(): Promise<void> {
      const flag = task.state.restarts === 0 ? missingFlag(task) : null;
      if (flag === null) return;
      const message =
        "The task seems to call Consul, and this node does not serve its catalogue where the task would ask. " +
        `If the task only reads services and their health, give the agent ${flag}`;
      task.emit({ type: "Driver", message });
    },
  };
}
