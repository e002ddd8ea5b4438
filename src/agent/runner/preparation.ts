import { messageOf } from "../../model/error-message.ts";
import { secretsNamedIn } from "../../model/job/secrets.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Driver } from "../drivers/driver.ts";
import { uptimeMs } from "../machine/clock.ts";
import { pause } from "../pause.ts";
import type { TaskHandle } from "./handles.ts";
import { decideRestart } from "./restart-policy.ts";
import { taskEvent } from "./task-events.ts";
import { taskSpecOf } from "./task-spec.ts";

/** An image or a password may come from a template, which is rendered only later. Then a failure proves nothing. */
function awaitsTemplates(task: TaskHandle): boolean {
  return task.task.Templates.some(({ Envvars }) => Envvars) && JSON.stringify(taskSpecOf(task).config).includes("${");
}

/** Or from a secret. One that cannot be read yet, as a `prestart` task may be about to write it, is left to the start. */
async function awaitsSecrets(task: TaskHandle, signal: AbortSignal): Promise<boolean> {
  if (task.task.Secrets === undefined || secretsNamedIn(taskSpecOf(task).config).length === 0) return false;
  const { SecretHooks } = await import("../secrets/secret-hooks.ts");
  return (await SecretHooks.open(task)).read(signal).then(
    () => false,
    () => true,
  );
}

/**
 * Fetches what a task will need, trying as often as its restart policy allows, and rejects after that. The signal
 * ends the tries; `stopping` also ends the one under way.
 */
export async function prepareTask(
  task: TaskHandle,
  driver: Driver | undefined,
  signal: AbortSignal,
  stopping: AbortSignal,
): Promise<void> {
  if (driver?.prepare && (await awaitsSecrets(task, signal))) return;
  let window = { startMs: uptimeMs(), failures: 0 };
  while (!signal.aborted) {
    try {
      return await driver?.prepare?.(taskSpecOf(task), stopping);
    } catch (error) {
      if (signal.aborted || awaitsTemplates(task)) return;
      task.emit(taskEvent.driverFailure(messageOf(error)));
      const decision = decideRestart(task.task.RestartPolicy, window, uptimeMs(), Math.random());
      if (error instanceof Refusal || decision.delayMs === null) throw error;
      window = decision.window;
      task.emit(taskEvent.restarting(decision.reason, decision.delayMs));
      await pause(decision.delayMs, signal);
    }
  }
}
