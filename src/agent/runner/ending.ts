import { toMs, toNs } from "../../model/job/duration.ts";
import type { EventDraft } from "../drivers/driver.ts";
import { uptimeMs } from "../machine/clock.ts";
import { pause } from "../pause.ts";
import { isDead, stoppingOrder } from "./lifecycle.ts";
import type { AllocProgress } from "./progress.ts";
import { taskEvent } from "./task-events.ts";
import type { TaskOwner } from "./task-record.ts";
import type { TaskRunner } from "./task-runner.ts";

const SHORTEST_POSTSTOP_MS = 10_000;

/** Waits for `drain` and then for the group's `shutdown_delay`, and ends every task but the `poststop` ones. */
export async function stopTasks(
  alloc: TaskOwner,
  tasks: readonly TaskRunner[],
  progress: AllocProgress,
  cause: EventDraft | null,
  drain: () => Promise<void>,
): Promise<void> {
  const stages = stoppingOrder(tasks);
  // Nothing new may start during the delay. A task that was restarting is waiting one out already.
  const unsteady = stages.flat().filter(({ process, restarting }) => process === null || restarting);
  for (const task of unsteady) void task.end(cause);
  const serving = stages.flat().filter((task) => !unsteady.includes(task));
  if (serving.length > 0) await drain();
  const { ShutdownDelay } = alloc.group;
  if (ShutdownDelay > 0 && !alloc.skipDelays.aborted && serving.length > 0) {
    if (progress.stopAtMs === undefined) for (const task of serving) task.emit(taskEvent.shutdownDelay(ShutdownDelay));
    progress.stopAtMs ??= uptimeMs() + toMs(ShutdownDelay);
    await pause(progress.stopAtMs - uptimeMs(), alloc.skipDelays);
  }
  for (const stage of stages) await Promise.all(stage.map((task) => task.end(cause)));
}

/** Ends the `poststop` tasks that have had their time, and says how long it is until the next one has. */
export function endOverduePoststop(tasks: readonly TaskRunner[]): number {
  let nextMs = Infinity;
  for (const task of tasks) {
    if (task.sinceMs === undefined || isDead(task)) continue;
    const allowedMs = Math.max(toMs(task.killTimeoutNs), SHORTEST_POSTSTOP_MS);
    const leftMs = task.sinceMs + allowedMs - uptimeMs();
    if (leftMs > 0) nextMs = Math.min(nextMs, leftMs);
    else void task.end(taskEvent.poststopOverdue(toNs(allowedMs)));
  }
  return nextMs;
}
