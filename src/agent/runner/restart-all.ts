import { TASK_HOOKS } from "../wiring.ts";
import { isDead } from "./lifecycle.ts";
import type { AllocProgress } from "./progress.ts";
import type { TaskRunner } from "./task-runner.ts";

/** Stops every task, and has those that had started go through the lifecycle again. */
export async function restartAllTasks(
  tasks: readonly TaskRunner[],
  progress: AllocProgress,
  stop: AbortSignal,
): Promise<void> {
  progress.restartAll = true;
  const started = tasks.filter(({ launched, restarting }) => launched || restarting);
  try {
    await Promise.all(tasks.map((task) => task.stopForNow()));
    for (const task of started) {
      if (stop.aborted) return;
      await task.revive(TASK_HOOKS);
      if (!isDead(task)) task.countRestart("", 0);
    }
  } finally {
    progress.restartAll = false;
  }
}
