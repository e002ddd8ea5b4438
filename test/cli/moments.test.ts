import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { endOfMoment, startOfMoment } from "../../src/cli/moments.ts";

// 08:30 in Berlin, on the morning when its clocks have gone forward.
beforeAll(() => {
  vi.stubEnv("TZ", "Europe/Berlin");
  vi.useFakeTimers({ now: Date.parse("2030-03-31T06:30:00Z"), toFake: ["Date"] });
});
afterAll(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

test.each([
  ["90m", "2030-03-31T05:00"],
  ["-1d2h", "2030-03-30T04:30"],
  ["2 hours ago", "2030-03-31T04:30"],
  ["10 min", "2030-03-31T06:20"],
  ["1w", "2030-03-24T06:30"],
  ["now", "2030-03-31T06:30"],
  ["Yesterday", "2030-03-29T23:00"],
  ["today 7:15", "2030-03-31T05:15"],
  ["08:00", "2030-03-31T06:00"],
  ["22:00", "2030-03-30T21:00"],
  ["2030-01-31 22:00", "2030-01-31T21:00"],
  ["2030-01-31T22:00:00Z", "2030-01-31T22:00"],
  ["2030-01-31 22:00 UTC", "2030-01-31T22:00"],
  ["2030-01-31 22:00:00 -0530", "2030-02-01T03:30"],
  ["2030-01-31T22:00:00.000000000+02:00", "2030-01-31T20:00"],
])("since %s", (text, wanted) => {
  expect(startOfMoment(text)).toBe(`${wanted}:00.000Z`);
});

test.each([
  ["2030-03-31", "2030-03-31T21:59:59.999Z"],
  ["2030-01-31 22:00", "2030-01-31T21:00:59.999Z"],
  ["2030-01-31 22:00:05", "2030-01-31T21:00:05.999Z"],
  ["2030-01-31T22:00:05.25Z", "2030-01-31T22:00:05.250Z"],
])("until %s takes in all of it", (text, wanted) => {
  expect(endOfMoment(text)).toBe(wanted);
});

test.each(["", "12", "2 months", "1mo", "2030-02-31", "25:00", "22:61", "31/01/2030", "last night"])(
  "%j is refused",
  (text) => {
    expect(() => startOfMoment(text)).toThrow("Give a time ago");
  },
);
