import type { NamespaceCapability } from "../../model/acl/policy-rules.ts";
import type { Allocation } from "../../model/allocation.ts";
import { capabilitiesOf } from "../../model/job/drivers/capabilities.ts";
import type { AllocationRequest } from "../../model/protocol/relay.ts";
import type { Env } from "../env.ts";
import { causeInWords, patiently } from "../kit/failures.ts";
import { RegionClient } from "../kit/region-client.ts";
import type { Call } from "../kit/route.ts";
import type { StreamRights } from "../relay/port.ts";
import { type Access, demand, demandInNamespace, identify, secretOf } from "./access.ts";
import { taskOf } from "./workloads.ts";

/** Most answers are over by then, and never cost a blocking query. */
const FIRST_CHECK_MS = 1000;
/** A wait outlives its stream by at most this long. */
const LONGEST_WAIT_MS = 30_000;
/** Between two checks, as a region that is away ends every wait at once. */
const SHORTEST_GAP_MS = 1000;
const RETRY_MS = 5000;

/** The requests whose answers can go on for long. */
const STREAMS: Partial<Record<AllocationRequest["kind"], NamespaceCapability>> = {
  read: "read-fs",
  stream: "read-fs",
  logs: "read-logs",
  exec: "alloc-exec",
};

/** Null if nothing needs watching. A command in a task that is not in a container runs on the node itself. */
export async function streamRightsFor(
  call: Call,
  alloc: Allocation,
  request: AllocationRequest,
): Promise<StreamRights | null> {
  const { access, region, store } = call;
  const capability = STREAMS[request.kind];
  if (access.caller.kind === "local" || capability === undefined) return null;
  const { namespace } = alloc;
  const capabilities = [capability];
  const task = request.kind === "exec" ? await taskOf(store, alloc, request.task) : undefined;
  if (request.kind === "exec" && !capabilitiesOf(task?.Driver).isolatesTasks) {
    demand(access.rights.inNamespace(namespace, "alloc-node-exec"), "outside a container, exec needs alloc-node-exec");
    capabilities.push("alloc-node-exec");
  }
  return { region: region.name, secret: secretOf(call.request), namespace, capabilities };
}

/** Settles once the stream is over, or with the reason why it must end. A token that cannot be checked for long ends it. */
export async function watchStreamRights(
  env: Env,
  granted: StreamRights,
  isOpen: () => boolean,
): Promise<string | null> {
  const region = new RegionClient(env, granted.region);
  await scheduler.wait(FIRST_CHECK_MS);
  try {
    while (isOpen()) {
      const gap = scheduler.wait(SHORTEST_GAP_MS);
      const { rights, lease } = await patiently(() => identify(env, granted.region, granted.secret));
      for (const capability of granted.capabilities) demandInNamespace(rights, granted.namespace, capability);
      for (let holds = true; holds && isOpen(); ) holds = await holdsAWhile(region, lease);
      await gap;
    }
    return null;
  } catch (error) {
    return causeInWords(error);
  }
}

async function holdsAWhile(region: RegionClient, { keys, index, untilMs }: Access["lease"]): Promise<boolean> {
  try {
    const mayHaveChanged = await region.waitForChange(keys, index, Math.min(LONGEST_WAIT_MS, untilMs - Date.now()));
    return !mayHaveChanged && Date.now() < untilMs;
  } catch {
    await scheduler.wait(RETRY_MS);
    return false;
  }
}
