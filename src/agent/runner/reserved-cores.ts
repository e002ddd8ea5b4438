import { sharedCores } from "../machine/shared-cores.ts";
import type { AllocHandle } from "./handles.ts";
import type { AllocHooks } from "./hooks.ts";
import { coresOf } from "./task-spec.ts";

/** Keeps other tasks off an allocation's cores, from before its first task starts until its last has ended. */
export async function reservedCores(alloc: AllocHandle): Promise<AllocHooks | null> {
  const cores = alloc.group.Tasks.flatMap(({ Name }) => coresOf({ alloc, name: Name }));
  return cores.length === 0 ? null : { close: await sharedCores.reserve(cores) };
}
