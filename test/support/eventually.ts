import { expect } from "vitest";

/** As `expect`, for a value that is read again until it is right. `expect.poll` alone gives up after a second. */
export function eventually<T>(read: () => T) {
  return expect.poll(read, { timeout: 60_000, interval: 100 });
}
