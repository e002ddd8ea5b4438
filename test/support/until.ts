import { setTimeout as sleep } from "node:timers/promises";

type Falsy = false | 0 | "" | null | undefined;

/** Polls until `probe` gives something truthy, and returns that. A probe that throws is tried again. */
export async function until<T>(what: string, probe: () => T | Falsy | Promise<T | Falsy>, timeoutMs = 60_000) {
  const deadline = Date.now() + timeoutMs;
  let cause: unknown;
  while (Date.now() < deadline) {
    try {
      const value = await probe();
      if (value) return value;
      cause = undefined;
    } catch (error) {
      cause = error;
    }
    await sleep(100);
  }
  throw new Error(`Gave up waiting until ${what}`, { cause });
}
