import { capabilitiesOf } from "../../model/job/drivers/capabilities.ts";
import type { Job, Task } from "../../model/job/job.ts";
import { SINGLETON } from "../../model/records.ts";
import type { Call } from "../kit/route.ts";

function needsOversubscription({ Driver, Resources: { MemoryMaxMB } }: Task): boolean {
  return MemoryMaxMB > 0 || (MemoryMaxMB < 0 && !capabilitiesOf(Driver).mayWaiveMemoryLimit);
}

/** Names the settings of a job that the region, as it is configured now, will not act on. */
export async function configurationWarnings(call: Pick<Call, "store">, job: Job): Promise<string[]> {
  const asking = job.TaskGroups.flatMap((group) =>
    group.Tasks.filter(needsOversubscription).map((task) => `"${group.Name}.${task.Name}"`),
  );
  if (asking.length === 0) return [];
  const [pool, config] = await Promise.all([
    call.store.get("pool", job.NodePool),
    call.store.get("schedulerConfig", SINGLETON),
  ]);
  if (pool?.memoryOversubscription ?? config?.memoryOversubscription) return [];
  const remedy = "Enable it in the scheduler's or the node pool's configuration.";
  return [`Memory oversubscription is not enabled, so memory_max has no effect on ${asking.join(", ")}. ${remedy}`];
}
