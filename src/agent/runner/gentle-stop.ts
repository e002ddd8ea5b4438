import { toMs } from "../../model/job/duration.ts";
import { Refusal } from "../../model/refusal.ts";
import type { TaskProcess } from "../drivers/driver.ts";
import { log } from "../log.ts";
import { uptimeMs } from "../machine/clock.ts";
import { signalNamed } from "../machine/processes.ts";
import { backoffMs, pause } from "../pause.ts";
import type { StopProgress } from "./progress.ts";
import { taskEvent } from "./task-events.ts";
import type { TaskRecord } from "./task-record.ts";

interface Stop {
  readonly delayNs: number;
  readonly progress: StopProgress;
}

/**
 * Waits out the shutdown delay, signals, and kills after the timeout. It goes on from where `progress` says, since
 * many programs take a second signal as an order to quit at once.
 */
export async function stopGently(handle: TaskRecord, process: TaskProcess, { delayNs, progress }: Stop): Promise<void> {
  if (!process.wasRunning) return;
  const { skipDelays } = handle.alloc;
  const exited = new AbortController();
  void process.wait().then(() => exited.abort());
  if (progress.killAtMs !== undefined) {
    await pause(progress.killAtMs - uptimeMs(), exited.signal);
    return stopWithRetries(handle, process, "SIGKILL", exited.signal);
  }
  if (delayNs > 0 && !skipDelays.aborted) {
    if (progress.signalAtMs === undefined) handle.emit(taskEvent.shutdownDelay(delayNs));
    progress.signalAtMs ??= uptimeMs() + toMs(delayNs);
    await pause(progress.signalAtMs - uptimeMs(), AbortSignal.any([exited.signal, skipDelays]));
  }
  if (exited.signal.aborted) return;
  progress.killAtMs = uptimeMs() + toMs(handle.killTimeoutNs);
  try {
    handle.alloc.save();
  } catch (error) {
    log(`cannot save the state of ${handle.alloc.id}`, error);
  }
  await stopWithRetries(handle, process, handle.task.KillSignal, exited.signal);
}

async function stopWithRetries(
  handle: TaskRecord,
  process: TaskProcess,
  signal: string,
  exited: AbortSignal,
): Promise<void> {
  const timeoutMs = toMs(handle.killTimeoutNs);
  for (let failures = 0; !exited.aborted; failures++) {
    try {
      return await process.stop(signal && signalNamed(signal), timeoutMs);
    } catch (error) {
      log(`cannot stop task ${handle.name} of ${handle.alloc.id}`, error);
      if (error instanceof Refusal) await process.stop("", timeoutMs).catch(() => {});
      await pause(backoffMs(failures, 10_000), exited);
    }
  }
}
