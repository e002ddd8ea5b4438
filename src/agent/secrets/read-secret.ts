import { messageOf } from "../../model/error-message.ts";
import type { Secret } from "../../model/job/job.ts";
import { type Answer, type LookupReply, type LookupRequest, lookupRoute } from "../../model/protocol/lookup.ts";
import { type VariableItems, variablePathFault } from "../../model/variable.ts";
import type { TaskHandle } from "../runner/handles.ts";
import { locateInVault } from "../template/mirrored-paths.ts";
import { fetchFromPlugin } from "./plugins.ts";
import { pluginFolder } from "./providers.ts";

/** The secret may well exist, but whoever has it did not give it. */
export class NoAnswer extends Error {
  readonly source: "server" | "plugin";

  constructor(source: NoAnswer["source"], cause: unknown) {
    super(messageOf(cause));
    this.source = source;
  }
}

export interface Patience {
  readonly signal: AbortSignal;
  readonly serverTimeoutMs: number;
}

/** The server judges the request by the task's rights, and not by the node's. */
async function readVariable(
  task: TaskHandle,
  address: { path: string; namespace?: string },
  { signal, serverTimeoutMs: timeoutMs }: Patience,
): Promise<VariableItems> {
  const { node, id: allocId, assignment } = task.alloc;
  const fault = variablePathFault(address.path);
  if (fault !== null) throw new Error(`"${address.path}" is no variable's path: ${fault}`);
  const request: LookupRequest = { allocId, task: task.name, queries: [{ kind: "variable", ...address }] };
  const { answers } = await node.client
    .post<LookupReply>(lookupRoute(node.fingerprint.id), request, { signal, timeoutMs })
    .catch((error) => Promise.reject(new NoAnswer("server", error)));
  const { found, denied } = answers[0] as Answer<"variable">;
  const variable = `variable ${address.path} in namespace ${address.namespace ?? assignment.namespace}`;
  if (denied) throw new Error(`the task may not read ${variable}; attach a policy to its job`);
  if (found === null) throw new Error(`there is no ${variable}`);
  return found.items;
}

function checkForPlugin({ Path, Env }: Secret, allowed: readonly string[] | null): void {
  if (Path.startsWith("-")) throw new Error('its path starts with "-", which a plugin would take for an option');
  const denied = Object.keys(Env).filter((name) => allowed !== null && !allowed.includes(name));
  if (denied.length > 0) throw new Error(`the node's secret_plugin_env does not allow ${denied.join(", ")}`);
}

/** Takes a block that has been interpolated. */
export async function readSecret(task: TaskHandle, secret: Secret, patience: Patience): Promise<VariableItems> {
  const { Provider, Path, Config } = secret;
  if (Provider === "nomad")
    return readVariable(task, { path: Path, namespace: Config.namespace || undefined }, patience);
  if (Provider === "vault") return readVariable(task, { path: locateInVault(Path, "data").path }, patience);
  const { node, assignment, job } = task.alloc;
  checkForPlugin(secret, node.config.secretPluginVariables);
  const asker = { namespace: assignment.namespace, jobId: job.ParentID || assignment.jobId };
  return fetchFromPlugin(pluginFolder(node.config), secret, asker, patience.signal).catch((error) =>
    Promise.reject(new NoAnswer("plugin", error)),
  );
}
