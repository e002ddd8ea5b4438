import { newCluster } from "../../model/cluster.ts";
import { ALL_POOLS, DEFAULT_NAMESPACE, DEFAULT_POOL, type NodePool } from "../../model/configuration.ts";
import { SINGLETON } from "../../model/records.ts";
import type { Unstamped } from "../../model/stamped.ts";
import type { Context } from "./context.ts";

export function plainPool(name: string, description: string): Unstamped<NodePool> {
  return { name, description, meta: {}, algorithm: null, memoryOversubscription: null };
}

/** What a region has before anybody has written to it. */
export function storeBuiltIns({ state, newId, nowMs }: Context): void {
  if (!state.get("cluster", SINGLETON)) state.put("cluster", newCluster(newId(), nowMs));
  if (state.get("schedulerConfig", SINGLETON)) return;
  state.put("schedulerConfig", {
    algorithm: "binpack",
    preemption: { system: true, sysbatch: false, service: false, batch: false },
    memoryOversubscription: false,
    rejectJobRegistration: false,
    pauseEvaluations: false,
  });
  const description = "Default shared namespace";
  state.put("namespace", { name: DEFAULT_NAMESPACE, description, meta: {}, enabledDrivers: [], disabledDrivers: [] });
  state.put("pool", plainPool(DEFAULT_POOL, "Default node pool."));
  state.put("pool", plainPool(ALL_POOLS, "Node pool with all nodes in the cluster."));
}
