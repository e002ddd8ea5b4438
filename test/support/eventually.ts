import { expect } from "vitest";

/** As `expect`, for a value that is read again until it is right. A read may start a program, so they are spaced out. */
export function eventually<T>(read: () => T) {
  return expect.poll(read, { interval: 100 });
}
