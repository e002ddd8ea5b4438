import { log } from "../log.ts";

/** Calls every hook. A fault in one must keep neither the others nor the task's own life from going on. */
export function tellHooks<Hooks>(all: readonly Hooks[], call: (hooks: Hooks) => void): void {
  for (const hooks of all) {
    try {
      call(hooks);
    } catch (error) {
      log("a hook failed", error);
    }
  }
}

export async function createHooks<Handle, Hooks>(
  factories: readonly ((handle: Handle) => Hooks | null | Promise<Hooks | null>)[],
  handle: Handle,
): Promise<Hooks[]> {
  const created: Hooks[] = [];
  for (const factory of factories) {
    const hooks = await factory(handle);
    if (hooks !== null) created.push(hooks);
  }
  return created;
}
