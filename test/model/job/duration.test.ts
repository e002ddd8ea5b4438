import fc from "fast-check";
import { expect, test } from "vitest";
import { formatDuration, parseDuration, toMs, toNs } from "../../../src/model/job/duration.ts";

test.each([
  ["0s", 0],
  ["250ms", 250e6],
  ["1.5µs", 1500],
  ["10s", 10e9],
  ["1m0s", 60e9],
  ["1h30m0.5s", 5400.5e9],
  ["-2s", -2e9],
])("%s is %d ns", (text, ns) => {
  expect(parseDuration(text)).toBe(ns);
  expect(formatDuration(ns)).toBe(text);
});

test.each(["", "5", "s", "1d", "1 s", "1s ", "1s2", "--1s", "1e3s", "9999999h"])("%j is not a duration", (text) => {
  expect(parseDuration(text)).toBeNull();
});

test("what is printed reads back", () => {
  const roundTrips = (ns: number) => parseDuration(formatDuration(ns)) === ns;
  fc.assert(fc.property(fc.integer({ min: 0, max: 2 ** 52 }), roundTrips), { seed: 1 });
});

test("a duration above zero stays above zero in milliseconds", () => {
  expect([toMs(0), toMs(1), toMs(toNs(1500))]).toEqual([0, 1, 1500]);
});
