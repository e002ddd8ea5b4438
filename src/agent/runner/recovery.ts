import { messageOf } from "../../model/error-message.ts";
import type { TaskProcess } from "../drivers/driver.ts";
import { backoffMs, pause } from "../pause.ts";
import { TASK_HOOKS } from "../wiring.ts";
import type { AllocHandle } from "./handles.ts";
import { isDead, lifecycleOf } from "./lifecycle.ts";
import type { AllocProgress } from "./progress.ts";
import { taskEvent } from "./task-events.ts";
import type { TaskRunner } from "./task-runner.ts";
import { taskSpecOf } from "./task-spec.ts";

/** A task that may still run is never given up on, as the region would hand its ports to another. */
async function findRun(task: TaskRunner): Promise<TaskProcess | null> {
  for (let failures = 0; task.savedHandle !== null; failures++) {
    try {
      return await task.enabledDriver().recover(taskSpecOf(task), task.savedHandle);
    } catch (error) {
      if (failures === 0) task.emit(taskEvent.lost(`Cannot reach the task yet: ${messageOf(error)}`));
      await pause(backoffMs(failures, 10_000));
    }
  }
  return null;
}

function wentWithMachine(task: TaskRunner, run: TaskProcess | null): boolean {
  return run === null || (run.wasCutOff === true && !task.signalled);
}

/** What `prestart` and `poststart` tasks did went with the machine. What a main task has finished stays done. */
async function startGroupOver(alloc: AllocHandle, tasks: readonly TaskRunner[]): Promise<void> {
  const hasWorkLeft = !alloc.ending && tasks.some((task) => lifecycleOf(task) === "main" && !isDead(task));
  for (const task of tasks) {
    if (hasWorkLeft && lifecycleOf(task) !== "main") await task.revive(TASK_HOOKS);
    if (!isDead(task)) task.startOver();
  }
}

/**
 * Takes over the runs that an earlier agent started or, after a reboot, sets the group back to its beginning. Gives the
 * time of day at which the last of them ended unwatched, if any did.
 */
export async function recoverTasks(
  alloc: AllocHandle,
  tasks: readonly TaskRunner[],
  progress: AllocProgress,
): Promise<number | null> {
  const found = await Promise.all(tasks.map(async (task) => ({ task, run: await findRun(task) })));
  // A container that holds the agent and its tasks keeps its machine's boot id when it starts again.
  const hasVanished = found.some(({ task, run }) => task.state.state === "running" && wentWithMachine(task, run));
  const hasSurvivor = found.some(({ run }) => run?.wasRunning);
  progress.rebooted = progress.begun && !hasSurvivor && (progress.rebooted || hasVanished);

  // One that was being stopped had no more work to do.
  const ends = found.flatMap(({ task, run }) => (task.signalled ? [] : (run?.endedAtMs ?? [])));
  const lastEndedAtMs = ends.length > 0 ? Math.max(...ends) : null;

  for (const { task, run } of found) {
    if (run !== null && progress.rebooted) await task.endWithReboot(run);
    else if (run !== null) task.adopt(run);
    else if (task.savedHandle) task.lose("The task ended without a trace while the agent was away, as in a reboot");
  }
  if (!progress.rebooted) return lastEndedAtMs;
  await startGroupOver(alloc, tasks);
  Object.assign(progress, { rebooted: false, restartAll: false });
  alloc.changed();
  return lastEndedAtMs;
}
