// What the tests of the queue share.
import { SECOND } from "./world.ts";

export const batch = (id, memory, more = {}) => ({ id, type: "batch", memory, ...more });

/** With a time limit, and no time to stop on top of that. */
export const timed = (id, memory, seconds, more = {}) =>
  batch(id, memory, { ...more, group: { MaxRunDuration: seconds * SECOND, ...more.group }, task: { KillTimeout: 0 } });

/** Ends the job's running allocations well. */
export function finish(world, id) {
  for (const alloc of world.active(id)) world.report(alloc, { status: "complete" });
  world.settle();
}

export const runningOf = (world, ids) => ids.filter((id) => world.where(id) !== "");
