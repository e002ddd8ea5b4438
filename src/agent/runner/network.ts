import type { AllocNetwork, Driver } from "../drivers/driver.ts";
import { log } from "../log.ts";
import { backoffMs, pause } from "../pause.ts";
import type { AllocHandle } from "./handles.ts";
import { allocSpecOf } from "./task-spec.ts";

/** Null if the driver gives the group no network of its own. */
export async function setUpNetwork(
  alloc: AllocHandle,
  driver: Driver,
  hasBegun: boolean,
  stopping: AbortSignal,
): Promise<AllocNetwork | null> {
  // Even a stopping allocation needs its network, for its `poststop` tasks.
  const signal = hasBegun ? new AbortController().signal : stopping;
  for (let failures = 0; ; failures++) {
    try {
      return (await driver.setUpAlloc?.(allocSpecOf(alloc), signal)) ?? null;
    } catch (error) {
      // Tasks that may be running are not failed because their engine starts later than the agent.
      if (!hasBegun || stopping.aborted) throw error;
      await pause(backoffMs(failures, 10_000), stopping);
    }
  }
}

export async function tearDownNetwork(alloc: AllocHandle, driver: Driver): Promise<void> {
  await driver.tearDownAlloc?.(allocSpecOf(alloc)).catch((error) => log(`cannot tear down ${alloc.id}`, error));
}
