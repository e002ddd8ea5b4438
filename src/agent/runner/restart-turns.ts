import { pause } from "../pause.ts";
import type { TaskHandle } from "./handles.ts";
import { taskEvent } from "./task-events.ts";

/** A turn that is free comes within one report and one poll. */
const UNREMARKED_WAIT_MS = 3000;

/** Restarts a task once its group's budget allows, and tells of a long wait. It rejects if the signal aborts first. */
export async function restartInTurn(task: TaskHandle, reason: string, signal: AbortSignal): Promise<void> {
  const over = new AbortController();
  void pause(UNREMARKED_WAIT_MS, over.signal).then(() => {
    if (!over.signal.aborted) task.emit(taskEvent.awaitingTurn(reason));
  });
  await task.alloc.awaitRestartTurn(signal).finally(() => over.abort());
  signal.throwIfAborted();
  await task.restart({ reason, failure: false });
}

/** The tasks of one allocation that wait for the region's leave to restart. One grant serves them all. */
export class RestartTurns {
  readonly #waiting = new Set<{ readonly turn: number; readonly resolve: () => void }>();
  readonly #changed: () => void;

  constructor(changed: () => void) {
    this.#changed = changed;
  }

  /** For the report. */
  get wanted(): number {
    return Math.max(0, ...[...this.#waiting].map(({ turn }) => turn));
  }

  async wait(granted: number, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    let resolve = (): void => {};
    const released = new Promise<void>((release) => {
      resolve = release;
    });
    const waiter = { turn: granted + 1, resolve };
    this.#waiting.add(waiter);
    signal.addEventListener("abort", resolve);
    this.#changed();
    await released;
    signal.removeEventListener("abort", resolve);
    this.#waiting.delete(waiter);
    this.#changed();
    signal.throwIfAborted();
  }

  grant(granted: number): void {
    for (const { turn, resolve } of this.#waiting) if (turn <= granted) resolve();
  }
}
