import { setTimeout as sleep } from "node:timers/promises";

/** A longer timer would fire at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Waits for any length of time, or until the signal aborts. It never rejects. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  for (let leftMs = ms; leftMs > 0 && !signal?.aborted; leftMs -= LONGEST_TIMER_MS) {
    await sleep(Math.min(leftMs, LONGEST_TIMER_MS), undefined, { signal }).catch(() => {});
  }
}

/** The wait after the given number of failures in a row: quick at first, then doubling, with jitter. */
export function backoffMs(failures: number, longestMs: number): number {
  const ceilingMs = Math.min(longestMs, 25 * 2 ** failures);
  return ceilingMs * (0.5 + Math.random() / 2);
}

/** Waits for the work, but no longer than until the signal aborts. */
export function untilAborted(work: Promise<unknown> | undefined, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const done = (): void => resolve();
    if (signal.aborted) done();
    signal.addEventListener("abort", done);
    Promise.resolve(work)
      .then(done, reject)
      .finally(() => signal.removeEventListener("abort", done));
  });
}
